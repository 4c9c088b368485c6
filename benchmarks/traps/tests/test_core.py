import asyncio
import subprocess
import sys

import pytest
from traps import core
from traps.core import DOUBLE, LIMIT, TABLE, Box, Color, Point


@pytest.fixture(scope="session")
def shared():
    return core.via_session(5)


def test_limit():
    assert LIMIT == 10


def test_over():
    assert core.over(11) is True and core.over(10) is False


def test_derived():
    assert DOUBLE == 12


def test_table():
    assert TABLE == {"k": 16}


def test_default():
    assert core.scale(5) == 15


def test_decorated():
    assert core.decorated(5) == 16


def test_attr():
    assert Box.SIZE == 7


def test_property():
    assert Box().area == 22


def test_static():
    assert Box.stat(5) == 16


def test_cached_weak():
    core.cached(5)


def test_cached_strong():
    assert core.cached(5) == 16


def test_outer_weak():
    core.cached_outer(5)


def test_outer_strong():
    assert core.cached_outer(5) == 16


def test_field():
    assert Point().x == 5


def test_norm():
    assert Point(5).norm() == 16


def test_enum():
    assert (Color.RED.value, Color.BLUE.value) == (1, 5)


def test_enum_method():
    assert Color.BLUE.code() == 16


def test_gen():
    assert list(core.gen([5])) == [16]


def test_async():
    assert asyncio.run(core.coro(5)) == 16


def test_session_weak(shared):
    pass


def test_session_strong(shared):
    assert shared == 16


def test_loop():
    assert core.countdown(3) == 3


def test_weak():
    core.weak(5)


def test_subprocess():
    code = "from traps.core import via_subprocess as f; print(f(5))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "16\n"
