def unchecked(x):
    return x * 3 + 2  # survives


def also_unchecked(x):
    return x * 5 - 4  # survives
