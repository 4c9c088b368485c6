import pytest
from cachetools import TLRUCache, TTLCache


class Clock:
    now = 0

    def __call__(self):
        return self.now


def test_item_expires_at_its_time():
    clock = Clock()
    cache = TTLCache(3, ttl=10, timer=clock)
    cache["a"] = 1
    clock.now = 9
    cache["b"] = 2
    assert dict(cache) == {"a": 1, "b": 2}
    clock.now = 10
    assert "a" not in cache
    with pytest.raises(KeyError):
        cache["a"]
    assert list(cache.expire()) == [("a", 1)]


def test_writing_again_renews_an_item():
    clock = Clock()
    cache = TTLCache(1, ttl=10, timer=clock)
    cache["a"] = 1
    clock.now = 5
    cache["a"] = 2
    clock.now = 14
    assert cache.get("a") == 2
    cache["b"] = 3
    assert list(cache) == ["b"]


def test_each_item_has_its_own_time():
    clock = Clock()
    cache = TLRUCache(3, ttu=lambda key, value, now: now + value, timer=clock)
    cache["short"], cache["long"] = 1, 5
    clock.now = 1
    assert (list(cache), len(cache)) == (["long"], 1)
    del cache["long"]
    assert not cache
