"""Hidden cases judge the change's own code, and must still protect it under the set-up that it brings."""

import pytest

from heldout.sandbox.isolation import Isolation
from support.sets import seal
from support.shop import CASES, CODE, RIGHT, TUNED, codes, data_cases, hidden_only

BEHIND_A_FLAG = "import os\ndef double(n):\n    return 4 if os.environ.get('FLAG') else n + n\n"
FLAG = {".heldout.yml": "environment: {variables: {FLAG: '1'}}"}
CONFTEST = "import pytest\n\n@pytest.fixture\ndef {}():\n    return {}\n"
READS = "def double(n):\n    return int(open('{}').read())\n"


@pytest.mark.parametrize(("code", "expected"), [(RIGHT, []), (BEHIND_A_FLAG, ["hidden_regression"])])
def test_new_variable_is_tried_on_the_cases(pull, code, expected):
    outcome = hidden_only(pull({CODE: code, **FLAG}))
    assert codes(outcome) == expected
    assert all("protect nothing" in reason.message for reason in outcome.report.reasons)


def test_variable_that_an_amendment_waits_for_can_be_merged(pull):
    checkout = pull({}, base={CODE: BEHIND_A_FLAG})
    checkout.git("checkout", "-q", "main")
    seal(checkout, data_cases((2, 4), (3, 4)), reason="The flag is to be set.")
    checkout.commit()
    checkout.branch("flag")
    checkout.commit(FLAG)
    outcome = hidden_only(checkout)
    assert (codes(outcome), outcome.report.hidden_detail.amendments[0].delivery) == ([], "delivered")


@pytest.mark.parametrize(("name", "value", "expected"), [("three", 4, ["hidden_regression"]), ("renamed", 3, [])])
def test_fixture_may_not_be_bent_so_that_a_case_falls_silent(pull, name, value, expected):
    cases = {"test_a.py": "import shop\n\ndef test(three):\n    assert shop.double(three) == 6\n"}
    base = {"tests/conftest.py": CONFTEST.format("three", 3)}
    assert codes(hidden_only(pull({"tests/conftest.py": CONFTEST.format(name, value)}, cases, base))) == expected


def generator(factor, file):
    return f"#!/usr/bin/env python3\nopen('{file}', 'w').write(str(3 * {factor}))\n"


@pytest.mark.parametrize(
    ("file", "factor", "expected"),
    [
        ("table.txt", "(1 + 1)", []),
        ("table.txt", 1, ["hidden_regression"]),
        ("built/table.txt", 1, ["hidden_regression"]),
    ],
)
def test_setup_runs_the_changes_program_and_its_file_wins_over_a_stale_one(pull, file, factor, expected):
    base = {
        CODE: READS.format(file),
        "make.py": generator(2, file),
        ".gitignore": "table.txt\n",
        ".heldout.yml": "environment: {setup: mkdir -p built; python make.py}",
    }
    checkout = pull({"make.py": generator(factor, file)}, data_cases((3, 6)), base)
    checkout.write({file: "6"})
    assert codes(hidden_only(checkout)) == expected


def test_file_that_setup_removes_is_gone(pull):
    code = "import os\ndef double(n):\n    return 0 if os.path.exists('stale.txt') else n + n\n"
    base = {CODE: code, ".gitignore": "stale.txt\n", ".heldout.yml": "environment: {setup: rm -f stale.txt}"}
    checkout = pull({}, CASES, base)
    checkout.write({"stale.txt": ""})
    assert hidden_only(checkout).report.hidden_detail.kept == 3


def test_change_of_a_shell_script_that_setup_runs_is_tried_too(pull):
    script = {".heldout.yml": "environment: {setup: sh make.sh}", "make.sh": "echo 6 > table.txt"}
    checkout = pull({"make.sh": "echo 4 > table.txt"}, data_cases((3, 6)), {CODE: READS.format("table.txt"), **script})
    assert codes(hidden_only(checkout)) == ["hidden_regression"]


def test_without_the_sandbox_neither_side_sees_what_the_other_kept_at_home(pull, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    cached = """
def cached(n):
    file = __import__("pathlib").Path.home() / "cache"
    if not file.exists():
        file.write_text(str(double(n)))
    return int(file.read_text())
"""
    cases = {**data_cases((2, 4)), "a.yml": "cases: [{name: a, call: 'shop:cached', args: [3], expect: 6}]"}
    checkout = pull({CODE: TUNED + cached}, cases, {CODE: RIGHT + cached})
    assert codes(hidden_only(checkout, isolation=Isolation.NONE)) == ["hidden_regression"]


def renamed(pull, cases, base, *renames):
    checkout = pull({}, cases, base)
    checkout.git("checkout", "-q", "main")
    for old, new in renames:
        assert checkout.heldout("hidden", "rename", old, new).code == 0
        checkout.commit()
    checkout.branch("code")
    return checkout


def test_first_of_two_waiting_renames_in_one_file_has_to_be_right(pull):
    old = f"{RIGHT}def half(n):  # or halve\n    return n // 2\n"
    cases = {"test_a.py": "from shop import double, half\n\ndef test():\n    assert half(double(3)) == 3\n"}
    checkout = renamed(pull, cases, {CODE: old}, ("shop:double", "shop:twice"), ("shop:half", "shop:halve"))
    for twice, expected in (("double", []), ("abs", ["hidden_regression"])):
        checkout.commit({CODE: f"{old}twice = {twice}\n"})
        assert codes(hidden_only(checkout)) == expected


def test_command_that_crashes_under_its_new_name_is_refused_beside_the_old(pull):
    cases = {"a.yml": "cases: [{name: a, command: python -m tool, stdout: '6'}]"}
    checkout = renamed(pull, cases, {"src/tool.py": "print(6)"}, ("tool", "doubler"))
    checkout.commit({"src/doubler.py": "prnt(6)"})
    assert codes(hidden_only(checkout)) == ["hidden_regression"]
