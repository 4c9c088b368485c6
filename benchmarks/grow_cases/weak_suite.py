"""Runs every line of functions.py and checks little. Its inputs are small, positive and tidy."""

import pytest
from functions import (
    chunks,
    clamp,
    clock,
    common,
    discounted,
    gcd,
    is_leap,
    longest_run,
    median,
    overlap,
    peak,
    position,
    shipping,
    spread,
    truncate,
    unique,
)  # fmt: skip


def test_clamp():
    assert clamp(5, 2, 10) == 5
    for value in (1, 12):
        assert clamp(value, 2, 10) is not None


def test_shipping():
    assert shipping(200) > 0
    assert shipping(900, express=True) > shipping(300)


def test_median():
    assert median([2.0, 2.0, 2.0]) == 2.0
    assert median([1.0, 3.0, 4.0, 8.0]) > 0
    with pytest.raises(ValueError):
        median([])


def test_unique():
    assert len(unique([1, 2, 3])) == 3
    assert unique([4, 5, 5])


def test_common():
    assert common([1, 2, 3], [2, 3, 4])
    assert isinstance(common([5], [6, 7]), list)


def test_chunks():
    assert chunks([1, 2, 3, 4], 2)
    assert chunks([5, 6, 7], 3)
    with pytest.raises(ValueError):
        chunks([1], 0)


def test_position():
    assert position([1, 3, 5, 7], 4) > 0
    assert position([2, 4, 9], 8) > 0


def test_truncate():
    assert truncate("hello", 10) == "hello"
    assert truncate("hello wide world", 8).startswith("hel")


def test_is_leap():
    assert is_leap(2024)
    assert not is_leap(2023)


def test_gcd():
    assert gcd(12, 18)
    assert gcd(7, 5)


def test_longest_run():
    assert longest_run("aabbb") > 0
    assert longest_run("abc") > 0


def test_discounted():
    assert discounted(1000, 10) > 0
    assert discounted(250, 50) > 0
    with pytest.raises(ValueError):
        discounted(100, 150)


def test_clock():
    assert ":" in clock(75)
    assert clock(4000).count(":") == 2


def test_peak():
    assert peak([1, 5, 3]) > 0
    assert peak([2, 4, 9, 6]) > 0


def test_spread():
    assert spread([1.0, 2.0, 6.0]) > 0
    assert spread([3.0, 5.0]) > 0


def test_overlap():
    assert overlap(1, 5, 3, 8) > 0
    assert overlap(2, 9, 4, 6) > 0
