def checked(x):
    """
    >>> checked(3)
    5
    """
    return x + 2  # caught


def unchecked(x):
    """
    >>> _ = unchecked(3)
    """
    return x + 2  # survives
