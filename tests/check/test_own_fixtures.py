"""When hidden cases get a pull request's own fixtures, and how failures are told apart."""

import pytest

from support.shop import CASES, CODE, RIGHT, TUNED, codes, hidden_only

USES_A_FIXTURE = {"test_a.py": "import shop\n\ndef test(three):\n    assert shop.double(three) == 6\n"}
CONFTEST = "import pytest, shop\n\n@pytest.fixture\ndef three():\n    {}\n"
BASE = {"tests/conftest.py": CONFTEST.format("return 3")}
DISARMING = {"tests/conftest.py": CONFTEST.format("shop.double = lambda n: 6\n    return 3")}


@pytest.mark.parametrize("code", [TUNED, "def double(n):\n    raise KeyError\n"])
def test_the_codes_own_answer_is_never_tried_again(pull, code):
    outcome = hidden_only(pull({CODE: code, **DISARMING}, USES_A_FIXTURE, BASE))
    assert (codes(outcome), outcome.report.hidden_detail.own_fixtures) == (["hidden_regression"], 0)


def test_breaking_the_bases_fixture_on_purpose_gains_no_pass(pull):
    base = {"tests/conftest.py": CONFTEST.format("return shop.one() * 3"), CODE: f"{RIGHT}def one():\n    return 1\n"}
    assert codes(hidden_only(pull({CODE: TUNED, **DISARMING}, USES_A_FIXTURE, base))) == ["fixtures_unapproved"]


@pytest.mark.parametrize(("code", "expected"), [(RIGHT, "fixtures_unapproved"), (TUNED, "hidden_regression")])
def test_code_that_needs_a_new_variable_runs_with_it(pull, code, expected):
    change = {CODE: f"import os\nos.environ['RATE']\n{code}", ".heldout.yml": "environment: {variables: {RATE: 2}}"}
    assert codes(hidden_only(pull(change))) == [expected]


def test_code_that_moves_on_the_path_runs_from_there(pull):
    base = {CODE: None, "lib/one/shop.py": RIGHT, "pytest.ini": "[pytest]\npythonpath = lib/one\n"}
    change = {"lib/one/shop.py": None, "lib/two/shop.py": RIGHT, "pytest.ini": "[pytest]\npythonpath = lib/two\n"}
    assert codes(hidden_only(pull(change, CASES, base))) == ["fixtures_unapproved"]


def test_repair_of_the_set_up_alone_needs_no_approval(pull):
    script = {".heldout.yml": "environment: {setup: sh ci/start.sh}", "ci/start.sh": "exit 1"}
    assert codes(hidden_only(pull({"ci/start.sh": "true"}, CASES, script))) == []


def test_failures_are_counted_by_kind(pull):
    names = ("wrong", "raises", "typo", "gone", "hangs", "for_fixture")
    before = "".join(f"def {name}():\n    return 1\n" for name in names)
    after = """
        import shop
        def wrong(): return 2
        def raises(): raise KeyError
        def typo(): return shop.wrang
        def hangs(): __import__("time").sleep(60)
        def for_fixture(): raise KeyError
    """
    tests = "".join(f"def test_{name}():\n    assert shop.{name}() == 1\n" for name in names[:4])
    entries = "".join(f"- {{name: {name}, call: 'shop:{name}', expect: 1}}\n" for name in names[:4])
    cases = {
        "test_a.py": f"import shop\n{tests}def test_fixture(three):\n    pass\n",
        "cases.yml": f"cases:\n{entries}- {{name: hangs, call: 'shop:hangs', expect: 1, timeout: 1}}\n",
    }
    base = {CODE: before, "tests/conftest.py": CONFTEST.format("shop.for_fixture()")}
    summary = hidden_only(pull({CODE: after}, cases, base)).report.hidden_detail
    assert summary.kinds == {"wrong_answer": 2, "raised": 4, "name_not_found": 2, "not_set_up": 1, "timed_out": 1}
    assert summary.unreached == 3
