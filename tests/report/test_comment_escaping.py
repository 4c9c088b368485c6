from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.model.comparison import ChangedFunction
from heldout.model.guard import Approval, GuardResult, Review, RuleChange
from heldout.model.hidden import FailingCategory, HiddenSummary
from heldout.model.mutants import MutationDetail, SkippedFile
from heldout.model.public_tests import Bend, BentCode, BrokenTest, Fate, Lost, Removal
from heldout.model.reasons import Reason, ReasonCode
from heldout.model.report import Signal
from heldout.model.score import Score
from heldout.model.text import printable
from heldout.report import markdown
from heldout.report.comment import CommentContext, render_comment, render_line_comment
from support.rendering import Page
from support.reports import comparison, difference, refused_report, survivor, weak_area

PIECES = [
    *"`*_~|\\[]()<>&!#$:-+= \n\r\t\x1b\u202e\udcffaé1.",
    *("``", "```", "    ", "\n\n", "@octocat", "#12", "GH-3", ":tada:", "www.example.com", "https://example.com"),
    *("a@example.com", "<img src=x>", "</details>", "<!--", "-->", "&#64;", "[a](b)", "::error::", "##[error]", "---"),
]
hostile = st.lists(st.sampled_from(PIECES), min_size=1, max_size=7).map("".join)
seeded = settings(derandomize=True, database=None, deadline=None)


def comment_full_of(text):
    failing = (FailingCategory(text, 1, (text,)),)
    shown = f"a{printable(text)}"  # source that would have to be altered is left out
    sources = dict.fromkeys(("call", "test_of_base", "test_of_head"), shown)
    differing = difference(path=text, function=text, base=text, head=text, **sources)
    functions = (ChangedFunction(text, text, 1), *(ChangedFunction(text, text, 0, text),) * 2)
    report = refused_report(
        differences=(differing, replace(differing, explained=True, asked_by=text)),
        comparison=comparison(functions=functions),
        broken_tests=(
            BrokenTest(text, Fate.DISARMED, f"assert {text}", f"- {text}", (text,)),
            *(BrokenTest(f"{n}{text}", Fate.EDITED, f"KeyError: {text}", functions=(text,)) for n in range(2)),
        ),
        reasons=(Reason(ReasonCode.HIDDEN_REGRESSION, f"{text.replace(chr(10), chr(32))}.\n{text}."),),
        mutants=(
            survivor(
                path=text,
                function=text,
                operator="number",
                original=text,
                before=f"a{text}",
                after=f"b{text}",
                newly_missed=True,
            ),
        ),
        weak_areas=(weak_area(path=text, function=text),),
        mutation_detail=MutationDetail(
            (SkippedFile(text, text),),
            (text,),
            (text,),
            bent=tuple(BentCode(kind, text, 1, text, text, text) for kind in Bend),
            removals=tuple(Removal(Lost.GUARD, text, 1, text, text, is_tried) for is_tried in (True, False)),
        ),
        hidden_detail=HiddenSummary(Score(7, 10), None, 0, 7, 3, 0, failing=failing),
        guard=GuardResult(RuleChange.UNTOUCHED, text, workflows_edited=(text,)),
        public=None,
        not_run={Signal.PUBLIC: text, Signal.COMPARE: text},
        folder="project",
    )
    review = Review(text, (Approval(text, report.commits.head, "write"),))
    comment = render_comment(report, CommentContext("https://github.example/o/r", review=review))
    return comment + "\n" + render_line_comment(report.mutants[0])


def structure(page):
    return [tag for tag in page.tags if tag != "code"]


@settings(seeded, max_examples=150)
@given(hostile.filter(lambda text: text.strip(" \t\n")))
def test_no_text_in_a_report_adds_a_tag_a_link_a_mention_or_a_workflow_command(text):
    comment = comment_full_of(text)
    page = Page(comment)
    assert structure(page) == structure(Page(comment_full_of("plain")))
    assert {link.partition("/blob/")[0] for link in page.links} == {"https://github.example/o/r"}
    assert page.live_words == []
    assert printable(comment) == comment


@settings(seeded, max_examples=600)
@given(hostile)
def test_escaped_text_reads_as_it_was_written(text):
    def letters(value):
        return "".join(value.replace("`", "").split())

    page = Page(markdown.text(text))
    assert set(page.tags) <= {"p", "code"}
    assert page.live_words == []
    assert letters(page.text) == letters(printable(text))


@pytest.mark.parametrize("hint", ['See "Rounding" in docs/money.md.', "Use to_cents, not round (it's 2.5 - 1)."])
def test_ordinary_prose_is_left_alone(hint):
    assert markdown.text(hint) == hint


def test_a_link_reaches_a_file_with_an_odd_name():
    report = refused_report(mutants=(survivor(path="a b/é#(1).py"),), weak_areas=(), folder="sub")
    [link] = Page(render_comment(report, CommentContext("https://github.example/o/r"))).links
    assert link == f"https://github.example/o/r/blob/{'a' * 40}/sub/a%20b/%C3%A9%23%281%29.py#L12"
