import enum
import functools
from dataclasses import dataclass

LIMIT = 10
BASE = 4
DOUBLE = BASE * 3


def over(x):
    return x > LIMIT


def _build(n):
    return n * 3 + 1


TABLE = {"k": _build(5)}


def scale(x, factor=3):
    return x * factor


def passthrough(fn):
    @functools.wraps(fn)
    def wrapper(x):
        return fn(x)

    return wrapper


@passthrough
def decorated(x):
    return x * 3 + 1


class Box:
    SIZE = 7

    @property
    def area(self):
        return self.SIZE * 3 + 1

    @staticmethod
    def stat(x):
        return x * 3 + 1


@functools.lru_cache(maxsize=None)  # noqa: UP033
def cached(x):
    return x * 3 + 1


def _helper(x):
    return x * 3 + 1


@functools.lru_cache(maxsize=None)  # noqa: UP033
def cached_outer(x):
    return _helper(x)


@dataclass
class Point:
    x: int = 5

    def norm(self):
        return self.x * 3 + 1


class Color(enum.Enum):
    RED = 1
    BLUE = 5

    def code(self):
        return self.value * 3 + 1


def gen(xs):
    for x in xs:
        yield x * 3 + 1


async def coro(x):
    return x * 3 + 1


def via_subprocess(x):
    return x * 3 + 1


def via_session(x):
    return x * 3 + 1


def countdown(n):
    steps = 0
    while n != 0:
        n -= 1
        steps += 1
    return steps


def weak(x):
    return x * 3 + 1


def untested(x):
    return x * 3 + 1
