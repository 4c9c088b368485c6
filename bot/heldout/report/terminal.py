"""The report and its progress, for a terminal."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import click

from heldout.deadline import Deadline
from heldout.log import log
from heldout.model.mutants import (
    OTHER_PLATFORM,
    Mutant,
    MutantStatus,
    WeakArea,
    Weakness,
    mutation_score,
    telling_survivors,
)
from heldout.model.reasons import Verdict
from heldout.model.report import Report, Signal
from heldout.model.score import Score
from heldout.model.text import plural, printable
from heldout.mutation.options import Progress, no_progress
from heldout.report.advice import failures_by_kind
from heldout.report.attention import attention, outcome_words, small_set, unjudged_mutants
from heldout.report.caveats import caveats
from heldout.report.differences import ShownComparison, ShownDifference, shown_comparison
from heldout.report.opinion import opinion_rows, opinion_sections

_SECONDS_BETWEEN_LINES = 15
_MOST_LISTED = 20
_DIFF_LINES = 4
_COLOURS = {"passed": "green", "refused": "red", "error": "yellow"}
_WEAKNESS = {
    Weakness.NOT_RUN: "no test runs this",
    Weakness.PARTLY_RUN: "no test runs part of this",
    Weakness.UNCHECKED: "tests run this and check nothing",
    Weakness.PARTLY_CHECKED: "tests run this and miss some mutants",
}


@contextmanager
def progress_bar(*, or_lines: bool = False) -> Iterator[Progress]:
    """A progress bar on standard error, if that is a terminal and the debug log is not using it.

    Otherwise, for work that takes minutes, there can be a line for each stage, and another now and then.
    """
    if not sys.stderr.isatty() or log.handlers:
        yield _ProgressLines() if or_lines else no_progress
        return
    from rich import progress as parts
    from rich.console import Console

    columns = (
        parts.SpinnerColumn(),
        parts.TextColumn("{task.description}", markup=False),
        parts.BarColumn(),
        parts.TextColumn("{task.fields[count]}"),
        parts.TimeElapsedColumn(),
    )
    with parts.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=6) as bar:
        task = bar.add_task("Starting", total=None, count="")

        def show(stage: str, done: int, total: int) -> None:
            count = f"{done}/{total}" if total else ""
            bar.update(task, description=stage, completed=done, total=total or None, count=count)

        yield show


class _ProgressLines:
    def __init__(self) -> None:
        self._stage, self._again = "", Deadline()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage or self._again.is_over:
            self._stage, self._again = stage, Deadline.after(_SECONDS_BETWEEN_LINES)
            click.echo(f"{stage}: {done:,} of {total:,}" if done else f"{stage}...", err=True)


def say(text: str = "", colour: str | None = None, *, bold: bool = False) -> None:
    click.echo(click.style(printable(text), fg=colour, bold=bold) if colour or bold else printable(text))


def one_line(text: str) -> str:
    return text.replace("\n", "\\n")


def heading(text: str) -> None:
    say()
    say(text, bold=True)


def _listed(lines: list[str]) -> None:
    for line in lines[:_MOST_LISTED]:
        say(f"  {one_line(line)}")
    if len(lines) > _MOST_LISTED:
        say(f"  ... and {len(lines) - _MOST_LISTED:,} more; --json has them all")


def _share(score: Score) -> str:
    percent = f" ({score.percent})" if score.total else ""
    return f"{score.passed:,} of {score.total:,}{percent}"


def print_mutant(mutant: Mutant) -> None:
    note = "; the base's tests caught it" if mutant.newly_missed else ""
    say(one_line(f"  {mutant.path}:{mutant.start.line} in {mutant.function} ({mutant.id}{note})"))
    indent = len(mutant.before) - len(mutant.before.lstrip())
    for sign, colour, text in (("-", "red", mutant.before), ("+", "green", mutant.after)):
        lines = [line[:indent].lstrip() + line[indent:] for line in text.split("\n")]
        if len(lines) > _DIFF_LINES:
            lines = [*lines[:_DIFF_LINES], "..."]
        for line in lines:
            say(f"    {sign} {line[:200]}", colour)


def describe_area(area: WeakArea) -> str:
    if area.other_platform:
        return f"{OTHER_PLATFORM}, so never run here (line {', '.join(map(str, area.uncovered_lines))})"
    facts = [plural(area.survivors, "survivor")] if area.survivors else []
    if area.uncovered_lines:
        facts.append(f"{plural(len(area.uncovered_lines), 'line')} not run, from line {area.uncovered_lines[0]}")
    if area.uncovered_branches:
        lines = ", ".join(map(str, sorted({start for start, _ in area.uncovered_branches})))
        facts.append(f"a branch not taken at line {lines}")
    return f"{_WEAKNESS[area.weakness]} ({'; '.join(facts)})"


def _things_to_look_at(report: Report) -> None:
    for title, findings in attention(report).findings.items():
        heading(title)
        for each in findings[:_MOST_LISTED]:
            say(one_line(f"  {each.path}:{each.line}: {each.sentence}" if each.path else f"  {each.sentence}"))
            for line in (each.code or "").splitlines()[: 2 * _DIFF_LINES]:
                say(f"    {line[:200]}", {"-": "red", "+": "green"}.get(line[:1]))
        if len(findings) > _MOST_LISTED:
            say(f"  ... and {len(findings) - _MOST_LISTED:,} more; --json has them all")


def _findings(report: Report) -> None:
    if report.weak_areas:
        heading("Weak areas")
        _listed([f"{area.path}:{area.line} {area.function}: {describe_area(area)}" for area in report.weak_areas])
    lost = [m for m in report.mutants if m.newly_missed and m.status is MutantStatus.NO_COVERAGE]
    survivors = telling_survivors(report.mutants)
    if survivors:
        heading("Survivors, one a line: no test fails when the code is changed like this")
        for mutant in survivors[:_MOST_LISTED]:
            print_mutant(mutant)
        if len(survivors) > _MOST_LISTED:
            say(f"  ... and {plural(len(survivors) - _MOST_LISTED, 'more line')}; --json has them all")
    unsure = Counter((m.path, m.reason) for m in report.mutants if m.status is MutantStatus.ERROR)
    detail = report.mutation_detail
    sections = {
        "No longer run by any test, though the base's tests checked it": list(
            dict.fromkeys(f"{m.path}:{m.start.line} in {m.function}" for m in lost)
        ),
        "No verdict": [f"{path}: {plural(count, 'mutant')}: {reason}" for (path, reason), count in unsure.items()],
        "Skipped": [f"{file.path}: {file.reason}" for file in detail.skipped] if detail else [],
        "Failing tests, left out of mutation": list(detail.failing_tests) if detail else [],
        "Flaky tests, whose failures count as no kill": list(detail.flaky_tests) if detail else [],
        "How hidden cases fail": [f"{name} ({count}): {advice}" for name, count, advice in failures_by_kind(report)],
        "Failing hidden cases": [
            f"{each.category or 'no category'} ({each.count}){''.join(f': {hint}' for hint in each.hints)}"
            for each in (report.hidden_detail.failing if report.hidden_detail else ())
        ],
    }
    for title, lines in (sections | opinion_sections(report)).items():
        if lines:
            heading(title)
            _listed(lines)


def _print_difference(difference: ShownDifference) -> None:
    asked = f"; {difference.asked_by} asks for it" if difference.asked_by else ""
    say(one_line(f"  {difference.path}:{difference.line} in {difference.function}: {difference.what}{asked}"))
    if difference.seen_in:
        say(one_line(f"    seen in {difference.seen_in}"))
    if difference.in_one_line:
        return say(f"    {difference.in_one_line}", "red")
    for line in (difference.call or "(The call cannot be shown whole here; --json has it.)").split("\n"):
        say(f"    {line}")
    say(f"    - before: {difference.before}", "red")
    return say(f"    + after:  {difference.after}", "green")


def _print_comparison(compared: ShownComparison) -> None:
    """Print the questions last, nearest to the eye."""
    if compared.coverage:
        heading("Comparison with the base")
        for line in compared.coverage:
            say(f"  {one_line(line)}")
    if compared.explained:
        heading("Changed as asked by the tests that this change adds, edits or fixes")
        for difference in compared.explained:
            _print_difference(difference)
    if questions := [*compared.grants, *compared.questions]:
        heading(f"This also changed, and no test {compared.unasked} it. Is it intended?")
        for difference in questions:
            _print_difference(difference)
        if compared.more:
            say(f"  ... and {compared.more:,} more")
        if any(difference.tests for difference in questions):
            say("  --markdown and --json have a test for the answer that you want.")


def _mutant_counts(report: Report) -> str:
    counts = Counter(mutant.status for mutant in report.mutants)
    if not counts:
        return "none: no line in scope can be mutated"
    names = {MutantStatus.TIMEOUT: "timed out", MutantStatus.NO_COVERAGE: "run by no test"}
    names |= {MutantStatus.NOT_RUN: "not run in the time budget", MutantStatus.ERROR: "with no verdict"}
    parts = ", ".join(f"{counts[status]:,} {names.get(status, status)}" for status in MutantStatus if counts[status])
    return f"{_share(mutation_score(report.mutants))} caught: {parts}"


def _standings(report: Report) -> str:
    if (detail := report.hidden_detail) is None:
        return ""
    if detail.base is None:
        return f". {detail.base_problem}"
    counts = {
        "fixed": detail.fixed,
        "kept": detail.kept,
        "broken": detail.broken,
        "still failing": detail.still_failing,
        "not measured": detail.unmeasured,
        "unsteady and left out": detail.unsteady,
        "frontier and left out": detail.frontier,
    }
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f": {listed}" if listed else ""


def score_rows(report: Report) -> Iterator[tuple[str, str]]:
    compared, broken = shown_comparison(report), report.broken_tests
    measured = {
        Signal.PUBLIC: ("Public tests", report.public and f"{_share(report.public)} pass"),
        Signal.BASE_TESTS: ("Base's tests", broken is not None and f"{len(broken) or 'none'} broken on the merge"),
        Signal.HIDDEN: ("Hidden cases", report.hidden and f"{_share(report.hidden)} pass{_standings(report)}"),
        Signal.MUTANTS: ("Mutants", report.mutation_detail and _mutant_counts(report)),
        Signal.COMPARE: ("Comparison", compared and compared.summary),
        Signal.GUARD: ("Guard", report.guard and report.guard.summary),
    }
    for signal, (name, text) in measured.items():
        if not text and report.stopped_by_a_reason(signal):
            yield name, "not run, for the reason given with the verdict"
        elif text or signal in report.not_run:
            yield name, text or f"not run: {report.not_run[signal].splitlines()[0]}"
        if signal is Signal.COMPARE and compared and compared.new_tests:
            yield "New tests", compared.new_tests
        if signal is Signal.HIDDEN and report.gap is not None:
            warning = ": above 0.2, so the code may be tuned to the public tests" if report.gap_warning else ""
            warning += f". {small_set(report)}" if warning and small_set(report) else ""
            base_gap = report.hidden_detail.base_gap if report.hidden_detail else None
            on_base = "" if base_gap is None else f" ({base_gap:.2f} on the base)"
            yield "Gap", f"{report.gap:.2f}{on_base}{warning}"
    if (grown := report.grown) and (survivors := grown.killed + len(grown.abstentions)):
        hint = "; `heldout show ID` prints a survivor's" if grown.killed else f". {grown.commonest_reason()[0]}"
        yield "Grown tests", f"kill {grown.killed:,} of {plural(survivors, 'survivor')}{hint}"
    yield from opinion_rows(report)
    if report.mutation_detail and report.mutation_detail.shard:
        yield "Shard", "{} of {}; `heldout merge` joins them".format(*report.mutation_detail.shard)


def print_report(report: Report) -> None:
    """Print the report with the verdict last, where the eye is when a command ends."""
    for line in caveats(report):
        say(one_line(line), "yellow")
    _findings(report)
    if compared := shown_comparison(report):
        _print_comparison(compared)
    _things_to_look_at(report)
    say()
    for name, text in score_rows(report):
        say(f"{name:<13} {text}")
    if not report.only_compares:
        is_pass, seen = report.verdict is Verdict.PASSED, attention(report)
        colour = "cyan" if is_pass and seen.count else _COLOURS[report.verdict]
        say(f"{'Verdict':<13} {outcome_words(report) if is_pass else report.verdict}", colour, bold=True)
        if is_pass and seen.has_unjudged_mutants and (unjudged := unjudged_mutants(report)):
            say(f"  {unjudged}")
    for reason in report.reasons:
        say(f"  {reason.message}")
