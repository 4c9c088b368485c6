def first_stock():
    return 5  # caught
