SIZES = 2  # caught


def checked(x):
    return x + 2  # caught
