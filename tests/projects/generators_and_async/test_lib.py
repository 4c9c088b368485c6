import asyncio

import lib


def test_evens():
    assert list(lib.evens(3)) == [0, 2, 4]


def test_later():
    assert asyncio.run(lib.later(3)) == 5


def test_started_at_import():
    assert lib.STARTED.send(3) == 5
