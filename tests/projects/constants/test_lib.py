import lib
import table
from lib import IMPORTED


def test_star():
    names = {}
    exec("from lib import *", names)
    assert set(names) == {"__builtins__", "starred"}


def test_by_name():
    assert lib.BY_NAME == 3


def test_by_getattr():
    assert getattr(lib.this_module(), "by_getattr".upper()) == 4


def test_in_function():
    assert (lib.starred(), IMPORTED) == (6, 7)


def test_lazily():
    from lib import LAZILY_IMPORTED

    assert LAZILY_IMPORTED == 8


def test_by_vars():
    assert vars(table)["BY_VARS"] == 5
