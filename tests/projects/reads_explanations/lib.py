def checked(x):
    return x + 2  # caught


def unchecked(x):
    return x + 2  # survives
