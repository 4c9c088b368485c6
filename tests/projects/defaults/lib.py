import inspect


def used(x, step=2, *, scale=3):  # caught
    return (x + step) * scale  # caught


def only_inspected(limit=5):  # caught
    return limit


def always_given(limit=5):  # survives
    return limit


def read_at_import(size=4):  # caught
    return size


SIZE = inspect.signature(read_at_import).parameters["size"].default


class Shelf:
    def fill(self, count=7):  # caught
        return count


def outer():
    def inner(depth=6):  # caught
        return depth

    return inner()
