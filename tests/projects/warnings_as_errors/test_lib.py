from lib import checked, closes, quiet, unchecked


def test_no_warning():
    quiet(3)
    quiet(2)


def test_no_leak():
    closes(__file__, 1)


def test_checked():
    assert checked(3) == 5
    unchecked(3)
