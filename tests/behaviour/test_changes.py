"""Which functions a change may alter, and which tests it adds or edits."""

import pytest

from heldout.behaviour.compare.change_finder import find_changes
from heldout.behaviour.compare.changes import HEAD
from heldout.behaviour.compare.new_tests import changed_tests, count_new_tests
from heldout.behaviour.reading import Sources
from heldout.behaviour.suite import ChangedTests, SuiteResults
from heldout.model.comparison import NewTests
from support.growing import write_project

FEE = "LIMIT = 5\n\ndef fee(n, rate=2):\n    '''Doc.'''\n    if n > LIMIT:\n        n -= 1\n    return n * rate\n"
USER = {"till.py": "import shop\n\ndef cap():\n    return shop.LIMIT\n\ndef other():\n    return 1\n"}


@pytest.fixture
def versions(tmp_path, project_python):
    def make(before, after):
        projects = [
            write_project(tmp_path / name, files, project_python) for name, files in (("a", before), ("b", after))
        ]
        paths = sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
        return projects, [(path if path in before else None, path if path in after else None) for path in paths]

    return make


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Doc.", "Other words.", {}),
        ("n -= 1", "n -= 1  # why", {}),
        ("(n,", "(n: int,", {}),
        ("n -= 1", "n -= 2", {"fee": [6]}),
        ("rate=2", "rate=3", {"fee": [5]}),
        ("    return", "        return", {"fee": [7]}),
        ("    if n > LIMIT:\n        n -= 1\n", "", {"fee": []}),
        ("LIMIT = 5", "LIMIT = 6", {"fee": [5], "cap": [4]}),
    ],
)
def test_a_function_counts_as_changed_if_what_it_does_may_have(versions, old, new, expected):
    projects, files = versions({"shop.py": FEE, **USER}, {"shop.py": FEE.replace(old, new), **USER})
    found = find_changes(list(map(Sources, projects)), files)
    assert {each.name: [line for _, line in each.lines(HEAD)] for each in found} == expected


def test_a_function_that_only_moves_to_another_file_has_not_changed(versions):
    moved = "def half(n):\n    return n // 2\n"
    projects, files = versions({"shop.py": FEE + moved}, {"shop.py": FEE, "maths.py": moved})
    assert find_changes(list(map(Sources, projects)), files) == []


TESTS = "ROWS = [1]\n\ndef test_rows():\n    assert ROWS\n\nclass TestFee:\n    def test_fee(self):\n        assert 1\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("test_fee", "test_renamed", []),
        ("assert 1", "assert 2", ["test_fee"]),
        ("[1]", "[1, 2]", ["test_rows"]),
        ("class", "def test_new():\n    assert 3\n\nclass", ["test_new"]),
    ],
)
def test_a_test_is_new_if_it_or_its_data_is(versions, old, new, expected):
    projects, files = versions({"test_shop.py": TESTS}, {"test_shop.py": TESTS.replace(old, new)})
    assert changed_tests(*projects, files).names.get("test_shop.py", []) == expected


def test_a_test_is_edited_through_its_helper_or_its_fixture(versions):
    tests = "def test_helped():\n    check(1)\n\ndef test_other(cart):\n    pass\n\ndef check(n):\n    assert n == 1\n"
    before = {
        "test_a.py": tests,
        "test_b.py": "def test_given(fee):\n    pass\n",
        "conftest.py": "def fee():\n    return 1\n",
    }
    after = {path: text.replace("== 1", "> 0").replace("return 1", "return 2") for path, text in before.items()}
    projects, files = versions(before, after)
    assert changed_tests(*projects, files).names == {"test_a.py": ["test_helped"], "test_b.py": ["test_given"]}


def test_a_test_whose_file_cannot_be_imported_on_the_base_fails_there_and_a_skipped_one_does_not():
    tests = frozenset({"test_a.py::test_new", "test_b.py::test_skipped", "test_b.py::test_passes"})
    on_base = SuiteResults(passed=frozenset({"test_b.py::test_passes"}), broken=frozenset({"test_a.py"}))
    assert count_new_tests(ChangedTests(), SuiteResults(passed=tests), on_base) == NewTests(3, 1, 1)


def test_new_tests_that_time_did_not_reach_stay_in_the_count():
    changed = ChangedTests({"tests/test_a.py": ["test_a", "test_b", "test_c"]})
    ran = SuiteResults(passed=frozenset({"tests/test_a.py::test_a"}))
    assert count_new_tests(changed, ran, ran) == NewTests(3, 0, 2)
