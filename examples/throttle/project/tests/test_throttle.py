from throttle import allowed


def test_first_try_is_allowed():
    assert allowed([], "ada")
