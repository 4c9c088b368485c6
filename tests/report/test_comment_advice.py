import pytest

from heldout.model.mutants import MutantStatus
from heldout.report.advice import missing_test
from support.reports import survivor


@pytest.mark.parametrize(
    ("operator", "old", "new", "advice"),
    [
        ("comparison", "<=", "<", "in which the two sides of `<=` are equal, and check the outcome."),
        ("comparison", "==", "!=", "that checks the outcome both when this comparison holds and when it does not."),
        ("boolean", "and", "or", "in which just one side of `and` is true, and check the outcome."),
        ("number", "30.5", "31.5", "that checks a result which depends on this being exactly `30.5`."),
        ("argument", "{a}\n" * 50, "", "whose outcome depends on this argument."),
        ("keyword", "a\nb", "c", "that fails with this edit."),
        ("unheard of", "a", "b", "that fails with this edit."),
    ],
)
def test_the_advice_fits_the_operator(operator, old, new, advice):
    mutant = survivor(operator=operator, original=old, replacement=new)
    assert missing_test(mutant) == f"Add a test of `refund` {advice}"


def test_a_line_that_no_test_runs_needs_a_test_that_runs_it():
    mutant = survivor(status=MutantStatus.NO_COVERAGE, function="<module>")
    assert missing_test(mutant) == "Add a test that runs this line, and check the outcome."
