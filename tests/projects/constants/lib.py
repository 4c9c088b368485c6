import sys

__all__ = ["starred"]  # caught
BY_NAME = 3  # caught
BY_GETATTR = 4  # caught
IN_FUNCTION = 6  # caught
IMPORTED = 7  # caught
LAZILY_IMPORTED = 8  # caught
UNCHECKED = 9  # survives
ALSO_UNCHECKED = (1, 2)  # survives


def starred():
    return IN_FUNCTION


def this_module():
    return sys.modules[__name__]
