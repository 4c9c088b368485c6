"""A failure on both sides is an error for the maintainers, unless it has a known reason."""

import textwrap

import pytest

from heldout.model.guard import Approval, Review
from heldout.model.reasons import Verdict
from heldout.report.comment import render_comment
from support.sets import seal
from support.shop import CASES, CODE, RIGHT, TUNED, WITH_UV, checked, codes, data_cases, hidden_only

NOTES = {"README.md": "Notes."}
CONNECT = "__import__('socket').create_connection(('127.0.0.1', 54329))"
STORE = f"""
    import os, sys

    def load():
        return {CONNECT}

    def load_quietly():
        try:
            return load()
        except OSError:
            return None

    def address():
        return os.environ["SHOP_DATABASE"]

    def insist():
        if "SHOP_DATABASE" not in os.environ:
            raise RuntimeError("no database")

    def later():
        raise NotImplementedError

    def rates():
        return open("rates.json").read()

    def rates_quietly():
        try:
            return rates()
        except OSError:
            return ""

    def rates_if_there():
        return rates() if os.path.exists("rates.json") else ""

    def rates_or_own_error():
        try:
            return rates()
        except OSError:
            raise ValueError("no rates") from None

    def rates_from_a_cache():
        try:
            return rates()
        except FileNotFoundError:
            open("rates.json", "w").write("")
            return ""

    def query():
        return __import__("sqlite3").connect(":memory:").execute("select * from rates")

    def parse():
        return __import__("json").loads("")

    KEY = os.getenv("SHOP_KEY")

    def sign():
        if not KEY:
            raise ValueError("Bitte SHOP_KEY setzen")

    def port():
        return int(os.getenv("SHOP_PORT"))

    def refuse():
        os.environ.get("SHOP_LEVEL", "info")
        raise PermissionError("not the owner")

    def flagged():
        return 0 if os.environ.get("SHOP_FLAG") else 2

    def divide():
        return 1 / 0

    def rates_by_pattern():
        return len(list(__import__("pathlib").Path("data").glob("*.txt")))

    def convert():
        if not __import__("shutil").which("no-such-program"):
            raise RuntimeError("cannot convert")

    def served():
        with __import__("concurrent.futures").futures.ThreadPoolExecutor() as framework:
            return 500 if framework.submit(address).exception() else 1

    def plugin():
        from shop import _generated

    if __name__ == "__main__":
        load()
"""
BASE = {
    "docs/guide/conf.py": "",
    "src/shop/store.py": STORE,
    "src/shop/settings.py": "import os\nURL = os.environ['SHOP_DATABASE']\n",
}


def pytest_file(body):
    return "import pytest, unittest\nimport shop\n" + textwrap.dedent(body)


def with_fixture(line, mark=""):
    return pytest_file(f"@pytest.fixture\ndef it():\n    {line}\n{mark}\ndef test(it): assert shop.double(3) == 6\n")


def data_file(entry):
    return f"cases: [{{name: it, {entry}}}]"


def failing_cases(names):
    return "cases:\n" + "".join(f"- {{name: {name}, call: 'shop.store:{name}', expect: 1}}\n" for name in names.split())


def failing_tests(names):
    tests = (f"def test_{name}(): assert shop.store.{name}() == 1\n" for name in names.split())
    return pytest_file("import shop.store\n" + "".join(tests))


RUN = "__import__('subprocess').run(capture_output=True, args=['python', "
ISSUE = "@pytest.mark.heldout(issue=7)"
UNMEASURED = {
    "test_fixture_connects.py": with_fixture(CONNECT),
    "test_fixture_raises.py": with_fixture("raise RuntimeError('no database')"),
    "test_fixture_asserts.py": with_fixture("assert False, 'no database'"),
    "test_fixture_skips.py": with_fixture("pytest.skip('no database')"),
    "test_fixture_exits.py": with_fixture("pytest.exit('no database')"),
    "test_fixture_hangs.py": with_fixture("__import__('time').sleep(60)"),
    "test_fixture_fails_afterwards.py": with_fixture("yield; raise OSError"),
    "test_fixture_is_unknown.py": pytest_file("def test(database): pass"),
    "test_skipped_if.py": pytest_file("@pytest.mark.skipif(True, reason='no database')\ndef test(): pass"),
    "test_dependency.py": pytest_file("import a_driver\ndef test(): pass"),
    "test_dependency_or_skip.py": pytest_file("pytest.importorskip('a_driver')\ndef test(): pass"),
    "test_body_connects.py": pytest_file(f"def test(): {CONNECT}"),
    "test_body_lacks_a_file.py": pytest_file("def test(): shop.double(open('/no/such/data').read())"),
    "test_set_up.py": pytest_file("class T(unittest.TestCase):\n def setUp(s): s.fail()\n def test(s): pass"),
    "test_never_awaited.py": pytest_file("async def test(): assert shop.double(3) == 6"),
    "test_swallowed.py": pytest_file("import shop.store\ndef test(): assert shop.store.load_quietly()"),
    "test_other_library_changed.py": with_fixture("__import__('json').JSONDecoder(app=1)"),
    "test_fixture_is_a_stub.py": with_fixture("raise NotImplementedError"),
    "test_dependency_beside_a_fixture.py": "import clock\ndef test(client): clock.stop()",
    "test_body_lacks_a_variable.py": pytest_file("import os\ndef test(): shop.double(int(os.getenv('PORT')))"),
    "test_code_asks_for_a_variable.py": pytest_file("import shop.store\ndef test(): shop.store.insist()"),
    "test_command_fails.py": pytest_file(f"def test():\n done = {RUN}'-m', 'shop.settings'])\n assert done.stdout"),
    "test_program_is_missing.py": pytest_file("def test(): __import__('subprocess').run(['no-such-program'])"),
    "call_connects.yml": data_file("call: 'shop.store:load', expect: 1"),
    "call_swallows.yml": data_file("call: 'shop.store:load_quietly', expect: 1"),
    "call_lacks_a_variable.yml": data_file("call: 'shop.store:address', expect: x"),
    "import_fails.yml": data_file("call: 'shop.settings:url', expect: x"),
    "command_connects.yml": data_file("command: python -m shop.store"),
    "command_import_fails.yml": data_file("command: python -m shop.settings"),
    "program_is_missing.yml": data_file("command: no-such-program"),
    "command_exit_code.yml": data_file("command: python -c 'exit(3)'"),
    "hangs.yml": data_file("call: 'time:sleep', args: [9], expect: 1, timeout: 0.1"),
    "regression.yml": data_file("call: 'shop:double', args: [1], expect: 3, regression: true"),
    "outside.yml": failing_cases("rates rates_quietly rates_if_there rates_or_own_error query parse sign port plugin"),
    "searches.yml": failing_cases("rates_by_pattern convert served"),
    "command_crashes_as_expected.yml": data_file("command: python -c 'open(0.5)', exit_code: 1, stdout: heavy"),
    "test_no_parameters.py": pytest_file("@pytest.mark.parametrize('n', [])\ndef test(n): pass"),
    "test_outside.py": failing_tests("rates rates_quietly rates_if_there rates_or_own_error query sign port"),
    "test_swallowed_by_a_framework.py": pytest_file(
        "import shop.store\ndef test():\n with pytest.raises(Exception): shop.store.query()\n assert 0"
    ),
}
EXCUSED = {
    "test_name.py": pytest_file("from shop import triple\ndef test(): pass"),
    "test_attribute.py": pytest_file("def test(): shop.triple(1)"),
    "test_submodule.py": pytest_file("import shop.tax\ndef test(): pass"),
    "test_submodule_or_skip.py": pytest_file("pytest.importorskip('shop.tax')\ndef test(): pass"),
    "test_new_package.py": pytest_file("import tax\ndef test(): assert tax.rate()"),
    "test_new_package_tied.py": pytest_file(f"import tax\n{ISSUE}\ndef test(): shop.double(tax.rate())"),
    "test_patched.py": pytest_file("def test(monkeypatch): monkeypatch.setattr(shop, 'triple', 1)"),
    "test_platform.py": pytest_file("import sys\n@pytest.mark.skipif(sys.platform != 'nt', reason='x')\ndef test(): 1"),
    "test_feature.py": pytest_file("def test():\n if not hasattr(shop, 'triple'):\n  pytest.skip('later')"),
    "test_parameter.py": pytest_file("def test(): shop.double(1, exact=True)"),
    "test_fixture_name.py": with_fixture("shop.Cart()"),
    "test_fixture_stub.py": with_fixture("import shop.store; shop.store.later()"),
    "test_fixture_tied.py": with_fixture("shop.double(None)", ISSUE),
    "test_wrong_answer.py": pytest_file("def test(): assert shop.double(3) == 7"),
    "test_wrong_constant.py": pytest_file("def test(): assert shop.__name__ == 'store'"),
    "test_switched_off.py": pytest_file("@pytest.mark.skip\ndef test(): pass"),
    "test_expected_to_fail.py": pytest_file("@pytest.mark.xfail\ndef test(): assert False"),
    "name.yml": data_file("call: 'shop:triple', expect: 1"),
    "package.yml": data_file("call: 'tax:rate', expect: 1"),
    "command.yml": data_file("command: python -m tax"),
    "command_of_a_submodule.yml": data_file("command: python -m shop.tax"),
    "command_prints_wrong.yml": data_file("command: python -c 'print(1)', stdout: '2'"),
    "tied.yml": data_file("call: 'shop.store:load', expect: 1, issue: 7"),
    "own.yml": failing_cases("refuse flagged divide later rates_from_a_cache"),
    "test_own.py": failing_tests("refuse flagged divide"),
    "test_did_not_raise.py": pytest_file("def test():\n with pytest.raises(ValueError): shop.double(1)"),
    "test_unittest.py": pytest_file(
        "class T(unittest.TestCase):\n def test_a(s): s.assertEqual(shop.double(1), 3)\n"
        " @unittest.skip('later')\n def test_b(s): pass"
    ),
    "in_the_docs.yml": data_file("call: 'guide:steps', expect: 1"),
}


def test_failure_on_both_sides_is_excused_by_its_type_origin_and_phase(pull):
    checkout = pull(NOTES, cases=UNMEASURED | EXCUSED | CASES, base={**BASE, ".heldout.yml": "hidden: {timeout: 3}"})
    failures = hidden_only(checkout).details.failures
    expected = dict.fromkeys(UNMEASURED, "unmeasured") | dict.fromkeys(EXCUSED, "still_failing")
    assert {failure.result.file for failure in failures} == expected.keys()
    assert [failure.result.id for failure in failures if failure.standing != expected[failure.result.file]] == []
    details = {failure.result.id: failure.result.detail for failure in failures}
    assert "Meanwhile: FileNotFoundError" in details["outside.yml::rates_quietly"]


def test_set_in_which_no_case_passes_is_an_error_that_one_more_case_mends(pull):
    checkout = pull({CODE: TUNED}, cases=data_cases((3, 7)))
    assert "no case passes at all" in hidden_only(checkout).report.reasons[0].message
    checkout.git("checkout", "-q", "-b", "more", "main")
    seal(checkout, {"more.yml": CASES["cases.yml"]})
    assert checked(checkout).report.verdict is Verdict.PASSED


DOWN = {"test_down.py": with_fixture(CONNECT), **data_cases((2, 4))}


def test_wrong_code_behind_a_service_that_is_down_is_an_error_for_the_maintainers_and_is_free(pull):
    checkout = pull({CODE: TUNED}, cases=DOWN)
    outcome = checked(checkout)
    assert (outcome.report.verdict, codes(outcome), outcome.evaluated) == (Verdict.ERROR, ["hidden_not_run"], False)
    assert (outcome.report.hidden_detail.unmeasured, outcome.report.gap) == (1, None)
    comment = render_comment(outcome.report)
    assert "for the maintainers to mend, not the author" in comment
    assert "fix the code" not in comment

    counted = hidden_only(checkout, evaluations_left=5)
    assert (counted.evaluated, counted.report.hidden, counted.report.hidden_detail) == (False, None, None)


def test_regression_beside_an_unmeasured_case_is_refused_and_charged(pull):
    outcome = hidden_only(pull({CODE: TUNED}, cases={**DOWN, **CASES}), evaluations_left=5)
    assert (codes(outcome), outcome.evaluated) == (["hidden_regression", "hidden_not_run"], True)


@pytest.mark.parametrize("code", [f"import a_dependency\n{RIGHT}", None], ids=["dependency", "not on the path"])
def test_install_that_leaves_the_project_unimportable_on_both_sides_is_free(pull, code):
    checkout = pull(NOTES, base={CODE: code, "odd/place/shop.py": RIGHT})
    outcome = hidden_only(checkout, head="pr", install="uv --version", env=WITH_UV, evaluations_left=5)
    assert (outcome.report.verdict, codes(outcome), outcome.evaluated) == (Verdict.ERROR, ["hidden_not_run"], False)


def test_plugin_that_neither_side_has_is_free_and_an_amendment_can_drop_it(pull):
    cases = {"test_a.py": with_fixture("pass")}
    checkout = pull(NOTES, cases=cases, base={".heldout.yml": "hidden: {approvals: 0, plugins: [gone]}"})
    outcome = hidden_only(checkout)
    assert (codes(outcome), outcome.evaluated) == (["hidden_not_run"], False)
    checkout.write({".heldout.yml": "hidden: {approvals: 0}"})
    seal(checkout, reason="No case needs it.")
    assert checked(checkout).report.verdict is Verdict.PASSED


@pytest.mark.parametrize(
    ("code", "expected"), [(RIGHT, []), (TUNED, ["hidden_regression"]), ("", ["hidden_regression"])]
)
def test_change_that_repairs_the_import_is_judged_and_waiting_cases_block_nothing(pull, code, expected):
    waiting = {name: EXCUSED[name] for name in ("name.yml", "test_attribute.py")}
    cases = {**CASES, **waiting, "tied.yml": data_file("call: 'shop:double', args: [1], expect: 3, issue: 7")}
    assert codes(hidden_only(pull({CODE: code}, cases=cases, base={CODE: f"import gone\n{RIGHT}"}))) == expected


@pytest.mark.parametrize(("code", "expected"), [(RIGHT, []), (TUNED, ["hidden_regression"])])
def test_change_that_repairs_a_fixture_is_judged_with_it(pull, code, expected):
    conftest = "import pytest\n\n@pytest.fixture\ndef three():\n    return {}\n"
    cases = {"test_a.py": "import shop\n\ndef test(three):\n    assert shop.double(three) == 6\n"}
    change = {"tests/conftest.py": conftest.format(3), CODE: code}
    outcome = hidden_only(pull(change, cases=cases, base={"tests/conftest.py": conftest.format(CONNECT)}))
    assert (codes(outcome), outcome.report.hidden_detail.own_fixtures) == (expected, 1)


@pytest.mark.parametrize(("fixture", "verdict"), [("pass", Verdict.PASSED), (f"return {CONNECT}", Verdict.ERROR)])
def test_amendment_merges_if_it_repairs_the_set(pull, fixture, verdict):
    checkout = pull(NOTES, cases=DOWN)
    seal(checkout, {"test_down.py": with_fixture(fixture)}, reason="It needs no database.")
    review = Review("author", (Approval("maintainer", checkout.commit(), "admin"),))
    assert checked(checkout, review=review).report.verdict is verdict


def test_first_lines_count_the_cases_that_protect_nothing_and_name_a_failing_public_test(pull, tmp_path):
    failing = {"tests/test_bug.py": "from shop import double\n\ndef test_bug():\n    assert double(1) == 3\n"}
    checkout = pull(NOTES, cases=data_cases((2, 4), (3, 7), (4, 9)), base=failing)
    files = {name: tmp_path / name for name in ("markdown", "html", "sarif")}
    ran = checkout.heldout("check", "--base", "main", *(f"--{name}={file}" for name, file in files.items()))
    assert ran.code == 0
    assert ran.out.splitlines()[:2] == [
        "2 hidden cases protect nothing: failing on the base too.",
        "The public test `tests/test_bug.py::test_bug` fails: `assert 2 == 3`",
    ]
    comment, page = files["markdown"].read_text(), files["html"].read_text()
    for top in (comment.partition("| Signal")[0], page.partition("</header>")[0], files["sarif"].read_text()):
        assert "2 hidden cases protect nothing" in top
        assert "assert 2 == 3" in top


@pytest.mark.parametrize(("message", "expected"), [("Start on #7", []), ("Fixes #7", ["hidden_regression"])])
def test_case_whose_issue_the_base_has_closed_is_not_waiting(pull, message, expected):
    checkout = pull({}, cases=data_cases((3, 6), extra=", issue: 7"))
    checkout.git("checkout", "-q", "main")
    checkout.commit({CODE: "import gone\n"}, message)
    checkout.branch("repair")
    checkout.commit({CODE: TUNED})
    assert codes(hidden_only(checkout)) == expected


def test_product_package_with_test_in_its_name_can_be_waited_for(pull):
    base = {"src/shop/ab_test/__init__.py": "", "src/shop/ab_test/core.py": ""}
    case = pytest_file(f"from shop.ab_test.core import split\n{ISSUE}\ndef test(): split()")
    assert codes(hidden_only(pull(NOTES, {**CASES, "test_split.py": case}, base))) == []
