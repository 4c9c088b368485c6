import lib


def test_checks_only_after_a_long_loop():
    assert lib.outer(30_000) == 30_002
    assert lib.afterwards(3) == 5
    assert lib.make_adder()(3) == 5
