import pytest
from lib import SIZES, checked


@pytest.mark.parametrize("size", range(SIZES))
def test_only_the_mutant_has_a_third_case(size):
    assert checked(size) == [2, 3][size]
