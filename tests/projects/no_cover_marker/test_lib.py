import lib
import pytest


@pytest.mark.no_cover
def test_fee():
    assert lib.fee(3) == 6
