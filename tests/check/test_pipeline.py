import pytest

from heldout.model.guard import Approval, Review
from heldout.model.reasons import Verdict
from heldout.model.report import Signal
from heldout.model.score import Score
from support.sets import seal
from support.shop import CASES, CODE, PROJECT, RIGHT, TUNED, checked, codes, data_cases, hidden_only

NOTES = {"README.md": "Notes."}


def test_uncommitted_regression_is_refused_with_both_scores_and_the_gap(pull):
    checkout = pull(NOTES)
    checkout.write({CODE: TUNED})
    outcome = checked(checkout)
    report, detail = outcome.report, outcome.report.hidden_detail
    assert (report.verdict, codes(outcome)) == (Verdict.REFUSED, ["hidden_regression"])
    assert report.reasons[0].message == "2 hidden cases pass on the base and fail here."
    assert (report.public, report.hidden, report.gap, report.gap_warning) == (Score(1, 1), Score(1, 3), 2 / 3, True)
    assert (detail.base, detail.base_gap, detail.kept, detail.broken) == (Score(3, 3), 0, 1, 2)
    assert {mutant.start.line for mutant in report.mutants} == {2}
    assert outcome.evaluated
    refusing = {failure.result.case for failure in outcome.details.failures if failure.standing.refuses}
    assert refusing == {"cases.yml::of 3", "cases.yml::of 5"}
    assert checkout.git("status", "--porcelain") == f"M {CODE}"


def test_gap_that_the_base_had_warns_and_refuses_nothing_even_with_no_python_changed(pull):
    report = checked(pull(NOTES, base={CODE: TUNED})).report
    assert (report.verdict, report.gap_warning, report.mutants) == (Verdict.PASSED, True, ())
    assert (report.hidden_detail.still_failing, report.hidden_detail.base_gap) == (2, report.gap)


def test_adoption_passes_and_says_that_hidden_cases_are_not_set_up(pull):
    checkout = pull(NOTES, cases=None)
    seal(checkout, data_cases((1, 3)))
    outcome = checked(checkout)
    assert (outcome.report.verdict, outcome.report.hidden, outcome.evaluated) == (Verdict.PASSED, None, False)
    assert "Not set up" in outcome.report.not_run[Signal.HIDDEN]


def test_edit_together_with_code_is_refused_and_its_cleared_cases_counted(pull):
    checkout = pull({CODE: TUNED}, cases=data_cases((2, 4), (3, 6), (5, 10), (7, 14)))
    seal(checkout, data_cases((2, 4), (3, 4), (7, 14)), reason="They were wrong.")
    outcome = checked(checkout)
    assert codes(outcome) == ["hidden_edit", "hidden_regression"]
    assert (outcome.report.hidden_detail.broken, outcome.report.hidden_detail.cleared) == (3, 2)
    assert outcome.report.reasons[0].message.endswith("The edit would clear 2 failing cases.")


@pytest.mark.parametrize(
    ("change", "expected", "message"),
    [
        ({"tests/test_shop.py": None}, ["not_measured"], "no test"),
        ({"src/shop/extra.py": "def (:", CODE: TUNED}, ["hidden_regression", "not_measured"], "src/shop/extra.py"),
    ],
    ids=["no tests", "does not parse"],
)
def test_mutation_that_cannot_run_is_no_pass_and_hides_no_regression(pull, change, expected, message):
    outcome = checked(pull(change))
    assert codes(outcome) == expected
    assert message in outcome.report.reasons[-1].message
    assert outcome.report.public is outcome.report.gap is None
    assert outcome.report.hidden.total == 3


def test_cases_run_on_the_merge_and_come_from_the_tip_of_the_base(pull):
    helper = "src/shop/rate.py"
    checkout = pull({helper: "RATE = 3\n"}, cases=data_cases((0, 0)), base={helper: "RATE = 2\n"})
    checkout.git("checkout", "-q", "main")
    seal(checkout, CASES)
    checkout.commit({CODE: "from shop.rate import RATE\n\ndef double(n):\n    return RATE * n\n"})
    checkout.git("checkout", "-q", "pr")
    assert hidden_only(checkout).report.hidden_detail.broken == 3


def test_conflict_with_the_base_is_an_error(pull):
    checkout = pull({CODE: TUNED})
    checkout.git("checkout", "-q", "main")
    checkout.commit({CODE: RIGHT.replace("n + n", "2 * n")})
    outcome = hidden_only(checkout, head="pr")
    assert (outcome.report.verdict, codes(outcome)) == (Verdict.ERROR, ["hidden_not_run"])
    assert "conflicts with its base" in outcome.report.reasons[0].message


def test_case_tied_to_an_issue_blocks_only_the_change_that_claims_it(pull):
    checkout = pull(NOTES, cases=data_cases((3, 6), extra=", issue: 42"), base={CODE: TUNED})
    assert codes(hidden_only(checkout, closes={41})) == []
    assert codes(hidden_only(checkout, closes={42})) == ["hidden_unfixed"]
    checkout.commit({CODE: RIGHT})
    assert hidden_only(checkout, closes={42}).report.hidden_detail.fixed == 1


def test_spent_budget_runs_no_hidden_case(pull):
    outcome = hidden_only(pull(NOTES), evaluations_left=0)
    assert (codes(outcome), outcome.evaluated, outcome.report.hidden) == (["budget_spent"], False, None)


def test_empty_set_passes_without_a_score(pull):
    report = hidden_only(pull({CODE: TUNED}, cases={})).report
    assert (report.verdict, report.hidden) == (Verdict.PASSED, None)
    assert report.not_run[Signal.HIDDEN] == "The hidden set has no cases yet."


def test_unusable_set_is_an_error_that_names_no_case_and_an_amendment_can_mend_it(pull):
    checkout = pull(NOTES, cases={"secret_name.yml": "cases: [{name: a}]"})
    outcome = hidden_only(checkout)
    assert codes(outcome) == ["hidden_not_run"]
    assert "secret_name" not in repr(outcome)
    assert "secret_name.yml, line 1" in outcome.details.problems[0]

    seal(checkout, {"secret_name.yml": None, **CASES}, reason="It did not parse.")
    head = checkout.commit()
    review = Review("author", (Approval("maintainer", head, "admin"),))
    assert checked(checkout, review=review).report.verdict is Verdict.PASSED


def test_amendment_is_run_under_the_old_cases(pull):
    checkout = pull(NOTES)
    seal(checkout, data_cases((2, 4), (3, 7), (9, 18)), reason="The requirement changed.")
    outcome = checked(checkout, review=Review("author"))
    assert (codes(outcome), outcome.report.hidden) == (["amendment_unapproved"], Score(3, 3))


def test_head_cannot_exclude_its_code_from_the_bases_mutation_gate(pull):
    gate = "gate: {mutation_score: 1}\n"
    change = {
        ".heldout.yml": gate + "mutation: {exclude: [src]}\n",
        CODE: RIGHT + "\ndef untested(n):\n    return n + 1\n",
    }
    assert codes(checked(pull(change, cases=None, base={".heldout.yml": gate}))) == [
        "amendment_unapproved",
        "mutation_score",
    ]


def test_project_in_a_folder_keeps_its_build_products_on_the_base(checkout, sandbox):
    files = {**PROJECT, CODE: f"from shop._version import VERSION\n{RIGHT}", ".gitignore": "_version.py\n"}
    checkout.write({f"lib/{path}": text for path, text in {**files, "src/shop/_version.py": "VERSION = 1"}.items()})
    seal(checkout, CASES, folder="lib")
    checkout.commit()
    checkout.branch()
    checkout.commit({f"lib/{CODE}": TUNED})
    detail = hidden_only(checkout, folder="lib").report.hidden_detail
    assert (detail.base, detail.head) == (Score(3, 3), Score(1, 3))
