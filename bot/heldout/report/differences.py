"""What the comment, the terminal and the page say of the comparison with the base.

These are plain sentences, with code between backticks. They quote the project, so escape them like any other text.
"""

import os.path
from collections.abc import Sequence
from dataclasses import dataclass

from heldout.model.comparison import MOST_SHOWN, ChangedFunction, Comparison, Difference, NewTests, Shift
from heldout.model.report import Report
from heldout.model.text import plural, printable, shorten
from heldout.report.caveats import quoted

_AT_A_BOUNDARY = {
    Shift.RAISES: "it is now turned down, or fails",
    Shift.VALUE: "its answer or its effect has changed",
    Shift.OTHER_ERROR: "it is turned down in another way",
}
_SHIFTS = {
    Shift.GRANTS: "access that was refused is now granted",
    Shift.RAISES: "a result became an exception",
    Shift.HANGS: "a quick call no longer returns",
    Shift.VALUE: "the result changed",
    Shift.OTHER_ERROR: "it raises another exception",
    Shift.ACCEPTS: "input that was rejected is now accepted",
}
_CALL_BYTES, _TEST_BYTES = 1500, 2500
_LONGEST_RESULT, _LEAD = 140, 40
_LONGEST_NAME, _LONGEST_LINE = 80, 120
_MOST_FUNCTIONS, _MOST_REASONS, _MOST_NAMED, _MOST_LINES = 15, 8, 4, 8


@dataclass(frozen=True)
class ShownDifference:
    """A difference, cut to size. A part of a call or a test proves nothing, so each is whole or None."""

    path: str
    function: str
    line: int
    what: str
    call: str | None
    before: str
    after: str
    asked_by: str | None
    seen_in: str | None  # a test; the call is then no Python
    tests: tuple[tuple[str, str | None], ...]  # the answer that each pins, "old" or "new", and its source

    @property
    def in_one_line(self) -> str | None:
        """One that was seen in a test, if it is short enough."""
        line = f"{self.call}: was {self.before}, now {self.after}"
        return line if self.seen_in and self.call and len(line) <= _LONGEST_LINE else None


@dataclass(frozen=True)
class ShownComparison:
    summary: str
    unasked: (
        str  # what is true of the tests, for a difference that none explains: no test "mentions" it, or "asks for" it
    )
    grants: list[ShownDifference]  # access that no test explains
    questions: list[ShownDifference]  # other differences that none does
    more: int  # of those, found and not shown
    explained: list[ShownDifference]
    new_tests: str  # empty if there are none
    coverage: list[str]  # what was compared, and what was not


def shown_comparison(report: Report) -> ShownComparison | None:
    """None if the comparison did not run, or if the change gave it nothing to do and nobody asked for it by name."""
    comparison, differences = report.comparison, report.differences
    if comparison is None or differences is None:
        return None
    new_tests = _new_tests(comparison.new_tests)
    if not (differences or comparison.functions or comparison.inputs or new_tests or report.only_compares):
        return None
    questions = [each for each in differences if not each.explained]
    explained = [each for each in differences if each.explained]
    unasked = "asks for" if _may_be_mentioned(report, comparison, questions, explained) else "mentions"
    return ShownComparison(
        summary=_summary(comparison, len(questions) + comparison.more, len(explained), unasked),
        unasked=unasked,
        grants=[_shown(each) for each in questions[:MOST_SHOWN] if each.kind is Shift.GRANTS],
        questions=[_shown(each) for each in questions[:MOST_SHOWN] if each.kind is not Shift.GRANTS],
        more=comparison.more + len(questions[MOST_SHOWN:]),
        explained=[_shown(each) for each in explained[:MOST_SHOWN]],
        new_tests=new_tests,
        coverage=_coverage(comparison),
    )


def _may_be_mentioned(
    report: Report, comparison: Comparison, questions: list[Difference], explained: list[Difference]
) -> bool:
    """By a test that wants the old answer, one that asks for something like it, or one that was not tried."""
    asked = {(each.path, each.function) for each in explained}
    is_near = any((each.path, each.function) in asked for each in questions)
    return is_near or bool(report.broken_tests or (comparison.new_tests and comparison.new_tests.not_run))


def _summary(comparison: Comparison, questions: int, explained: int, unasked: str) -> str:
    """One line, with nothing of the project's in it."""
    functions, compared = comparison.functions, sum(each.inputs > 0 for each in comparison.functions)
    changed, tried = plural(len(functions), "changed function"), plural(comparison.inputs, "input")
    if functions:
        tried += f" to {compared:,} of {changed}"
    if questions or explained:
        counts = ((questions, f"no test {unasked}"), (explained, "a test asks for"))
        found = " and ".join(f"{plural(count, 'difference')} that {words}" for count, words in counts if count)
        return f"{found}, found on {tried}."
    if functions and not compared:
        return f"Nothing was compared: 0 of {changed}."
    if not comparison.inputs:
        return "Nothing was compared: the change edits no function of the product."
    return f"No difference found on {tried}. Other inputs may still differ."


def _new_tests(tests: NewTests | None) -> str:
    if not (tests and tests.total):
        return ""
    ran, failing = tests.total - tests.not_run, tests.fail_on_base
    if not ran:
        return f"{plural(tests.total, 'new or edited test')} could not be tried on the base."
    said = (
        f"{failing:,} of {plural(ran, 'new or edited test')} {'fails' if 1 in (failing, ran) else 'fail'} on the base."
    )
    if not (failing or tests.not_run):
        they, prove = ("It", "it proves") if ran == 1 else ("They", "they prove")
        said += f" {they} would pass without this change too, so {prove} nothing about a fix."
        said += " For a refactor, that is as it should be."
    return f"{said} Another {tests.not_run:,} could not be tried." if tests.not_run else said


def _coverage(comparison: Comparison) -> list[str]:
    compared = sorted((each for each in comparison.functions if each.inputs), key=lambda each: not each.unreached)
    lines = [_compared(each) for each in compared[:_MOST_FUNCTIONS]]
    if rest := compared[_MOST_FUNCTIONS:]:
        lines.append(f"The JSON report lists {plural(len(rest), 'more compared function')}.")
    by_reason: dict[str, list[ChangedFunction]] = {}
    for each in comparison.functions:
        if not each.inputs:
            by_reason.setdefault(each.reason or "was run by no input", []).append(each)
    groups = sorted(by_reason.items(), key=lambda group: -len(group[1]))
    lines += [f"Not compared: {_names(group)} {reason.rstrip('.')}." for reason, group in groups[:_MOST_REASONS]]
    if others := sum(len(group) for _, group in groups[_MOST_REASONS:]):
        lines.append(f"Not compared, for reasons that the JSON report gives: {plural(others, 'more function')}.")
    if not comparison.whole_suite:
        lines.append(
            "Time ran out before every test that may reach the change had run. A larger `compare.budget` allows more."
        )
    return lines


def _compared(function: ChangedFunction) -> str:
    said = f"{_name(function.function)} in {_name(function.path)} was compared on {plural(function.inputs, 'input')}."
    if not (unreached := function.unreached):
        return said
    numbers = ", ".join(map(str, unreached[:_MOST_LINES]))
    rest = f" and {len(unreached) - _MOST_LINES:,} more" if unreached[_MOST_LINES:] else ""
    return f"{said} No input reached changed {'lines' if unreached[1:] else 'line'} {numbers}{rest}."


def _name(name: str) -> str:
    return quoted(shorten(name, _LONGEST_NAME))


def _names(functions: Sequence[ChangedFunction]) -> str:
    """The subject of a sentence whose verb is in the singular."""
    if len(functions) == 1:
        return f"{_name(functions[0].function)} in {_name(functions[0].path)}"
    names = [_name(each.function) for each in functions[:_MOST_NAMED]]
    if rest := functions[_MOST_NAMED:]:
        names.append(f"{len(rest):,} more")
    return f"each of {', '.join(names[:-1])} and {names[-1]}"


def _shown(difference: Difference) -> ShownDifference:
    before, after = _results(difference)
    tests = (("old", difference.test_of_base), ("new", difference.test_of_head))
    return ShownDifference(
        path=difference.path,
        function=difference.function,
        line=difference.line,
        what=(_SHIFTS | _AT_A_BOUNDARY if difference.test else _SHIFTS)[difference.kind],
        call=_whole(difference.call, _CALL_BYTES),
        before=before,
        after=after,
        asked_by=difference.asked_by,
        seen_in=difference.test,
        tests=tuple((answer, _whole(source, _TEST_BYTES)) for answer, source in tests if source),
    )


def _whole(source: str, most_bytes: int) -> str | None:
    """The source, unless it is too large or would have to be altered to be shown safely."""
    return source.rstrip("\n") if printable(source) == source and len(source.encode()) <= most_bytes else None


def _results(difference: Difference) -> tuple[str, str]:
    """Both results, each on one line. Long ones start shortly before the place where they part."""
    before, after = (printable(result).replace("\n", "\\n") for result in (difference.base, difference.head))
    shared = len(os.path.commonprefix([before, after]))  # noqa: RUF071
    if max(len(before), len(after)) > _LONGEST_RESULT and shared > 2 * _LEAD:
        before, after = f"…{before[shared - _LEAD :]}", f"…{after[shared - _LEAD :]}"
    return shorten(before, _LONGEST_RESULT), shorten(after, _LONGEST_RESULT)
