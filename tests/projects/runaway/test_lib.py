import lib
import pytest


@pytest.mark.parametrize("name", ["spins", "counts", "sleeps", "eats", "floods", "spawns", "only_slower"])
def test_returns(name):
    getattr(lib, name)(2)
