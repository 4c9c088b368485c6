from dataclasses import replace

import pytest

from heldout.model.mutants import MutantStatus, nearest_first
from heldout.report.advice import missing_test
from support.reports import survivor


@pytest.mark.parametrize(
    ("operator", "old", "new", "advice"),
    [
        ("comparison", "<=", "<", "in which the two sides of `<=` are equal"),
        ("boolean", "and", "or", "in which just one side of `and` is true"),
        ("statement", "raise Full(n)", "pass", "that expects this exception"),
        ("statement", "log.flush(a=1)", "pass", "that checks the effect of `log.flush(a=1)`"),
        ("statement", "self.total += n", "pass", "that reads `self.total` afterwards"),
        ("statement", "del seen[key]", "pass", "that reads `seen[key]` afterwards"),
        ("statement", "rows[1:] = []", "pass", "that reads `rows[1:]` afterwards"),
        ("statement", "d['a=b'] //= 2", "pass", "that reads `d['a=b']` afterwards"),
        ("statement", "await d['a=b'].close()", "pass", "that checks the effect of `await d['a=b'].close()`"),
        ("branch", "late", "False", "in which `late` is true, and check what the branch does"),
        ("branch", "late", "True", "in which `late` is false, and the branch would do harm"),
        ("keyword", "break", "return", "with more items after the one that ends the loop"),
        ("handler", "KeyError", "()", "in which `KeyError` is raised here"),
        ("type", ", tuple", "", "in which `tuple` is the type that applies here"),
    ],
)
def test_the_advice_fits_the_edit(operator, old, new, advice):
    assert missing_test(survivor(operator=operator, original=old, replacement=new)) == f"Add a test {advice}."


@pytest.mark.parametrize(
    ("operator", "old", "new"),
    [
        ("string", "'win32'", "'XXwin32XX'"),
        ("number", "30.5", "31.5"),
        ("comparison", "==", "!="),
        ("branch", "a and\nb", "True"),
        ("handler", "except", "except ()"),
        ("unheard of", "a", "b"),
    ],
)
def test_with_nothing_particular_to_say_it_only_names_the_nearest_test(operator, old, new):
    mutant = survivor(operator=operator, original=old, replacement=new)
    assert missing_test(mutant) == ""
    assert missing_test(replace(mutant, tests=("t.py::a[1]", "t.py::b"))) == (
        "The nearest test that runs the line is `t.py::a`."
    )


def test_the_nearest_test_shares_words_with_the_function_then_the_file():
    tests = ("test_cart.py::test_total", "test_refund.py::test_nothing", "test_all.py::test_partial_refund")
    mutant = survivor(function="Till.partial_refund")
    assert nearest_first(mutant, tests) == tuple(reversed(tests))


def test_a_line_that_no_test_runs_is_called_so():
    assert missing_test(survivor(status=MutantStatus.NO_COVERAGE)) == "No test runs this line."
