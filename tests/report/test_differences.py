"""The comparison with the base, in each form of the report."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from heldout.model.comparison import ChangedFunction, Comparison, NewTests, Shift
from heldout.model.mutants import MutationDetail
from heldout.model.public_tests import BrokenTest, Fate
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.report import COMPARISON_OFF, Report, Signal
from heldout.mutation.shards import join
from heldout.report.comment import MAX_BYTES, CommentContext, render_comment
from heldout.report.formats.html import render_html
from heldout.report.json_report import read_report, render_json
from heldout.report.terminal import print_report
from support.reports import comparison, difference, passed_report, refused_report

EXPLAINED = difference(
    call="from shop.refund import refund\nrefund(5, 'EUR')",
    base="4",
    head="5",
    kind=Shift.VALUE,
    explained=True,
    asked_by="tests/test_refund.py::test_rounding",
)


def compared(*differences, **changes):
    return passed_report(differences=differences, comparison=comparison(**changes))


def in_view(comment):
    """What shows before a click, which includes the title of each fold."""
    return re.sub(r"</summary>.*?</details>", "", comment, flags=re.DOTALL)


@pytest.fixture
def forms(capsys):
    """A report as the comment, the terminal and the page give it."""

    def render(report):
        print_report(report)
        return render_comment(report), capsys.readouterr().out, render_html(report, [])

    return render


def test_a_pass_with_differences_reads_as_recorded():
    comment = render_comment(compared(difference(), EXPLAINED), CommentContext("https://github.example/o/r"))
    assert comment == (Path(__file__).parent / "fixtures/differences.md").read_text()


def test_only_the_question_stands_above_the_fold():
    shown = in_view(render_comment(compared(difference(), EXPLAINED)))
    for said in ("no test asks for it", "refund(500, 'JPY')", "before: 500", "raises KeyError"):
        assert said in shown
    for folded in ("def test_refund", "EUR", "test_rounding", "Ledger.save"):
        assert folded not in shown


def test_every_form_gives_the_differences_and_what_they_rest_on(forms):
    for text in forms(compared(difference(), EXPLAINED, whole_suite=False)):
        for said in (
            "no test asks for it",
            "from shop.refund import refund\n",
            "after:  raises KeyError",
            "tests/test_refund.py::test_rounding",
            "412 inputs to 1 of 3 changed functions",
            "No input reached changed lines 14, 15.",
            "does I/O.",
            "Time ran out",
        ):
            assert said in text


def test_at_most_three_questions_are_put():
    comment = render_comment(compared(*[difference()] * 4, more=2))
    assert (comment.count("```diff"), "Not shown: 3 more differences" in comment) == (3, True)


def test_finding_no_difference_never_reads_as_there_being_none(forms):
    for text in forms(compared()):
        assert "No difference found on 412 inputs to 1 of 3 changed functions. Other inputs may still differ." in text


@pytest.mark.parametrize("functions", [comparison().functions[1:], ()])
def test_comparing_nothing_never_reads_as_finding_nothing(forms, functions):
    for text in forms(compared(functions=functions, inputs=0)):
        assert ("Nothing was compared" in text, "No difference" in text) == (True, False)


def test_a_change_with_no_code_hears_nothing_of_the_comparison(forms):
    assert forms(passed_report(differences=(), comparison=Comparison())) == forms(passed_report())


@pytest.mark.parametrize(
    ("tests", "said"),
    [
        (NewTests(3, 1), "1 of 3 new or edited tests fails on the base.\n"),
        (NewTests(3, 0), "0 of 3 new or edited tests fail on the base. They would pass without this change too, so"),
        (NewTests(1, 0), "It would pass without this change too, so it proves nothing about a fix."),
        (NewTests(5, 2, 1), "2 of 4 new or edited tests fail on the base. Another 1 could not be tried."),
        (NewTests(2, 0, 2), "** 2 new or edited tests could not be tried on the base.\n"),
    ],
)
def test_new_tests_are_counted_as_far_as_they_ran_on_the_base(tests, said):
    assert said in render_comment(compared(new_tests=tests))


@pytest.mark.parametrize(("why", "shown"), [("No sandbox.", True), (COMPARISON_OFF, False)])
def test_a_comparison_that_did_not_run_says_why_unless_it_is_off(why, shown):
    comment = render_comment(passed_report(not_run={Signal.COMPARE: why}))
    assert (f"not compared with the base. {why}" in in_view(comment), "ompar" in comment) == (shown, shown)


def test_a_comparison_alone_claims_no_pass(forms):
    for text in forms(Report(verdict=Verdict.PASSED, differences=(), comparison=Comparison())):
        said = re.sub(r"<style>.*</style>", "", text, flags=re.DOTALL)
        assert "Nothing was compared" in said
        assert not re.search("passed|Verdict|blocks|Mutants|Hidden cases", said)


def test_a_long_line_of_a_call_is_not_cut(forms):
    call = f"refund({'1' * 600})"
    assert all(call in text for text in forms(compared(difference(call=call))))


@pytest.mark.parametrize("source", ["start()\n" + "go_on()\n" * 900, "start('\x1b[2J')", "start()\n::error::x"])
def test_source_that_cannot_be_shown_whole_is_not_shown(forms, source):
    for text in forms(compared(difference(call=source, test_of_base=source))):
        assert ("start(" in text, "cannot be shown whole" in text) == (False, True)


@pytest.mark.parametrize(("before", "after"), [("'a  b'", "'a b'"), (f"{'0, ' * 200}1", f"{'0, ' * 200}2")])
def test_the_results_show_where_they_differ(forms, before, after):
    for text in forms(compared(difference(base=before, head=after))):
        text = text.replace("&#39;", "'")
        assert before[-20:] in text and after[-20:] in text


def test_that_no_test_mentions_it_is_said_only_where_true():
    report = compared(difference())
    broken = replace(report, broken_tests=(BrokenTest("test_a.py::test_a", Fate.FAILING, "assert 0"),))
    assert ["no test mentions" in render_comment(each) for each in (report, broken)] == [True, False]


def test_a_line_is_linked_also_where_the_base_has_moved_on():
    report = compared(difference())
    behind = replace(report, commits=replace(report.commits, base="c" * 40))
    assert "#L12" in render_comment(behind, CommentContext("https://github.example/o/r"))


def test_hostile_text_stays_text_in_the_terminal_and_on_the_page(forms):
    text = "<img src=x>\x1b[2J\n::error::x ##[error]"
    hostile = difference(path=text, function=text, call="<img src=x>", base=text, head=text, test_of_base="<img>")
    functions = (ChangedFunction(text, text, 1), ChangedFunction(text, text, 0, text))
    _, terminal, page = forms(compared(hostile, replace(hostile, explained=True, asked_by=text), functions=functions))
    assert not re.search(r"^\s*::|##\[|\x1b", terminal, re.MULTILINE)
    assert "<img" not in page


@pytest.mark.parametrize(("letter", "length"), [("😀", 370), ("`", 1500), ("x", 100_000)])
def test_the_largest_comparison_fits_and_still_asks(letter, length):
    text = letter * length
    large = difference(**dict.fromkeys(("path", "function", "call", "base", "test_of_base", "test_of_head"), text))
    functions = tuple(ChangedFunction(text, text, n % 2, f"{n}{text}", tuple(range(500))) for n in range(200))
    differences = (large,) * 9 + (replace(large, explained=True, asked_by=text),) * 9
    comment = render_comment(refused_report(differences=differences, comparison=comparison(functions=functions)))
    assert len(comment.encode()) <= MAX_BYTES
    assert "Is it intended?" in comment


def test_json_has_null_where_the_comparison_did_not_run_and_reads_back(tmp_path):
    assert json.loads(render_json(passed_report()))["differences"] is None
    report, file = compared(difference(), EXPLAINED), tmp_path / "report.json"
    file.write_text(render_json(report))
    assert {"path", "function", "call", "base", "head", "explained"} < set(
        json.loads(file.read_text())["differences"][0]
    )
    assert read_report(file) == report


def test_a_report_from_before_the_comparison_still_opens():
    report = read_report(Path(__file__).parents[1] / "fixtures/report_1.json")
    assert (report.verdict, report.differences, report.comparison) == (Verdict.REFUSED, None, None)


@pytest.mark.parametrize("first", [compared(difference()), passed_report(not_run={Signal.COMPARE: "No sandbox."})])
def test_joined_shards_have_the_first_ones_comparison(first):
    second = passed_report(
        mutation_detail=MutationDetail(shard=(2, 2)),
        reasons=(Reason(ReasonCode.NOT_MEASURED, "So that the rest of the report is this one's."),),
        not_run={Signal.COMPARE: "Only the first shard compares."},
    )
    joined = join([("2", second), ("1", replace(first, mutation_detail=MutationDetail(shard=(1, 2))))])
    assert (joined.differences, joined.comparison, joined.not_run) == (
        first.differences,
        first.comparison,
        first.not_run,
    )
