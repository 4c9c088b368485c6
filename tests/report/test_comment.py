import re
from dataclasses import replace
from pathlib import Path

import pytest

from heldout.model.comparison import Shift
from heldout.model.guard import Approval, GuardResult, Review, RuleChange
from heldout.model.hidden import FailingCategory
from heldout.model.mutants import MutantStatus, MutationDetail, SkippedFile, UnrunLines, Weakness
from heldout.model.public_tests import BrokenTest, Fate
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.report import Report, Signal
from heldout.model.score import Score
from heldout.report.comment import MAX_BYTES, CommentContext, render_comment, with_review
from heldout.report.things import mutant_diff
from support.reports import comparison, difference, passed_report, refused_report, survivor, weak_area

CONTEXT = CommentContext("https://github.example/o/r", "https://github.example/o/r/actions/runs/1")


def in_view(comment):
    shorter = re.sub(r"<details>(?:(?!<details>).)*?</details>", "", comment, flags=re.DOTALL)
    return comment if shorter == comment else in_view(shorter)


def crowded(text="x"):
    report = refused_report(
        mutants=tuple(survivor(n, path=text, before=f"a{text}\n" * 9, after=f"b{text}\n" * 9) for n in range(1, 2000)),
        weak_areas=(weak_area(path=text, function=text, uncovered_lines=tuple(range(500))),) * 500,
        mutation_detail=MutationDetail((SkippedFile(text, text),) * 500, (text,) * 500, (text,) * 500),
    )
    failing = (FailingCategory(text, 1, (text,) * 9),) * 500
    return replace(report, hidden_detail=replace(report.hidden_detail, failing=failing))


def test_a_refusal_reads_as_recorded():
    assert render_comment(refused_report(), CONTEXT) == (Path(__file__).parent / "fixtures/refused.md").read_text()


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        (ReasonCode.HIDDEN_REGRESSION, "fix the code, and add a public test"),
        (ReasonCode.HIDDEN_UNFIXED, "fix the code, and add a public test"),
        (ReasonCode.HIDDEN_EDIT, "take the change to heldout's rules out"),
        (ReasonCode.MUTATION_SCORE, "add tests"),
        (ReasonCode.GAP, "meet the requirement"),
    ],
)
def test_a_refused_author_is_told_what_to_do_before_any_score(code, advice):
    comment = render_comment(refused_report(reasons=(Reason(code, "Because."),)))
    assert comment.index("refused") < comment.index("Because.") < comment.index(advice) < comment.index("| Signal")


def test_a_signal_that_did_not_run_says_why():
    report = passed_report(hidden=None, hidden_detail=None, gap=None, not_run={Signal.HIDDEN: "The set is empty."})
    comment = render_comment(report)
    assert "| Hidden cases | Not run. The set is empty. |" in comment
    assert "Gap" not in comment


def test_a_clean_result_has_a_verdict_and_a_line_on_what_was_measured():
    assert [line for line in in_view(render_comment(passed_report(), CONTEXT)).splitlines() if line] == [
        "### ✅ heldout: passed",
        "Nothing here blocks the merge. 40 of 40 public tests passed; 10 of 10 hidden cases passed; the tests caught 1 "
        "of 1 mutant.",
    ]


def test_nothing_is_said_of_what_a_project_never_switched_on():
    guard = GuardResult(RuleChange.NO_RULES, "There are no rules.")
    comment = render_comment(passed_report(hidden=None, hidden_detail=None, guard=guard, mutants=(survivor(),)))
    assert re.findall(r"^\| ([A-Z][\w ]+) \|", comment, re.MULTILINE) == ["Signal", "Public tests", "Mutants"]


def test_five_things_are_in_view_in_their_order_and_the_rest_are_counted():
    broken = tuple(BrokenTest(f"t.py::test_{n}", Fate.FAILING, f"{'ABC'[n]}Error") for n in range(3))
    differences = (difference(), difference(), difference(kind=Shift.GRANTS))
    report = passed_report(
        broken_tests=broken, differences=differences, comparison=comparison(), mutants=(survivor(1), survivor(2))
    )
    comment = render_comment(report)
    assert re.findall(r"(?m)^\*\*(\w+ \w+)", in_view(comment)) == ["The base", *["A test"] * 3, "This also"]
    assert "<summary>1 more difference, 2 survivors</summary>" in comment


def test_a_survivor_that_changes_an_answer_leads_and_one_set_aside_is_only_counted():
    mutants = (
        survivor(1, effect=""),
        survivor(2),
        survivor(3, effect="GET /: was 1, now 2"),
        survivor(4, aside="a cache"),
    )
    comment = render_comment(passed_report(mutants=mutants))
    assert re.findall(r"refund\.py:(\d)", comment) == ["3", "2", "1"]
    assert "no test checks: `GET /: was 1, now 2`" in in_view(comment)
    assert "1 more survivor. At most one for each line is shown here, and none for: a cache (1)." in comment


def test_a_dropped_argument_is_called_so_and_unrun_lines_come_with_their_source():
    edit = {"operator": "argument", "original": "strict=True,  # as the API asks\n    ", "replacement": ""}
    dropped = survivor(**edit, before="        strict=True,\n    )", after="        )", tests=("t.py::test_near",))
    area = weak_area(unrun=(UnrunLines(14, 16, "undo()\nraise"),))
    shown = in_view(render_comment(passed_report(mutants=(dropped,), weak_areas=(area,))))
    assert "No test runs lines 14 to 16 of `refund`.\n```python\nundo()\nraise\n```" in shown
    assert "pass without the argument `strict=True`." in shown
    assert not re.search("```diff|test_near", shown)


def test_a_survivor_comes_with_the_commands_that_reproduce_and_kill_it():
    comment = render_comment(passed_report(mutants=(survivor(),)))
    for command in (f"mutate --base {'b' * 12} ", "show 0000000c ", f"grow --base {'b' * 12} "):
        assert f"\nheldout {command}" in comment


def test_lines_for_another_platform_are_named_and_ask_for_no_test():
    comment = render_comment(passed_report(weak_areas=(weak_area(other_platform=True, survivors=0),)))
    assert "another platform or Python version: `src/shop/refund.py` line 14." in comment
    assert "Weak area" not in comment


@pytest.mark.parametrize(
    ("detail", "said"),
    [
        (MutationDetail(uncompared=12), "ran out of time with 12 mutants left."),
        (MutationDetail(comparison_problem="No pytest."), "could not run: No pytest."),
    ],
)
def test_an_unfinished_comparison_with_the_bases_tests_is_said_once(detail, said):
    comment = render_comment(passed_report(mutation_detail=detail))
    assert comment.count(said) == in_view(comment).count(said) == 1


def test_an_error_shows_no_score():
    comment = render_comment(Report(verdict=Verdict.ERROR, reasons=(Reason(ReasonCode.NOT_MEASURED, "No pytest."),)))
    assert comment == "### ⚠️ heldout: could not measure\n\nNo pytest.\n"


@pytest.mark.parametrize(
    ("base_gap", "said"), [(0.3, "already there on the base."), (0.25, "widens it"), (0.2, "may be tuned")]
)
def test_the_warning_says_whether_the_base_had_the_gap(base_gap, said):
    report = refused_report()
    assert said in render_comment(replace(report, hidden_detail=replace(report.hidden_detail, base_gap=base_gap)))


@pytest.mark.parametrize(("score", "shown"), [(Score(999, 1000), "(99%)"), (Score(1, 1000), "(1%)")])
def test_rounding_never_hides_a_failure_or_a_pass(score, shown):
    assert f"of 1000 pass {shown}" in render_comment(passed_report(public=score))


@pytest.mark.parametrize(
    ("area", "why"),
    [
        (weak_area(weakness=Weakness.NOT_RUN), "No test runs this"),
        (weak_area(weakness=Weakness.UNCHECKED), "Tests run this and check nothing"),
        (weak_area(uncovered_lines=(3, 4)), "No test runs lines 3, 4"),
        (weak_area(uncovered_lines=(), uncovered_branches=((5, 6), (5, -1))), "No test takes a branch at line 5"),
        (weak_area(weakness=Weakness.PARTLY_CHECKED, uncovered_lines=()), "Tests run this and miss some mutants"),
    ],
)
def test_a_weak_area_says_why_it_is_weak(area, why):
    assert f"| {why} |" in render_comment(passed_report(weak_areas=(area,)))


def test_the_commands_repeat_pytests_arguments():
    comment = render_comment(refused_report(mutation_detail=MutationDetail(pytest_args=("-k", "not slow"))))
    commands = [line for line in comment.splitlines() if line.startswith(("heldout mutate", "heldout grow"))]
    assert [" -- -k 'not slow'   #" in command for command in commands] == [True, True]


def test_mutants_with_no_verdict_are_counted_apart():
    statuses = (MutantStatus.TIMEOUT, MutantStatus.NOT_RUN, MutantStatus.ERROR, MutantStatus.IGNORED)
    comment = render_comment(passed_report(mutants=tuple(survivor(status=status) for status in statuses)))
    assert "1 of 1 caught (100%); also 1 not run, 1 undecided, 1 ignored" in comment


@pytest.mark.parametrize(("code", "shown"), [(ReasonCode.MUTATION_SCORE, 3), (ReasonCode.HIDDEN_REGRESSION, 0)])
def test_a_large_report_shows_what_matters_and_folds_the_rest(code, shown):
    comment = render_comment(replace(crowded(), reasons=(Reason(code, "Because."),)), CONTEXT)
    assert in_view(comment).count("```diff") == shown
    assert f"The JSON report has {1999 - comment.count('```diff'):,} more survivors" in comment


@pytest.mark.parametrize("letter", ["😀", "|", "`"])
def test_the_largest_report_fits_and_still_gives_the_verdict(letter):
    report = crowded(letter * 700)
    reasons = (Reason(ReasonCode.HIDDEN_REGRESSION, letter * 5000),) * 50
    comment = render_comment(replace(report, reasons=reasons), CONTEXT)
    assert len(comment.encode()) <= MAX_BYTES
    assert comment.startswith("### ❌ heldout: refused")


def test_mutants_that_the_bases_tests_caught_are_pointed_out():
    lost = (
        survivor(3, newly_missed=True),
        survivor(9, function="f", status=MutantStatus.NO_COVERAGE, newly_missed=True),
    )
    comment = render_comment(passed_report(mutants=lost))
    assert "they miss 2 mutants that the base's tests caught" in comment
    assert "`src/shop/refund.py:3` in `refund`: tests run it, and no longer check it." in comment
    assert "`src/shop/refund.py:9` in `f`: no test runs it any more." in comment


def test_tests_and_files_that_were_left_out_are_named():
    detail = MutationDetail((SkippedFile("new.py", "It is too large."),), ("t.py::test_red",), ("t.py::test_coin",))
    comment = render_comment(passed_report(mutation_detail=detail))
    for line in ("`t.py::test_red` fails", "`t.py::test_coin` is flaky", "`new.py`: It is too large."):
        assert line in comment


@pytest.mark.parametrize(
    ("approvals", "said"),
    [
        ([("ann", "a", "write"), ("bo", "a", "admin")], "is approved by `ann`, `bo` |"),
        ([("ann", "c", "write")], "is not approved; an earlier one was |"),
        ([("passer-by", "a", "read")], "is not approved |"),
    ],
)
def test_human_review_counts_writers_who_approved_this_commit(approvals, said):
    review = Review("agent", tuple(Approval(login, commit * 40, role) for login, commit, role in approvals))
    report = refused_report()
    comment = render_comment(report, CommentContext(review=review))
    assert f"| Human review | This commit {said}" in comment
    assert (
        with_review(render_comment(report, CommentContext(review=Review("agent", ()))), review, report.commits.head)
        == comment
    )


def test_a_diff_shows_only_the_lines_that_differ():
    mutant = survivor(before="    f(\r\n        a,\r\n    )\r\n", after="    f(\r\n        None,\r\n    )\r\n")
    assert mutant_diff(mutant) == "- a,\n+ None,"


def test_a_diff_of_a_long_line_shows_the_change():
    start = "x = " + "a + " * 100
    assert "+ a + 2\n" in render_comment(passed_report(mutants=(survivor(before=start + "1", after=start + "2"),)))
