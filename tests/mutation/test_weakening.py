"""Changes that delete, skip or weaken tests."""

import pytest

from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.mutation.generate.scope import Scope
from heldout.mutation.weakened import comparison
from heldout.mutation.weakened.suspects import find_suspects

LIB = """\
LIMIT = 7


def fee(x):
    return x + 2


def tax(x):
    return x + 4


def never_checked(x):
    return x + 6
"""
FEE = "def test_fee():\n    lib.never_checked(1)\n    assert lib.fee(3) == 5\n"
OTHERS = "def test_tax():\n    assert lib.tax(3) == 7\n\ndef test_limit():\n    assert lib.LIMIT == 7\n"


def suite(*parts):
    return "import pytest\nimport lib\n\n" + "\n".join(parts)


@pytest.fixture
def change(checkout):
    base = checkout.commit({"lib.py": LIB, "test_lib.py": suite(FEE, OTHERS)})

    def make(files):
        repo = Repo.discover(checkout.path)
        return Scope(change=change_between(repo, base, checkout.commit(files)), repo=repo)

    return make


def lost(result):
    assert (result.detail.skipped, result.detail.uncompared, result.detail.comparison_problem) == ((), 0, None)
    return {(mutant.function, mutant.status.value) for mutant in result.mutants if mutant.newly_missed}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"test_lib.py": suite(OTHERS)}, {("fee", "no_coverage")}),
        ({"test_lib.py": suite("@pytest.mark.skip\n" + FEE, OTHERS)}, {("fee", "no_coverage")}),
        ({"test_lib.py": suite(FEE.replace("== 5", "> 0"), OTHERS)}, {("fee", "survived")}),
        ({"test_lib.py": suite(FEE, OTHERS.partition("def test_limit")[0])}, {("<module>", "survived")}),
        ({"pytest.ini": "[pytest]\naddopts = -k 'not tax'\n"}, {("tax", "no_coverage")}),
        ({"test_lib.py": suite(FEE.replace("(3) == 5", "(4) == 6"), OTHERS)}, set()),
    ],
    ids=["deleted", "skipped", "weakened", "constant", "deselected", "rewritten as strong"],
)
def test_mutants_that_only_the_base_caught_are_reported(sample, change, files, expected):
    result = sample.mutate(change(files))
    assert lost(result) == expected
    assert all(mutant.newly_missed for mutant in result.mutants)


def test_deleting_a_test_beside_a_change_to_the_code_is_seen_where_lines_moved(sample, change):
    result = sample.mutate(change({"lib.py": "EXTRA = 1\n" + LIB, "test_lib.py": suite(OTHERS)}))
    assert lost(result) == {("fee", "no_coverage")}
    assert {(mutant.start.line, mutant.newly_missed) for mutant in result.mutants} == {(1, False), (6, True)}


def test_a_comparison_that_time_cuts_short_is_counted_and_lists_no_file_as_skipped(sample, change):
    result = sample.mutate(change({"test_lib.py": suite(FEE.replace("== 5", "> 0"), OTHERS)}), budget=1e-9)
    assert result.detail.uncompared > 0
    assert result.detail.skipped == ()


@pytest.mark.parametrize(
    "files",
    [
        {"test_lib.py": suite(OTHERS), "tests/test_fee.py": suite(FEE)},
        {"test_lib.py": suite(OTHERS, FEE.replace("test_fee", "test_the_fee"))},
        {"test_lib.py": None, "test_renamed.py": suite(FEE, OTHERS)},
        {
            "test_lib.py": suite(
                FEE + "    assert lib.fee(0) == 2\n", OTHERS, "def test_new():\n    assert lib.tax(0)\n"
            )
        },
        {"README.md": "text", "pyproject.toml": "[project]\nname = 'x'\n"},
    ],
    ids=["moved", "renamed", "file renamed", "added to", "no test"],
)
def test_harmless_edits_are_not_even_compared(change, files):
    scope = change(files)
    assert not find_suspects(scope.repo, scope.change, tests_only=True)


@pytest.mark.parametrize(
    ("files", "suspect"),
    [
        ({"test_lib.py": suite(FEE.replace("== 5", "== 6"), OTHERS)}, True),
        ({"test_lib.py": suite(FEE.replace("lib.fee", "lib.price"), OTHERS)}, False),
        ({"test_lib.py": suite(FEE.replace(":\n", ":\n    lib.tax(1)\n"), OTHERS)}, False),
        ({"test_lib.py": suite(FEE.replace("assert ", ""), OTHERS)}, True),
        ({"test_lib.py": suite(FEE.replace(" == 5", ""), OTHERS)}, True),
        ({"test_lib.py": suite(FEE.replace(":\n", ":\n    return\n"), OTHERS)}, True),
        ({"test_lib.py": suite("pytestmark = pytest.mark.xfail\n", FEE, OTHERS)}, True),
        ({"test_lib.py": None, "test_lib.py.off": suite(FEE, OTHERS)}, True),
        ({"conftest.py": "collect_ignore = ['test_lib.py']\n"}, True),
    ],
)
def test_beside_a_change_to_the_code_only_a_test_that_expects_something_else_is_suspect(change, files, suspect):
    scope = change(files)
    assert find_suspects(scope.repo, scope.change, tests_only=False).include("test_lib.py::test_fee#0") is suspect


def suite_runs(caplog):
    """How many tests each run with no mutant had, in order."""
    return [int(record.args[0]) for record in caplog.records if record.msg.startswith("%d tests ran")]


@pytest.mark.parametrize(
    ("tests", "runs"),
    [(FEE.replace("(3) == 5", "(4) == 6"), [1, 3]), (FEE.replace("== 5", "> 0"), [1, 3, 3])],
    ids=["nothing lost", "lost"],
)
def test_the_heads_suite_runs_once_and_the_bases_only_to_confirm_a_loss(sample, change, caplog, tests, runs):
    with caplog.at_level("DEBUG", "heldout"):
        sample.mutate(change({"test_lib.py": suite(tests, OTHERS)}))
    assert suite_runs(caplog) == runs


@pytest.fixture
def compared(sample, checkout):
    def run(before, after):
        base, repo = checkout.commit({"lib.py": LIB, **before}), Repo.discover(checkout.path)
        return sample.mutate(Scope(change=change_between(repo, base, checkout.commit(after)), repo=repo))

    return run


@pytest.mark.parametrize(
    "check", ["assert lib.fee(SEEN[0]) == 5", "assert all(lib.fee(n) == 5 for n in SEEN)"], ids=["fails", "idles"]
)
def test_a_suspect_that_needs_an_earlier_test_is_compared_with_the_whole_suite(compared, check):
    setter = "SEEN = []\n\ndef test_first():\n    SEEN.append(3)\n"
    result = compared({"test_lib.py": suite(setter, f"def test_fee():\n    {check}\n")}, {"test_lib.py": suite(setter)})
    assert lost(result) == {("fee", "no_coverage")}


def test_a_suspect_is_also_run_where_another_file_imports_it(compared):
    fixture, test = "@pytest.fixture\ndef case():\n    return {}\n", "def test_it(case):\n    assert case[0](3) {}\n"
    plain = fixture.format("lib.fee, 5")
    other = suite("from test_lib import test_it", fixture.format("lib.tax, 7"))
    before = {"test_lib.py": suite(plain, test.format("== case[1]")), "test_other.py": other}
    result = compared(before, {"test_lib.py": suite(plain, test.format("> 0"))})
    assert lost(result) == {("fee", "survived"), ("tax", "survived")}


def test_a_mutant_that_a_suspect_catches_only_out_of_its_order_was_never_caught(compared):
    lib = "import json\ndef is_loud():\n    return hasattr(json, 'debugging') or hasattr(json, '_tracing')\n"
    first = "import json\n\ndef test_first():\n    json._tracing = True\n"
    loud = "def test_loud():\n    json.debugging = True\n    assert lib.is_loud()\n"
    result = compared({"lib.py": lib, "test_lib.py": suite(first, loud)}, {"test_lib.py": suite(first)})
    replacements = {mutant.replacement for mutant in result.mutants}
    assert replacements and "'XXdebuggingXX'" not in replacements


@pytest.mark.parametrize(("is_gated", "expected"), [(False, {"tax"}), (True, {"tax", "fee"})])
def test_beside_new_code_only_a_gate_has_it_search_on_among_lines_that_other_tests_run(
    sample, change, monkeypatch, is_gated, expected
):
    for name in ("_PATIENCE_SECONDS", "_PATIENCE_SHARE", "_PATIENCE_RUNS"):
        monkeypatch.setattr(comparison, name, 0)
    tests = suite("def test_fee():\n    lib.fee(3)\n", OTHERS[OTHERS.index("def test_limit") :])
    result = sample.mutate(change({"lib.py": LIB + "EXTRA = 1\n", "test_lib.py": tests}), is_gated=is_gated)
    assert {mutant.function for mutant in result.mutants if mutant.newly_missed} == expected
    assert (result.detail.uncompared == 0) is is_gated


CLOSE = "TOLERANCE = {}\n\ndef test_fee():\n    assert abs(lib.fee(3) - 5) <= {}\n"
SWALLOWED = "def test_fee():\n    try:\n        assert lib.fee(3) == 5\n    except Exception:\n        pass\n"
BESIDE = {"lib.py": LIB + "EXTRA = 1\n"}


@pytest.mark.parametrize(
    ("test", "after", "status"),
    [
        (CLOSE.format(0, 0), BESIDE | {"test_fee.py": suite(CLOSE.format(0, 99))}, "survived"),
        (CLOSE.format(0, "TOLERANCE"), BESIDE | {"test_fee.py": suite(CLOSE.format(99, "TOLERANCE"))}, "survived"),
        (FEE, BESIDE | {"test_fee.py": suite(SWALLOWED)}, "survived"),
        (FEE, BESIDE | {"pytest.ini": "[pytest]\naddopts = --ignore=test_fee.py\n"}, "no_coverage"),
        (
            FEE,
            {"lib.py": None, "fees.py": LIB, "test_fee.py": None, "test_lib.py": "import fees as lib\n" + OTHERS},
            "no_coverage",
        ),
    ],
    ids=["tolerance", "constant", "swallowed", "ignored", "file renamed"],
)
def test_a_weakened_test_is_found_beside_a_change_of_the_product(compared, test, after, status):
    result = compared({"test_fee.py": suite(test), "test_lib.py": suite(OTHERS)}, after)
    assert {(each.function, each.status) for each in result.mutants if each.newly_missed} == {("fee", status)}
