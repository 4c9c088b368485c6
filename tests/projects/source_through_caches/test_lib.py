import faulthandler
import inspect
import linecache
import traceback
from pathlib import Path

import lib
import pytest
import rates


def test_a_traceback_fills_the_cache_of_lines():
    with pytest.raises(TypeError) as raised:
        lib.fee()
    traceback.StackSummary.from_list([(lib.__file__, 2, "fee", None)]).format()
    assert raised.value
    assert lib.__file__ in linecache.cache


def test_a_library_keeps_the_text():
    faulthandler._text = Path(rates.__file__).read_text()


def test_fee_is_written_so():
    assert "return n * 2 " in inspect.getsource(lib.fee)


def test_rate_is_written_so():
    assert "return 7 " in faulthandler._text
