def evens(limit):
    for n in range(limit):
        yield n * 2  # caught


async def later(x):
    return x + 2  # caught


def paused():
    received = yield
    yield received + 2  # caught


STARTED = paused()
next(STARTED)
