def checked(x):
    return x + 2  # caught


def unchecked(x):
    return x + 2  # survives


def also_a(x):
    return x * 3 + 2  # survives


def also_b(x):
    return x * 3 + 2  # survives
