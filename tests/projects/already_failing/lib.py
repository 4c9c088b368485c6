def checked(x):
    return x + 2  # caught


def unchecked(x):
    return x + 2  # survives


def only_in_failing_test(x):
    return x + 2  # unrun
