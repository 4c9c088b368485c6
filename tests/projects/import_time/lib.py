import enum
import functools
from dataclasses import dataclass

RATE = 3  # caught
FEE = RATE * 5  # caught
SPARE = 9  # survives


def _seed(n):
    return n + 4  # caught


TABLE = [_seed(3)]  # caught


def times(n):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(x):
            return function(x) + n  # caught

        return wrapper

    return decorate


@times(4)  # caught
def decorated(x, step=2):  # caught
    return x - step  # caught


class Level(enum.Enum):
    LOW = 10  # caught


@dataclass
class Order:
    count: int = 4  # caught

    class Line:
        WIDTH = 8  # caught

        @property
        def inner(self):
            return self.WIDTH - 2  # caught


def never_called(x):
    return x + 1  # unrun
