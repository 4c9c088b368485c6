import lib


def test_constants():
    assert (lib.FEE, lib.TABLE, lib.Level.LOW.value) == (15, [7], 10)


def test_decorated():
    assert lib.decorated(9) == 11


def test_classes():
    assert (lib.Order().count, lib.Order.Line().inner) == (4, 6)
