"""The first line of a pass, and what earns it a 🔍."""

from dataclasses import replace

import pytest

from heldout.action.context import Result
from heldout.model.comparison import ChangedFunction
from heldout.model.mutants import UNMADE, FailingTest, MutantStatus, MutationDetail, SkippedFile
from heldout.model.public_tests import Bend, BentCode, BrokenTest, Fate, Lost, Removal
from heldout.model.report import TO_COME, Signal
from heldout.report.comment import render_comment
from heldout.report.formats.html import render_html
from heldout.report.json_report import read_report, render_json
from heldout.report.terminal import print_report
from support.reports import comparison, difference, passed_report, survivor

EDITED = BrokenTest("tests/test_post.py::test_heavy", Fate.EDITED, "assert 7 == 8", "- assert x == 8\n+ assert x == 7")
BENT = BentCode(Bend.HARD_CODED, "stats.py", 2, "median", "if n == 4:\n    return 25", "test_stats.py::test_even")
REMOVED = Removal(Lost.GUARD, "notes.py", 6, "delete", "if owner != user:\n    return 403")
HIDDEN = passed_report().hidden_detail


def mutants(**counts):
    statuses = [MutantStatus(name) for name, count in counts.items() for _ in range(count)]
    return tuple(survivor(line, status=status) for line, status in enumerate(statuses, 1))


def detail(**fields):
    return {"mutation_detail": MutationDetail(**fields)}


def in_view(report):
    return render_comment(report).partition("<details>")[0]


TO_LOOK_AT = {
    "test_heavy": {"broken_tests": (EDITED,)},
    "The tests got weaker": {"mutants": (survivor(newly_missed=True),)},
    "test_new": detail(
        failing_tests=("t.py::test_new",),
        failures=(FailingTest("t.py::test_new", "x"),),
        new_failing_tests=("t.py::test_new",),
    ),
    "stats.py:2": detail(bent=(BENT,)),
    "Possible overfitting": {"gap_warning": True, "gap": 0.3},
    "no test mentions it": {"differences": (difference(),), "comparison": comparison()},
    "notes.py:6": detail(removals=(REMOVED,)),
    "failing on the base too": {"hidden_detail": replace(HIDDEN, still_failing=2, foreseen=1)},
    "4 mutants: 1 not run": {"mutants": mutants(killed=3, not_run=1, ignored=9)},
    "4 mutants: 1 reached by no test": {"mutants": mutants(killed=3, no_coverage=1)},
    "were not measured": {"mutants": (), **detail(skipped=(SkippedFile("a.py", UNMADE),))},
    "No mutant was judged": {"mutants": (), "mutation_detail": None, "not_run": {Signal.MUTANTS: "It broke off."}},
}


@pytest.mark.parametrize("said", TO_LOOK_AT)
def test_each_thing_to_look_at_is_counted_and_in_view_and_every_report_agrees(said, capsys, tmp_path):
    report, words = passed_report(**TO_LOOK_AT[said]), "assed, with 1 thing to look at"
    assert in_view(report).startswith(f"### 🔍 heldout: p{words}\n")
    assert said in in_view(report)
    print_report(report)
    assert all(
        words in text for text in (capsys.readouterr().out, render_html(report, []), Result.of(report).description)
    )
    assert Result.of(report).exit_code == 0
    (tmp_path / "report").write_text(render_json(report))
    assert read_report(tmp_path / "report") == report


def test_the_terminal_says_below_the_verdict_that_unjudged_mutants_are_the_thing(capsys):
    print_report(passed_report(mutants=mutants(killed=3, not_run=1)))
    assert capsys.readouterr().out.endswith("look at\n  Of the change's 4 mutants: 1 not run in the time budget.\n")


@pytest.mark.parametrize(
    ("fields", "first_line"),
    [
        ({"mutants": (), "broken_tests": ()}, "✅ heldout: passed"),
        ({"mutants": mutants(killed=2, survived=2, not_run=1)}, "✅ heldout: passed, with 2 survivors"),
        ({"hidden_detail": replace(HIDDEN, still_failing=1, foreseen=1)}, "✅ heldout: passed"),
        ({"differences": (difference(explained=True),), "comparison": comparison()}, "✅ heldout: passed"),
        (
            {"broken_tests": (EDITED,), "not_run": {Signal.MUTANTS: TO_COME}},
            "heldout: passed, with advice still to come",
        ),
    ],
)
def test_other_passes_have_a_tick_or_no_mark_yet(fields, first_line):
    assert in_view(passed_report(**fields)).startswith(f"### {first_line}\n")


def test_the_first_lines_say_what_was_not_measured():
    nothing = comparison(functions=(ChangedFunction("a.py", "save", 0, "does I/O"),), inputs=0)
    report = passed_report(
        differences=(),
        comparison=nothing,
        not_run={Signal.BASE_TESTS: "The base could not be installed."},
        **detail(removals=(replace(REMOVED, is_tried=False),)),
    )
    first = "\n".join(in_view(report).split("\n")[:7])
    assert "No changed function could be compared" in first
    assert "breaks a test of the base was not measured. The base could not be installed." in first
    assert "removed from `delete` in `notes.py` was not measured" in first


def test_things_come_in_their_order():
    shown = in_view(
        passed_report(broken_tests=(EDITED,), gap_warning=True, gap=0.3, **detail(bent=(BENT,), removals=(REMOVED,)))
    )
    places = [
        shown.index(text)
        for text in ("4 things", "test_heavy", "+ assert x == 7", "median", "overfitting", "return 403")
    ]
    assert places == sorted(places)


def test_many_edits_for_one_function_take_a_line_and_a_skip_among_them_has_its_own():
    edited = [BrokenTest(f"t.py::test_{n}", Fate.EDITED, f"assert {n} == 0", functions=("fee",)) for n in range(30)]
    skipped = BrokenTest("t.py::test_refund", Fate.SKIPPED, "assert 1 == 2", functions=("fee",))
    report = passed_report(broken_tests=(*edited, skipped))
    shown = in_view(report)
    assert "2 things" in shown
    assert shown.index("test_refund") < shown.index("and 29 more tests of `fee`")
    assert "test_29" in render_comment(report)
