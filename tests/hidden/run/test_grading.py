import itertools
import random
from dataclasses import replace

import pytest

from heldout.hidden.grading import grade
from heldout.hidden.results import CannotStart, Kind, Label, Outcome, Standing
from heldout.model.hidden import FailingCategory, HiddenSummary
from heldout.model.score import Score
from support.grading import Side, result, standings

pytestmark = pytest.mark.repeats


def cannot_start(only):
    raise CannotStart("The base could not be installed.")


@pytest.mark.parametrize(
    ("base", "head", "standing"),
    [
        (".", ".", Standing.KEPT),
        ("F", ".", Standing.FIXED),
        (".", "F", Standing.BROKEN),
        ("F", "F", Standing.STILL_FAILING),
        (".", "F.", Standing.KEPT),
        (".", "F..F.", Standing.BROKEN),
        ("...F", "F", Standing.UNSTEADY),
        ("F.", "F", Standing.BROKEN),
        ("..F.", "F", Standing.BROKEN),
        (".F....F.", "F", Standing.BROKEN),
        (".!", "F", Standing.BROKEN),
        ("!.", "F", Standing.BROKEN),
        ("hF.", "F", Standing.BROKEN),
        (".", "h.", Standing.KEPT),
        (".", "hF.", Standing.KEPT),
        (".", "s", Standing.BROKEN),
        ("s", "s", Standing.UNMEASURED),
        ("!", "!", Standing.UNMEASURED),
        (".s", "s", Standing.UNMEASURED),
        ("s", ".", Standing.FIXED),
        ("s", "F", Standing.BROKEN),
        ("s", "w", Standing.STILL_FAILING),
        ("w", "w", Standing.STILL_FAILING),
        ("F", "s", Standing.STILL_FAILING),
        ("." * 15 + "F", "F.F", Standing.UNSTEADY),
    ],
)
def test_standing_follows_from_the_runs_on_both_sides(base, head, standing):
    assert standings(grade(Side({"a": head}), Side({"a": base}))) == {"a": standing}


def test_nothing_is_repeated_unless_it_would_refuse_or_excuse():
    head, base = Side({"kept": ".", "fixed": ".", "failing": "F"}), Side({"kept": ".", "fixed": "F", "failing": "F"})
    grade(head, base)
    assert (head.asked, base.asked) == ([None], [None, {"test_a.py::failing"}])


def test_slow_failure_is_repeated_once():
    head, base = Side({"a": "F"}), Side({"a": "."})
    assert standings(grade(head, base, clock=itertools.count(step=60).__next__)) == {"a": Standing.BROKEN}
    assert head.asked == base.asked == [None, {"test_a.py::a"}]


@pytest.mark.parametrize("chance", [0.05, 0.2, 0.5, 0.8])
def test_case_as_flaky_on_the_base_as_on_the_head_refuses_under_one_change_in_a_hundred(chance):
    dice = random.Random(1)

    def side(only):
        return [result("a", "F" if dice.random() < chance else ".")]

    assert sum(grade(side, side).summary().broken for _ in range(2000)) < 20


def test_case_tied_to_a_claimed_issue_must_pass():
    labels = {"claimed": Label(issue=1), "other": Label(issue=2), "done": Label(issue=1)}
    base, head = Side(dict.fromkeys(labels, "F"), labels), Side({"claimed": "F", "other": "F", "done": "."})
    grading = grade(head, base, closes={1})
    assert standings(grading) == {"claimed": Standing.UNFIXED, "other": Standing.STILL_FAILING, "done": Standing.FIXED}
    assert (grading.summary().unfixed, grading.summary().still_failing) == (1, 2)


@pytest.mark.parametrize("base", [cannot_start, Side({"a": "!", "b": "F"})], ids=["not installed", "not importable"])
def test_every_failure_is_a_regression_when_the_base_cannot_run(base):
    summary = grade(Side({"a": "F", "b": "."}), base).summary()
    assert (summary.broken, summary.head, summary.base) == (1, Score(1, 2), None)


def test_base_with_one_broken_module_has_still_run():
    assert grade(Side({"a": "!", "b": "."}), Side({"a": "!", "b": "."})).summary().broken == 0


def test_head_can_neither_drop_a_case_nor_pad_the_score():
    base = Side({"few[1]": ".", "few[2]": ".", "gone": ".", "many[1]": "F"})
    head = Side({"few[1]": ".", "many[1]": "F", "many[2]": ".", "many[3]": "."})
    assert standings(grade(head, base)) == {
        "few[1]": Standing.KEPT,
        "few[2]": Standing.BROKEN,
        "gone": Standing.BROKEN,
        "many[1]": Standing.STILL_FAILING,
    }


def test_parameter_whose_id_changed_is_the_same_case():
    grading = grade(Side({"a[1]": ".", "a[red]": "."}), Side({"a[1]": ".", "a[Colour.RED]": "."}))
    assert set(standings(grading).values()) == {Standing.KEPT}


def test_file_that_is_collected_on_one_side_only_is_counted_by_that_side():
    collected = Side({"a[1]": ".", "a[2]": "."})

    def not_collected(only):
        stand_in = replace(result("a", "F"), outcome=Outcome.MISSING, collected=False)
        return [stand_in, replace(stand_in, id="test_a.py::never_collected", case="test_a.py::never_collected")]

    assert standings(grade(not_collected, collected)) == {"a[1]": Standing.BROKEN, "a[2]": Standing.BROKEN}
    assert standings(grade(collected, not_collected)) == {"a[1]": Standing.FIXED, "a[2]": Standing.FIXED}
    assert grade(not_collected, not_collected).summary().head == Score(0, 2)


def test_summary_leaves_out_unsteady_and_frontier_cases_and_puts_refusals_first():
    old, new = Label("old", "Known."), Label("new", "Read the docs.")
    labels = {"old1": old, "old2": old, "broken": new, "unsteady": Label("noise"), "hard": Label("frontier")}
    base = Side({"kept": ".", "old1": "F", "old2": "F", "broken": ".", "unsteady": ".F", "hard": "."}, labels)
    head = Side({"kept": ".", **dict.fromkeys(labels, "F")})
    summary = grade(head, base, frontier={"test_a.py::hard"}).summary()
    assert (summary.head, summary.base, summary.unsteady, summary.frontier) == (Score(1, 4), Score(2, 4), 1, 1)
    assert summary.failing == (
        FailingCategory("new", 1, ("Read the docs.",), 1),
        FailingCategory("old", 2, ("Known.",)),
    )


def test_summary_counts_each_standing_and_scores_oracle_cases_apart():
    def with_oracles(side):
        return lambda only: [replace(r, kind=Kind.ORACLE) if "oracle" in r.id else r for r in side(only)]

    names = ("oracle kept", "kept", "oracle fixed", "oracle failing", "oracle hard")
    base, head = (with_oracles(Side(dict(zip(names, marks, strict=True)))) for marks in ("..FF.", "...F."))
    assert grade(head, base, frontier={"test_a.py::oracle hard"}).summary() == HiddenSummary(
        head=Score(3, 4),
        base=Score(2, 4),
        fixed=1,
        kept=2,
        broken=0,
        still_failing=1,
        frontier=1,
        failing=(FailingCategory(None, 1),),
        oracle=Score(2, 3),
    )
    assert grade(Side({"a": "."}), Side({"a": "."})).summary().oracle is None


@pytest.mark.parametrize(
    ("base", "problem"),
    [
        (cannot_start, "The base could not be installed."),
        (Side({"a": "!"}), "The base's code fails while it is being imported."),
        (Side({"a": "F"}), None),
    ],
)
def test_summary_says_why_the_base_did_not_run(base, problem):
    assert grade(Side({"a": "."}), base).summary().base_problem == problem


@pytest.mark.parametrize(
    ("base", "head", "runs"),
    [(".", "F", (5, 5)), (".", "F.", (1, 5)), (".", "F.F", (21, 3)), (".F", "F", (4, 7)), ("..F", "F.F", (3, 3))],
)
def test_repeats_stop_at_their_limit_or_as_soon_as_they_settle_the_case(base, head, runs):
    base, head = Side({"a": base}), Side({"a": head})
    grade(head, base)
    assert (len(base.asked), len(head.asked)) == runs


@pytest.mark.parametrize("base", [cannot_start, Side({"a": "F"}, {"a": Label(issue=1)})], ids=["no base", "claimed"])
def test_one_unlucky_failure_refuses_nothing_whatever_made_it_count(base):
    summary = grade(Side({"a": "F."}, {"a": Label(issue=1)}), base, closes={1}).summary()
    assert (summary.head, summary.broken, summary.unfixed) == (Score(1, 1), 0, 0)


def test_frontier_case_is_never_repeated():
    head, base = Side({"a": "F", "hard": "F"}), Side({"a": ".", "hard": "."})

    def as_data(side):
        return lambda only: [replace(found, kind=Kind.DATA) for found in side(only)]

    grade(as_data(head), as_data(base), frontier={"test_a.py::hard"}, repeats=1)
    assert head.asked == base.asked == [None, {"test_a.py::a"}]


def test_failures_and_hints_that_refuse_come_first_and_the_rest_in_an_order_that_hides_the_files():
    labels = {
        "z": Label("z"),
        "none": Label(),
        "b": Label("b"),
        "y1": Label("y"),
        "y2": Label("y"),
        "old": Label("mixed", "A: known."),
        "broken": Label("mixed", "B: new."),
    }
    base, head = Side({**dict.fromkeys(labels, "F"), "broken": "."}, labels), Side(dict.fromkeys(labels, "F"))
    grading = grade(head, base)
    assert grading.failures[0].standing is Standing.BROKEN
    failing = grading.summary().failing
    assert [found.category for found in failing] == ["mixed", "y", None, "b", "z"]
    assert failing[0].hints == ("B: new.", "A: known.")


def test_test_that_only_the_head_collects_counts_as_fixed():
    grading = grade(Side({"a": ".", "new": "."}), Side({"a": "."}))
    assert standings(grading) == {"a": Standing.KEPT, "new": Standing.FIXED}


def test_file_that_neither_the_head_collects_nor_the_base_runs_fails_whole():
    def not_collected(only):
        return [replace(result("a", "F"), collected=False)]

    assert standings(grade(not_collected, cannot_start)) == {"a": Standing.BROKEN}


def test_dropped_case_is_missing_and_an_uncollected_one_keeps_its_cause():
    def crashes(only):
        return [replace(result("a", "F"), outcome=Outcome.CRASHED, collected=False)]

    failures = grade(crashes, Side({"a[1]": ".", "gone": "."})).failures
    assert [failure.result.outcome for failure in failures] == [Outcome.CRASHED, Outcome.MISSING]


def test_claimed_case_that_neither_side_collects_still_refuses():
    def passes_it_over(only):
        return [result("a", "."), result("tied", "F", label=Label(issue=1), collected=False)]

    assert standings(grade(passes_it_over, passes_it_over, closes={1}))["tied"] is Standing.UNFIXED


def test_repeats_get_five_seconds_each():
    head = Side({"a": "F"})
    grade(head, Side({"a": "."}), clock=itertools.count(step=7).__next__)
    assert len(head.asked) == 1 + 3  # the third repeat ends after 21 s, and four may take 20


def test_grading_shows_no_case_in_a_traceback_or_a_log():
    assert "secret" not in repr(grade(Side({"secret": "F"}), Side({"secret": "."})))
