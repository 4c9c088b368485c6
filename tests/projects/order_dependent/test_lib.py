import lib


def test_first():
    lib.start()


def test_fails_alone():
    lib.unchecked(3)
    assert lib._ready


def test_fails_alone_and_checks():
    assert lib._ready
    assert lib.checked(3) == 5


def test_only_fails_alone_with_the_mutant():
    assert lib.starts_itself(bool(lib._ready)) == 1
