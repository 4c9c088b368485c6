import lib
import pytest


@pytest.mark.parametrize(
    "name", ["spins", "counts", "sleeps", "eats", "floods", "spawns", "never_exits", "only_slower"]
)
def test_returns(name):
    getattr(lib, name)(2)
