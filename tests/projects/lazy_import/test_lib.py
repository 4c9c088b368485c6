def test_imports_it():
    import lib

    lib.unchecked(3)


def test_checks_it():
    import lib

    assert (lib.LIMIT, lib.checked(3)) == (4, 5)
