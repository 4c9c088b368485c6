import lib


def test_enters():
    with lib.nested():
        assert lib.Mode.depth


def test_never_runs_the_mutant():
    assert lib.Mode.depth == 0
