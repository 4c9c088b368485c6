import itertools
import random
from dataclasses import replace

import pytest

from heldout.hidden.results import CannotStart, Kind, Label, Outcome, Standing
from heldout.model.hidden import Doubt, FailingCategory, HiddenSummary
from heldout.model.score import Score
from support.grading import Side, graded, result, standings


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
        (".", "F..F" * 20, Standing.BROKEN),
        (".", "F..F.", Standing.UNSTEADY),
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
        ("..F" * 20, "F.F" * 20, Standing.UNSTEADY),
        ("?", "?", Standing.UNMEASURED),
        ("T", "T", Standing.UNMEASURED),
        ("F?", "F", Standing.UNMEASURED),
        ("?", "F", Standing.UNMEASURED),
        ("s", "T", Standing.UNMEASURED),
        ("F", "T", Standing.STILL_FAILING),
    ],
)
def test_standing_follows_from_the_runs_on_both_sides(base, head, standing):
    assert standings(graded(Side({"a": head}), Side({"a": base}))) == {"a": standing}


def test_nothing_is_repeated_unless_it_would_refuse_or_excuse():
    head, base = Side({"kept": ".", "fixed": ".", "failing": "F"}), Side({"kept": ".", "fixed": "F", "failing": "F"})
    graded(head, base)
    assert (head.asked, base.asked) == ([None], [None, {"test_a.py::failing"}])


def test_slow_failure_is_repeated_once():
    head, base = Side({"a": "F"}), Side({"a": "."})
    assert standings(graded(head, base, clock=itertools.count(step=60).__next__)) == {"a": Standing.BROKEN}
    assert head.asked == base.asked == [None, {"test_a.py::a"}]


def by_chance(chance, dice):
    return lambda repeat: [result("a", "F" if dice.random() < chance else ".")]


@pytest.mark.parametrize("chance", [0.02, 0.05, 0.2, 0.5, 0.8])
def test_case_as_flaky_on_the_base_as_on_the_head_refuses_under_one_change_in_a_hundred(chance):
    side = by_chance(chance, random.Random(1))
    assert sum(graded(side, side, repeats_passes=True).summary().broken for _ in range(600)) < 6


def test_fault_that_shows_half_the_time_passes_under_one_time_in_fifty():
    head = by_chance(0.5, random.Random(1))
    assert sum(graded(head, by_chance(0, random), repeats_passes=True).summary().broken for _ in range(600)) > 588


def test_passes_are_repeated_under_new_hash_seeds_as_often_as_each_files_time_allows():
    seconds, asked = {"quick.yml": 0.5, "slower.yml": 5, "slow.yml": 60}, []

    def head(repeat):
        asked.append(repeat)
        return [result("a", ".", id=f"{file}::a", case=f"{file}::a", seconds=time) for file, time in seconds.items()]

    graded(head, lambda repeat: head(None), repeats_passes=True)
    seeds = {file: [each.hash_seed for each in asked if each and file in each.files] for file in seconds}
    assert seeds == {"quick.yml": [1, 2, 3, 4, 5, 6, 7], "slower.yml": [1, 2, 3], "slow.yml": []}


def test_case_that_needs_the_first_hash_seed_on_the_base_still_refuses_wrong_code():
    def base(repeat):
        return [result("a", "F" if repeat and repeat.hash_seed else ".")]

    assert standings(graded(Side({"a": "F"}), base, repeats_passes=True)) == {"a": Standing.BROKEN}
    assert standings(graded(base, base, repeats_passes=True)) == {"a": Standing.UNSTEADY}


@pytest.mark.parametrize(
    ("marks", "label", "terms", "doubt"),
    [
        ("FF", Label(), {}, None),
        ("??", Label(), {}, Doubt.UNEXPLAINED),
        ("ss", Label(), {}, Doubt.NOT_REACHED),
        ("FF", Label(regression=True), {}, Doubt.REGRESSION_CASE),
        ("FF", Label(), {"shares_server": True}, Doubt.SHARED_SERVER),
        ((".", "F."), Label(), {"shares_server": True}, Doubt.SHARED_SERVER),
        ((".F", "F"), Label(), {"shares_server": True}, Doubt.SHARED_SERVER),
        ("TT", Label(issue=1, regression=True), {"shares_server": True}, None),
        ("ss", Label(issue=1), {}, None),
        ("TT", Label(issue=1), {"is_closed": lambda issue: True}, Doubt.UNEXPLAINED),
        ("TT", Label(), {"discriminating": {"test_a.py::a"}}, None),
        ("TT", Label(regression=True), {"unscored": {"test_a.py::a"}}, None),
    ],
)
def test_failure_on_both_sides_is_excused_only_for_a_known_reason(marks, label, terms, doubt):
    base, head = (Side({"a": script, "sound": "."}, {"a": label}) for script in marks)
    summary = graded(head, base, **terms).unless_none_passes().summary()
    assert (summary.doubts, summary.broken) == ({doubt: 1} if doubt else {}, 0)


@pytest.mark.parametrize(
    ("scripts", "unmeasured"),
    [
        ({"a": "F", "b": "w"}, 2),
        ({"a": "F", "tied": "F", "flaky": ".F"}, 1),
        ({"tied": "T", "hard": "F"}, 0),
        ({"tied": "s"}, 1),
        ({"a": "F", "b": "."}, 0),
    ],
)
def test_excuses_lapse_where_no_case_passes_anywhere(scripts, unmeasured):
    labels = {"tied": Label(issue=1)}
    head = Side({name: script[-1] for name, script in scripts.items()}, labels)
    grading = graded(head, Side(scripts, labels), discriminating={"test_a.py::hard"}).unless_none_passes()
    assert grading.summary().doubts == ({Doubt.NONE_PASSES: unmeasured} if unmeasured else {})


@pytest.mark.parametrize(("on_base", "standing"), [(".", Standing.BROKEN), ("F", Standing.STILL_FAILING)])
def test_parameter_that_the_head_adds_fares_as_its_siblings_do_on_the_base(on_base, standing):
    head = Side({"a[1]": "F", "a[new]": "F", "a[2]": on_base})
    assert standings(graded(head, Side({"a[1]": "F", "a[2]": on_base})))["a[new]"] is standing


def test_parameter_that_the_head_adds_owes_nothing_to_a_failure_that_it_has_fixed():
    assert standings(graded(Side({"a[1]": ".", "a[new]": "F"}), Side({"a[1]": "F"})))["a[new]"] is Standing.BROKEN


def test_test_that_only_the_head_collects_refuses_if_it_fails():
    assert standings(graded(Side({"a": ".", "new": "F"}), Side({"a": "."})))["new"] is Standing.BROKEN


def test_case_tied_to_a_claimed_issue_must_pass():
    labels = {"claimed": Label(issue=1), "other": Label(issue=2), "done": Label(issue=1)}
    base, head = Side(dict.fromkeys(labels, "F"), labels), Side({"claimed": "F", "other": "F", "done": "."})
    grading = graded(head, base, closes={1})
    assert standings(grading) == {"claimed": Standing.UNFIXED, "other": Standing.STILL_FAILING, "done": Standing.FIXED}
    assert (grading.summary().unfixed, grading.summary().still_failing) == (1, 2)


@pytest.mark.parametrize("base", [cannot_start, Side({"a": "!", "b": "F"})], ids=["not installed", "not importable"])
def test_every_failure_is_a_regression_when_the_base_cannot_run(base):
    summary = graded(Side({"a": "F", "b": "."}), base).summary()
    assert (summary.broken, summary.head, summary.base) == (1, Score(1, 2), None)


def test_base_with_one_broken_module_has_still_run():
    assert graded(Side({"a": "!", "b": "."}), Side({"a": "!", "b": "."})).summary().broken == 0


def test_head_can_neither_drop_a_case_nor_pad_the_score():
    base = Side({"few[1]": ".", "few[2]": ".", "gone": ".", "many[1]": "F"})
    head = Side({"few[1]": ".", "many[1]": "F", "many[2]": ".", "many[3]": "."})
    assert standings(graded(head, base)) == {
        "few[1]": Standing.KEPT,
        "few[2]": Standing.BROKEN,
        "gone": Standing.BROKEN,
        "many[1]": Standing.STILL_FAILING,
    }


def test_parameter_whose_id_changed_is_the_same_case():
    grading = graded(Side({"a[1]": ".", "a[red]": "."}), Side({"a[1]": ".", "a[Colour.RED]": "."}))
    assert set(standings(grading).values()) == {Standing.KEPT}


def test_file_that_is_collected_on_one_side_only_is_counted_by_that_side():
    collected = Side({"a[1]": ".", "a[2]": "."})

    def not_collected(only):
        stand_in = replace(result("a", "F"), outcome=Outcome.MISSING, collected=False)
        return [stand_in, replace(stand_in, id="test_a.py::never_collected", case="test_a.py::never_collected")]

    assert standings(graded(not_collected, collected)) == {"a[1]": Standing.BROKEN, "a[2]": Standing.BROKEN}
    assert standings(graded(collected, not_collected)) == {"a[1]": Standing.FIXED, "a[2]": Standing.FIXED}
    assert graded(not_collected, not_collected).summary().head == Score(0, 2)


def test_summary_leaves_out_unsteady_and_frontier_cases_and_puts_refusals_first():
    old, new = Label("old", "Known."), Label("new", "Read the docs.")
    labels = {"old1": old, "old2": old, "broken": new, "unsteady": Label("noise"), "hard": Label("frontier")}
    base = Side({"kept": ".", "old1": "F", "old2": "F", "broken": ".", "unsteady": ".F", "hard": "."}, labels)
    head = Side({"kept": ".", **dict.fromkeys(labels, "F")})
    summary = graded(head, base, unscored={"test_a.py::hard"}).summary()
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
    assert graded(head, base, unscored={"test_a.py::oracle hard"}).summary() == HiddenSummary(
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
    assert graded(Side({"a": "."}), Side({"a": "."})).summary().oracle is None


@pytest.mark.parametrize(
    ("base", "problem"),
    [
        (cannot_start, "The base could not be installed."),
        (Side({"a": "!"}), "The base's code fails while it is being imported."),
        (Side({"a": "F"}), None),
    ],
)
def test_summary_says_why_the_base_did_not_run(base, problem):
    assert graded(Side({"a": "."}), base).summary().base_problem == problem


@pytest.mark.parametrize(
    ("base", "head", "runs"),
    [(".", "F", (5, 5)), (".", "F.", (1, 9)), (".", "F.F", (7, 9)), (".F", "F", (4, 7)), ("..F", "F.F", (4, 6))],
)
def test_repeats_stop_at_their_limit_or_as_soon_as_they_settle_the_case(base, head, runs):
    base, head = Side({"a": base}), Side({"a": head})
    graded(head, base)
    assert (len(base.asked), len(head.asked)) == runs


@pytest.mark.parametrize("base", [cannot_start, Side({"a": "F"}, {"a": Label(issue=1)})], ids=["no base", "claimed"])
def test_one_unlucky_failure_refuses_nothing_whatever_made_it_count(base):
    summary = graded(Side({"a": "F."}, {"a": Label(issue=1)}), base, closes={1}).summary()
    assert (summary.head, summary.broken, summary.unfixed) == (Score(1, 1), 0, 0)


def test_frontier_case_is_never_repeated():
    head, base = Side({"a": "F", "hard": "F"}), Side({"a": ".", "hard": "."})

    def as_data(side):
        return lambda only: [replace(found, kind=Kind.DATA) for found in side(only)]

    graded(as_data(head), as_data(base), unscored={"test_a.py::hard"}, repeats=1)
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
    grading = graded(head, base)
    assert grading.failures[0].standing is Standing.BROKEN
    failing = grading.summary().failing
    assert [found.category for found in failing] == ["mixed", "y", None, "b", "z"]
    assert failing[0].hints == ("B: new.", "A: known.")


def test_test_that_only_the_head_collects_counts_as_fixed():
    grading = graded(Side({"a": ".", "new": "."}), Side({"a": "."}))
    assert standings(grading) == {"a": Standing.KEPT, "new": Standing.FIXED}


def test_file_that_neither_the_head_collects_nor_the_base_runs_fails_whole():
    def not_collected(only):
        return [replace(result("a", "F"), collected=False)]

    assert standings(graded(not_collected, cannot_start)) == {"a": Standing.BROKEN}


def test_dropped_case_is_missing_and_an_uncollected_one_keeps_its_cause():
    def crashes(only):
        return [replace(result("a", "F"), outcome=Outcome.CRASHED, collected=False)]

    failures = graded(crashes, Side({"a[1]": ".", "gone": "."})).failures
    assert [failure.result.outcome for failure in failures] == [Outcome.CRASHED, Outcome.MISSING]


def test_claimed_case_that_neither_side_collects_still_refuses():
    def passes_it_over(only):
        return [result("a", "."), result("tied", "F", label=Label(issue=1), collected=False)]

    assert standings(graded(passes_it_over, passes_it_over, closes={1}))["tied"] is Standing.UNFIXED


def test_repeats_get_five_seconds_each():
    head = Side({"a": "F"})
    graded(head, Side({"a": "."}), clock=itertools.count(step=7).__next__)
    assert len(head.asked) == 1 + 3  # the third repeat ends after 21 s, and four may take 20


def test_grading_shows_no_case_in_a_traceback_or_a_log():
    assert "secret" not in repr(graded(Side({"secret": "F"}), Side({"secret": "."})))
