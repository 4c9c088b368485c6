"""Cases are counted without a run as a run counts them."""

import pytest

from heldout.hidden.cases.catalog import count_cases, list_cases
from support import shop
from support.sets import as_bytes, seal

LITERAL = """
    import pytest
    ROWS = [(1, 2), pytest.param(2, 4), (3, 6)]
    @pytest.fixture
    def own(tmp_path): return 1
    @pytest.mark.parametrize("sign", (1, -1))
    @pytest.mark.parametrize("n, twice", ROWS)
    def test_stacked(n, twice, sign, own): assert 2 * n == twice
    @pytest.mark.parametrize(argnames=["n"], argvalues=[(1,), (2,)])
    class TestBoth:
        @pytest.mark.parametrize("m", range(1, 4))
        def test_a(self, n, m): assert m
        def test_b(self, n, monkeypatch): assert n
"""


def test_seal_open_list_and_run_give_one_count(checkout, hidden):
    checkout.commit(shop.PROJECT)
    seal(checkout)
    checkout.write({"mine/test_a.py": LITERAL, "mine/cases.yml": shop.CASES["cases.yml"]})
    assert "17 of 17 hidden cases passed" in hidden.ok("run", "mine")
    assert "Sealed 17 cases in 2 files" in hidden.ok("seal", "mine")
    assert "Wrote 17 cases" in hidden.ok("open", "other")
    assert "17 cases in use: 17 uncalibrated" in hidden.ok("list")


@pytest.mark.parametrize(
    "text",
    [
        "@pytest.mark.parametrize('n', rows())\ndef test_a(n): ...",
        "@pytest.mark.parametrize('n', [1, *more])\ndef test_a(n): ...",
        "ROWS = [1, 2]\nROWS.pop()\n@pytest.mark.parametrize('n', ROWS)\ndef test_a(n): ...",
        "@pytest.fixture(params=[1, 2])\ndef a(): ...\n@pytest.fixture\ndef b(a): ...\ndef test_a(b): ...",
        "@pytest.fixture(params=[1, 2], autouse=True)\ndef a(): ...\ndef test_a(): ...",
        "def test_a(fixture_of_the_project): ...",
        "from helpers import each_database\n@each_database\ndef test_a(): ...",
        "def pytest_generate_tests(metafunc): ...\ndef test_a(): ...",
        "class TestA:\n  def test_a(self): ...\nclass TestB(TestA): ...",
    ],
)
def test_count_that_only_a_run_can_tell_is_a_lower_bound(text):
    assert count_cases(list_cases(as_bytes({"test_a.py": text}))).of("case") == "at least 1 case"
