import inspect

import lib


def test_used():
    assert lib.used(5) == 21


def test_signature():
    assert str(inspect.signature(lib.only_inspected)) == "(limit=5)"


def test_given():
    assert lib.always_given(1) == 1


def test_others():
    assert (lib.SIZE, lib.Shelf().fill(), lib.outer()) == (4, 7, 6)
