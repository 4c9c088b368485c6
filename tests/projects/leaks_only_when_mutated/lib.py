import contextlib


class Mode:
    depth = 0


@contextlib.contextmanager
def nested():
    Mode.depth += 1
    yield
    Mode.depth -= 1  # caught
