"""How much wrong code would the hidden set let through?"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from heldout.config import Config
from heldout.deadline import NEVER, Deadline
from heldout.hidden.audit.copies import find_copies
from heldout.hidden.audit.file_runner import MeasuredFile
from heldout.hidden.audit.trials import Trials
from heldout.hidden.run.case_runner import CaseRunner
from heldout.hidden.sealed.contents import CaseSet
from heldout.model.mutants import Mutant
from heldout.model.text import plural
from heldout.mutation.engine import make_mutants, mutate
from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.generate.scope import Scope, source_files
from heldout.mutation.options import MutationOptions, Progress
from heldout.mutation.run.schedule import spread
from heldout.project.project import Project


class Catcher(Enum):
    NEITHER = "missed by both: wrong patches that the gate would let in"
    HIDDEN = "caught only by hidden cases"
    PUBLIC = "caught only by public tests"
    BOTH = "caught by both"


@dataclass(frozen=True)
class AuditedMutant:
    mutant: Mutant  # its status is the public tests' word
    caught_by: frozenset[str]  # some of the scored cases that catch it, if any does

    @property
    def catcher(self) -> Catcher:
        if self.caught_by:
            return Catcher.BOTH if self.mutant.status.caught else Catcher.HIDDEN
        return Catcher.PUBLIC if self.mutant.status.caught else Catcher.NEITHER


@dataclass(frozen=True, repr=False)
class Audit:
    """Cases go by the ids of their results, so each set of a test's parameters is one."""

    tried: tuple[AuditedMutant, ...]
    untried: int  # no verdict from one side or the other
    cases: int
    idle: Collection[str]
    undertried: Collection[str]  # they caught nothing, but some of the code that they run had no mutant tried
    flaky: Collection[str]
    failing: Collection[str]
    copies: Mapping[str, str]


def audit(
    project: Project,
    cases: CaseSet,
    paths: tuple[str, ...],
    config: Config,
    options: MutationOptions,
    progress: Progress,
) -> Audit:
    """Try the mutants of `paths` on the public tests, and then on the hidden cases."""
    public = {mutant.id: mutant for mutant in mutate(project, Scope(paths), config.mutation, options, progress).mutants}
    progress("Hidden cases, with no mutant", 0, 0)
    every = make_mutants(project, Scope(paths), config.mutation, options)
    candidates = [each for each in every if each.mutant.id in public]
    # What the public tests miss matters most, so it goes first in case time runs out.
    queue = spread([each for each in candidates if public[each.mutant.id].status.missed])
    queue += spread([each for each in candidates if public[each.mutant.id].status.caught])
    runner = CaseRunner.of(project, cases.active, cases.seed, config.hidden, options.jobs)
    flaky, results, unscored = runner.standings().flaky, runner.baseline, cases.unscored(config.hidden)
    steady = {result.id for result in results if result.passed and result.case not in flaky}
    scored = {result.id for result in results if result.id in steady and result.case not in unscored}
    mutated = {each.mutant.path for each in every}

    def report(done: int) -> None:
        progress("Hidden cases on mutants", done, len(queue))

    with Trials(runner, steady, mutated) as trials:
        files, budget = trials.files, options.budget or config.mutation.budget
        deadline = NEVER if options.exhaustive else Deadline.after(budget)
        failures = trials.judge(queue, scored, deadline, unproven=steady, progress=report)
    silent = steady.difference(*failures.values())
    left_out = set(source_files(project, config.mutation)) - mutated if paths else set()
    covered = _fully_tried(files, [each for each in every if each.mutant.id not in failures], left_out)
    copies = find_copies(runner.suite.catalog, project.root)
    return Audit(
        tried=tuple(AuditedMutant(public[id], failed & scored) for id, failed in failures.items()),
        untried=len(candidates) - len(failures),
        cases=len(results),
        idle=silent & covered if failures else (),
        undertried=silent - covered if failures else silent,
        flaky=[result.id for result in results if result.case in flaky],
        failing=[result.id for result in results if result.id not in steady and result.case not in flaky],
        copies={result.id: copies[result.case] for result in results if result.case in copies},
    )


def _fully_tried(files: Sequence[MeasuredFile], untried: Sequence[Candidate], left_out: Collection[str]) -> set[str]:
    """The cases that reach no untried mutant, and no code in the files that were `left_out` of the audit."""
    tried = set()
    for file in files:
        short = file.reach.running_any_of(left_out).union(*map(file.reaching, untried))
        if not (short and file.shares_state):  # there, any case may check what another ran
            tried |= set(file.cases) - short
    return tried


def describe_counts(found: Audit) -> Iterator[str]:
    """The audit as counts, which may be published."""
    yield f"Of {plural(len(found.tried), 'mutant')}:"
    for catcher in Catcher:
        yield f"{sum(tried.catcher is catcher for tried in found.tried):>7,}  {catcher.value}"
    if found.untried:
        yield f"{plural(found.untried, 'more mutant')} got no verdict. Raise --budget, or name fewer files."
    yield f"Of {plural(found.cases, 'hidden case')}:"
    yield from (f"{len(cases):>7,}  {fault}" for fault, cases in _faults(found).items())


def describe_details(found: Audit) -> Iterator[str]:
    for catcher in reversed(Catcher):
        chosen = sorted((t for t in found.tried if t.catcher is catcher), key=lambda t: (t.mutant.path, t.mutant.start))
        if chosen:
            yield from (f"Mutants {catcher.value}", *map(_mutant_line, chosen), "")
    for fault, cases in _faults(found).items():
        if cases:
            yield from (f"Hidden cases {fault}", *(f"  {case}" for case in sorted(cases)), "")


def _faults(found: Audit) -> dict[str, Collection[str]]:
    undertried = {"not tried enough to tell whether they catch anything": found.undertried}
    return {
        "catching nothing among these mutants": found.idle,
        **(undertried if found.undertried else {}),
        "found to be flaky": found.flaky,
        "failing on the unmutated code": found.failing,
        "copying a public test": [f"{case}  copies {test}" for case, test in found.copies.items()],
    }


def _mutant_line(tried: AuditedMutant) -> str:
    mutant = tried.mutant
    before, after = (" ".join(text.split())[:60] for text in (mutant.original, mutant.replacement))
    by = f"  by {min(tried.caught_by)}" if tried.caught_by else ""
    return f"  {mutant.id}  {mutant.path}:{mutant.start.line}  `{before}` -> `{after}`{by}"
