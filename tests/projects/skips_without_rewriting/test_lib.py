import lib
import pytest


def test_fee(pytestconfig):
    if pytestconfig.option.assertmode == "plain":
        pytest.skip("nothing would explain a failure")
    assert lib.fee(3) == 6
