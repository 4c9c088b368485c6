"""How much wrong code would the hidden set let through?"""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import Enum

from heldout.config import Config
from heldout.errors import UsageError
from heldout.hidden.audit.copies import find_copies
from heldout.hidden.results import CannotStart, Graded
from heldout.hidden.run.case_runner import REPEATED_RUNS, CaseRunner, Standings
from heldout.hidden.sealed.contents import CaseSet
from heldout.model.mutants import Mutant, MutantStatus
from heldout.model.text import plural
from heldout.mutation.engine import mutate
from heldout.mutation.generate.scope import Scope
from heldout.mutation.generate.source import mutated_file
from heldout.mutation.options import MutationOptions, Progress
from heldout.project.project import Project

_SHORTEST_TIMEOUT = 2


class Catcher(Enum):
    NEITHER = "missed by both: wrong patches that the gate would let in"
    HIDDEN = "caught only by hidden cases"
    PUBLIC = "caught only by public tests"
    BOTH = "caught by both"


@dataclass(frozen=True)
class AuditedMutant:
    mutant: Mutant  # its status is the public tests' word
    failures: tuple[Graded, ...]  # of the hidden cases that pass steadily without it

    @property
    def catcher(self) -> Catcher:
        if any(failure.standing.refuses for failure in self.failures):
            return Catcher.BOTH if self.mutant.status.caught else Catcher.HIDDEN
        return Catcher.PUBLIC if self.mutant.status.caught else Catcher.NEITHER


@dataclass(frozen=True, repr=False)
class Audit:
    tried: tuple[AuditedMutant, ...]
    untried: int  # no verdict from one side or the other
    standings: Standings
    copies: Mapping[str, str]

    @property
    def idle(self) -> frozenset[str]:
        catching = {failure.result.case for tried in self.tried for failure in tried.failures}
        return self.standings.passing - catching if self.tried else frozenset()


def audit(
    project: Project,
    cases: CaseSet,
    paths: tuple[str, ...],
    config: Config,
    options: MutationOptions,
    progress: Progress,
) -> Audit:
    """Run the hidden cases on `mutants`, which have met the public tests already."""
    mutants = mutate(project, Scope(paths), config.mutation, options, progress).mutants
    runner = CaseRunner.of(project, cases.active, cases.seed, config.hidden, options.jobs)
    progress("Hidden cases, with no mutant", 0, 0)
    started = time.monotonic()
    standings = runner.standings()
    # Many mutants loop for ever. Ten times what the whole set takes is long enough to tell.
    timeout = min(config.hidden.timeout, max(_SHORTEST_TIMEOUT, 10 * (time.monotonic() - started) / REPEATED_RUNS))
    suite = replace(runner.suite, policy=replace(config.hidden, timeout=timeout))
    passed = frozenset(result.case for result in runner.baseline if result.passed)
    steady = CaseRunner(project, suite, jobs=1, only=passed - standings.flaky)
    passing, unscored = {result.id for result in steady.baseline if result.passed}, cases.unscored(config.hidden)
    budget = options.budget or config.mutation.budget
    deadline = math.inf if options.exhaustive else time.monotonic() + budget

    def attempt(mutant: Mutant) -> AuditedMutant | None:
        if time.monotonic() > deadline:
            return None
        files = {mutant.path: mutated_file((project.root / mutant.path).read_bytes(), mutant)}
        try:
            failures = steady.grade(project, files, unscored).failures
        except CannotStart:
            return None
        return AuditedMutant(mutant, tuple(failure for failure in failures if failure.result.id in passing))

    # What the public tests miss matters most, so it goes first in case time runs out.
    queue = [mutant for mutant in mutants if mutant.status.missed] + [m for m in mutants if m.status.caught]
    tried = []
    pool = ThreadPoolExecutor(project.workers(options.jobs))
    try:
        for done, result in enumerate(pool.map(attempt, queue), 1):
            if result:
                tried.append(result)
            progress("Hidden cases on mutants", done, len(queue))
    except ValueError as error:
        raise UsageError(f"{error}. Leave the files alone while the audit runs.") from None
    finally:
        pool.shutdown(cancel_futures=True)
    judged = sum(mutant.status is not MutantStatus.IGNORED for mutant in mutants)
    return Audit(tuple(tried), judged - len(tried), standings, find_copies(suite.catalog, project.root))


def describe_counts(found: Audit) -> Iterator[str]:
    """The audit as counts, which may be published."""
    yield f"Of {plural(len(found.tried), 'mutant')}:"
    for catcher in Catcher:
        yield f"{sum(tried.catcher is catcher for tried in found.tried):>7,}  {catcher.value}"
    if found.untried:
        yield f"{plural(found.untried, 'more mutant')} got no verdict. Raise --budget, or name fewer files."
    standings = found.standings
    yield f"Of {plural(len(standings.passing | standings.failing | standings.flaky), 'hidden case')}:"
    yield from (f"{len(cases):>7,}  {fault}" for fault, cases in _faults(found).items())


def describe_details(found: Audit) -> Iterator[str]:
    for catcher in reversed(Catcher):
        chosen = sorted((t for t in found.tried if t.catcher is catcher), key=lambda t: (t.mutant.path, t.mutant.start))
        if chosen:
            yield from (f"Mutants {catcher.value}", *map(_mutant_line, chosen), "")
    for fault, cases in _faults(found).items():
        if cases:
            yield from (f"Hidden cases {fault}", *(f"  {case}" for case in sorted(cases)), "")


def _faults(found: Audit) -> dict[str, Sequence[str]]:
    return {
        "catching nothing among these mutants": list(found.idle),
        "found to be flaky": list(found.standings.flaky),
        "failing on the unmutated code": list(found.standings.failing),
        "copying a public test": [f"{case}  copies {test}" for case, test in found.copies.items()],
    }


def _mutant_line(tried: AuditedMutant) -> str:
    mutant = tried.mutant
    before, after = (" ".join(text.split())[:60] for text in (mutant.original, mutant.replacement))
    catchers = sorted({failure.result.case for failure in tried.failures if failure.standing.refuses})
    more = f" and {len(catchers) - 1} more" if len(catchers) > 1 else ""
    by = f"  by {catchers[0]}{more}" if catchers else ""
    return f"  {mutant.id}  {mutant.path}:{mutant.start.line}  `{before}` -> `{after}`{by}"
