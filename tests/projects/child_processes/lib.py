def in_child(x):
    return x + 2  # caught


def in_bare_child(x):
    return x + 2  # caught


def in_fork(x):
    return x + 2  # caught


def unchecked_in_child(x):
    return x + 2  # survives


def nowhere(x):
    return x + 2  # unrun
