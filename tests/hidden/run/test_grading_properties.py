"""Grading and the verdict, over generated runs of both sides."""

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from heldout.check.findings import Findings
from heldout.config.gate import GateConfig
from heldout.hidden.results import Label
from heldout.model.reasons import Verdict
from support.grading import MARKS, Side, graded

# Only a first run hurries a case that is in question.
scripts = st.builds(
    str.__add__, st.sampled_from(list(MARKS)), st.text(sorted(set(MARKS) - {"h"}), min_size=1, max_size=30)
)
labels = st.builds(Label, issue=st.sampled_from([None, 1, 2]))
others = st.lists(st.tuples(scripts, scripts, labels), max_size=4)


def verdict(cases, closes=(), seconds_a_run=0):
    names = [f"case{number}" for number in range(len(cases))]
    base, head, marks = ({name: case[part] for name, case in zip(names, cases, strict=True)} for part in range(3))
    base, head = Side(base, marks), Side(head, marks)
    grading = graded(head, base, closes, clock=lambda: seconds_a_run * (len(base.asked) + len(head.asked)))
    return Findings(hidden=grading.summary()).report(None, "", GateConfig()).verdict


def property_of(*strategies):
    def decorate(test):
        return seed(1)(settings(max_examples=400, database=None, deadline=None)(given(*strategies)(test)))

    return decorate


failing = st.text("FT!sw", min_size=1, max_size=8)
claims = st.sampled_from([(), (1,)])
paces = st.sampled_from([0, 3, 100])


@property_of(failing, labels, others, claims, paces)
def test_steady_pass_on_the_base_and_steady_failure_on_the_merge_is_refused(head, label, rest, closes, pace):
    assert verdict([*rest, (".", head, label)], closes, pace) is Verdict.REFUSED


@property_of(st.integers(0, 10), st.sampled_from("FTh!s"), failing, labels, others, paces)
def test_one_failure_on_the_base_excuses_nothing(passes_before, hiccup, head, label, rest, pace):
    base = "." * passes_before + hiccup + "."
    assert verdict([(base, head, label), *rest], (), pace) is not Verdict.PASSED


@property_of(st.text("!s?T", min_size=1), st.text("!s?TF", min_size=1), others, claims)
def test_case_that_the_base_fails_for_no_known_reason_is_never_a_pass(base, head, rest, closes):
    assert verdict([(base, head, Label()), *rest], closes) is not Verdict.PASSED


@property_of(st.lists(st.tuples(scripts, labels), min_size=1, max_size=5))
def test_unchanged_project_is_never_refused(cases):
    assert verdict([(script, script, label) for script, label in cases]) is not Verdict.REFUSED
