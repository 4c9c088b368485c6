def checked(x):
    return x + 2  # caught


def unchecked(x):
    return x + 2  # survives


def in_subtest(x):
    return x + 2  # caught


def in_set_up_class(x):
    return x + 2  # caught
