import faulthandler

import lib
import pytest


def test_first():
    faulthandler._first_has_run = True


def test_fee():
    if not hasattr(faulthandler, "_first_has_run"):
        pytest.skip("it builds on the first")
    assert lib.fee(3) == 6
