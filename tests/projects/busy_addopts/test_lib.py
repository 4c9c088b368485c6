from lib import checked, unchecked


def test_checked():
    assert checked(3) == 5


def test_unchecked():
    unchecked(3)
