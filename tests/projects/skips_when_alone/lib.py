def fee(n):
    return n * 2  # caught
