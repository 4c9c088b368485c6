import threading

import pytest
from cachetools import LRUCache, cached, cachedmethod
from cachetools.func import lru_cache


@pytest.mark.parametrize("guard", [{}, {"lock": threading.Lock()}, {"condition": threading.Condition()}])
def test_function_runs_once_for_each_argument(guard):
    calls = []
    function = cached(LRUCache(2), info=True, **guard)(calls.append)
    for argument in (1, 1, 2):
        function(argument)
    assert (calls, tuple(function.cache_info())) == ([1, 2], (1, 2, 2, 2))
    function.cache_clear()
    assert tuple(function.cache_info()) == (0, 0, 2, 0)


def test_each_object_has_its_own_results():
    class Counter:
        def __init__(self):
            self.cache, self.calls = {}, 0

        @cachedmethod(lambda self: self.cache)
        def count(self, name):
            self.calls += 1
            return self.calls

    first, second = Counter(), Counter()
    assert [first.count("a"), first.count("b"), first.count("a"), second.count("b")] == [1, 2, 1, 1]


def test_typed_cache_tells_an_int_from_a_float():
    function = lru_cache(typed=True)(repr)
    assert (function(1), function(1.0)) == ("1", "1.0")
    assert function.cache_parameters() == {"maxsize": 128, "typed": True}
