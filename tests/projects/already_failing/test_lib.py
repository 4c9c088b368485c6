import os

import lib
import pytest


def test_checked():
    assert lib.checked(3) == 5
    lib.unchecked(3)


def test_fails():
    assert lib.unchecked(lib.only_in_failing_test(3)) == 0


def test_ends_the_process():
    os._exit(0)


@pytest.mark.skip
def test_skipped():
    raise AssertionError
