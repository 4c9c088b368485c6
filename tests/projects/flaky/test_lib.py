import os

from lib import also_unchecked, unchecked


def test_fails_a_third_of_the_time():
    unchecked(3)
    also_unchecked(3)
    assert os.urandom(1)[0] >= 85
