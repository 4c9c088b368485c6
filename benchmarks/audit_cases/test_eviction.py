import pytest
from cachetools import FIFOCache, LFUCache, LRUCache, RRCache


@pytest.mark.parametrize(("kind", "left"), [(FIFOCache, "bc"), (LRUCache, "ac"), (LFUCache, "ac")])
def test_full_cache_evicts_by_its_rule(kind, left):
    cache = kind(2)
    cache["a"], cache["b"] = 1, 2
    assert cache["a"] == 1
    cache["c"] = 3
    assert "".join(sorted(cache)) == left


@pytest.mark.parametrize("kind", [FIFOCache, LRUCache, LFUCache, RRCache])
def test_sizes_add_up(kind):
    cache = kind(5, getsizeof=len)
    cache["a"], cache["b"] = "xx", "xxx"
    assert cache.currsize == 5
    assert cache.pop("a") == "xx"
    assert cache.currsize == 3
    with pytest.raises(ValueError, match="too large"):
        cache["c"] = "xxxxxx"
    cache.clear()
    assert (len(cache), cache.currsize) == (0, 0)


def test_random_cache_asks_its_choice():
    cache = RRCache(2, choice=min)
    cache.update({1: "a", 2: "b", 3: "c"})
    assert sorted(cache) == [2, 3]
