"""What a pass leaves a reviewer to look at, and the words in which the comment, the status, the terminal and the page
all say so.

These are plain sentences, with code between backticks. They quote the project, so escape them like any other text.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from heldout.model.mutants import MutantStatus
from heldout.model.public_tests import Bend, BentCode, Lost, Removal
from heldout.model.reasons import Verdict
from heldout.model.report import TO_COME, Report, Signal
from heldout.model.text import plural, shorten
from heldout.project.definitions import MODULE
from heldout.report.broken_tests import by_cause, describe_group
from heldout.report.caveats import quoted

_LONGEST_FAILURE, _FEW_CASES = 120, 10
_BENDS = {
    Bend.HARD_CODED: "A new special case{where} answers the input of {test} with the very value that it expects.",
    Bend.NEEDS_EARLIER_TEST: "The new test {test} passes only after other tests have run. Alone it fails: {failure}.",
    Bend.ASKS_IF_TESTED: "New code{where} asks whether it is under test, so users may get what no test has seen.",
    Bend.READS_TESTS: "New code{where} uses a file of the tests, which users may not have.",
}
_LOST = {
    Lost.GUARD: "a guard",
    Lost.DECORATOR: "a decorator",
    Lost.OVERRIDE: "an override",
    Lost.WRITE: "a call or a write",
}


@dataclass(frozen=True)
class Notice:
    sentence: str
    path: str | None = None
    line: int = 0
    code: str | None = None
    language: str = "diff"
    test: str | None = None  # the one that it is about
    tests: tuple[str, ...] = ()  # beyond the one that the sentence names


@dataclass(frozen=True)
class Attention:
    """In the order in which to look."""

    TESTS = "Tests that fail on this code"
    BENT = "Code that is fitted to the tests"
    REMOVED = "Removed, and no test notices"
    MIGRATIONS = "Migrations that fail"

    tests: list[Notice]  # that the change breaks, and new ones that fail
    are_tests_weaker: bool
    bent: list[Notice]
    has_gap: bool
    differences: int
    removals: list[Notice]
    migrations: list[Notice]
    has_idle_cases: bool  # hidden ones that should pass on the base and do not
    has_unjudged_mutants: bool

    @property
    def count(self) -> int:
        flags = (self.are_tests_weaker, self.has_gap, self.has_idle_cases, self.has_unjudged_mutants)
        return (
            len(self.tests) + len(self.bent) + self.differences + len(self.removals) + len(self.migrations) + sum(flags)
        )

    @property
    def findings(self) -> dict[str, list[Notice]]:
        """Those that no other part of a report shows, by heading."""
        found = {
            self.TESTS: self.tests,
            self.BENT: self.bent,
            self.REMOVED: self.removals,
            self.MIGRATIONS: self.migrations,
        }
        return {title: each for title, each in found.items() if each}


def attention(report: Report) -> Attention:
    detail, hidden = report.mutation_detail, report.hidden_detail
    unexplained = sum(not each.explained for each in report.differences or ())
    unjudged, total = _unjudged(report)
    has_failed = report.public is not None and report.not_run.get(Signal.MUTANTS, TO_COME) != TO_COME
    return Attention(
        tests=[*_broken(report), *_new_failing(report)],
        are_tests_weaker=any(mutant.newly_missed for mutant in report.mutants),
        bent=list(map(_bent, detail.bent if detail else ())),
        has_gap=report.gap_warning,
        differences=unexplained + (report.comparison.more if report.comparison else 0),
        removals=list(_removals([each for each in detail.removals if each.is_tried] if detail else [])),
        migrations=list(_failed_migrations(report)),
        has_idle_cases=bool(hidden and hidden.base and hidden.still_failing > hidden.foreseen),
        has_unjudged_mutants=has_failed or bool(detail and detail.has_unmade) or 0 < total <= 4 * unjudged,
    )


def outcome_words(report: Report) -> str:
    """The verdict, with what a pass leaves to do."""
    if report.verdict is not Verdict.PASSED:
        return "could not measure" if report.verdict is Verdict.ERROR else "refused"
    if report.awaits_advice:
        return "passed, with advice still to come"
    if count := attention(report).count:
        return f"passed, with {plural(count, 'thing')} to look at"
    survivors = sum(mutant.status is MutantStatus.SURVIVED for mutant in report.mutants)
    return f"passed, with {plural(survivors, 'survivor')}" if survivors else "passed"


def mark(report: Report) -> str:
    """Until its advice is in, a pass has none."""
    if report.verdict is not Verdict.PASSED:
        return "⚠️" if report.verdict is Verdict.ERROR else "❌"
    if report.awaits_advice:
        return ""
    return "🔍" if attention(report).count else "✅"


def small_set(report: Report) -> str:
    """What to add to the warning about the gap, where a case or two make all of it."""
    cases = report.hidden.total if report.hidden else _FEW_CASES
    return (
        f"The hidden set is small, with {plural(cases, 'case')}, so the gap says little." if cases < _FEW_CASES else ""
    )


def unjudged_mutants(report: Report) -> str:
    """A sentence on the mutants that say nothing of the tests' strength, if there are any."""
    own = [mutant.status for mutant in report.mutants if not mutant.newly_missed]
    names = {
        MutantStatus.NOT_RUN: "not run in the time budget",
        MutantStatus.NO_COVERAGE: "reached by no test",
        MutantStatus.ERROR: "undecided",
    }
    parts = [f"{own.count(status):,} {words}" for status, words in names.items() if status in own]
    said = [f"Of the change's {plural(_unjudged(report)[1], 'mutant')}: {', '.join(parts)}."] if parts else []
    if report.mutation_detail and report.mutation_detail.has_unmade:
        said.append("Some changed files were not measured: time ran out before their mutants were made.")
    return " ".join(said)


def _unjudged(report: Report) -> tuple[int, int]:
    """How many of the change's mutants no test was seen to run, and how many it has."""
    own = [each.status for each in report.mutants if not each.newly_missed and each.status is not MutantStatus.IGNORED]
    return sum(not (status.caught or status is MutantStatus.SURVIVED) for status in own), len(own)


def _broken(report: Report) -> Iterator[Notice]:
    for group in by_cause(report.broken_tests or ()):
        edit = next((test.edit for test in group if test.edit), None)
        yield Notice(describe_group(group), code=edit, test=group[0].id, tests=tuple(test.id for test in group[1:]))


def _new_failing(report: Report) -> Iterator[Notice]:
    detail, broken = report.mutation_detail, [test.id for test in report.broken_tests or ()]
    names = [
        name
        for name in (detail.new_failing_tests if detail else ())
        if not any(f"{id}::".startswith(f"{name}::") for id in broken)
    ]
    if detail and names:
        failure = _first_line(next((each.error for each in detail.failures if each.name == names[0]), ""))
        more = f" So {'does' if len(names) == 2 else 'do'} {len(names) - 1:,} more." if names[1:] else ""
        yield Notice(
            f"{quoted(names[0])} is new or edited, and fails{failure and ': '}{failure}.{more}",
            test=names[0],
            tests=tuple(names[1:]),
        )


def _first_line(failure: str) -> str:
    return quoted(shorten(failure.strip().partition("\n")[0], _LONGEST_FAILURE))


def _bent(bent: BentCode) -> Notice:
    where = "" if bent.function == MODULE else f" in {quoted(bent.function)}"
    sentence = _BENDS[bent.kind].format(where=where, test=quoted(bent.test or ""), failure=_first_line(bent.code))
    return Notice(sentence, bent.path, bent.line, None if bent.kind is Bend.NEEDS_EARLIER_TEST else bent.code, "python")


def _failed_migrations(report: Report) -> Iterator[Notice]:
    for each in report.migrations:
        if each.failure:
            rows = f"with {plural(each.rows, 'row')} that its tests wrote" if each.rows else "with no rows"
            sentence = f"This migration fails on the base's schema {rows} ({each.database})."
            yield Notice(sentence, each.failed_at or each.paths[0], 1, each.failure, "text")


def _removals(removals: list[Removal]) -> Iterator[Notice]:
    """One for each function."""
    places: dict[tuple[str, str], list[Removal]] = {}
    for each in removals:
        places.setdefault((each.path, each.function), []).append(each)
    for (path, function), lost in places.items():
        what = " and ".join(dict.fromkeys(_LOST[each.kind] for each in lost))
        subject = "The module" if function == MODULE else quoted(function)
        sentence = f"{subject} loses {what}. Tests come by here, and they pass with it and without it."
        if lost[0].kind is Lost.OVERRIDE and lost[0].code.lstrip().startswith(("def ", "async def ", "@")):
            subject = "A hook" if function == MODULE else subject
            sentence = f"{subject} is removed. Tests would run it, and they pass with it and without it."
        code = "\n".join(f"- {line}" for each in lost for line in each.code.split("\n"))
        yield Notice(sentence, path, lost[0].line, code)
