import itertools
import random
from dataclasses import replace

import pytest

from heldout.hidden.grading import grade
from heldout.hidden.results import CaseResult, Kind, Label, Outcome, Standing
from heldout.hidden.workers import CannotStart
from heldout.model.hidden import FailingCategory
from heldout.model.score import Score

OUTCOMES = {".": Outcome.PASSED, "F": Outcome.FAILED, "!": Outcome.NOT_STARTED}


def result(name, mark, **fields):
    id = f"test_a.py::{name}"
    return CaseResult(id, id.partition("[")[0], Kind.PYTEST, OUTCOMES[mark], **fields)


class Side:
    """Each case gives the results that its string spells, one a run, and then keeps to the last."""

    def __init__(self, scripts, labels=None):
        self.scripts, self.labels, self.asked = scripts, labels or {}, []

    def __call__(self, only):
        turn = len(self.asked)
        self.asked.append(only)
        return [
            result(name, script[min(turn, len(script) - 1)], label=self.labels.get(name, Label()))
            for name, script in self.scripts.items()
        ]


def standings(grading):
    return {case.result.id.partition("::")[2]: case.standing for case in grading.cases}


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
        ("." * 15 + "F", "F.F", Standing.UNSTEADY),
    ],
)
def test_standing_follows_from_the_runs_on_both_sides(base, head, standing):
    assert standings(grade(Side({"a": head}), Side({"a": base}))) == {"a": standing}


def test_nothing_is_repeated_unless_it_would_refuse():
    head, base = Side({"kept": ".", "fixed": ".", "failing": "F"}), Side({"kept": ".", "fixed": "F", "failing": "F"})
    grade(head, base)
    assert (head.asked, base.asked) == ([None], [None])


def test_slow_failure_is_repeated_once_with_its_whole_file():
    head, base = Side({"a": "F"}), Side({"a": "."})
    assert standings(grade(head, base, clock=itertools.count(step=60).__next__)) == {"a": Standing.BROKEN}
    assert head.asked == base.asked == [None, {"test_a.py"}]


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
