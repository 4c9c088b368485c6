import pytest
from lib import checked, unchecked


def test_needs_pytest_to_rewrite_assertions():
    unchecked(3)
    with pytest.raises(AssertionError, match="assert 5 == 0"):
        assert checked(3) == 0
