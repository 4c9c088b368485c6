def rate():
    return 7  # caught
