"""Mutants on untouched lines that the base's tests caught and the head's let through.

On the base only the suspect tests run, which is quick. The head judges what they catch, in the session that it has
anyway. The base's whole suite runs only to confirm what was lost.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

from heldout.config.mutation import MutationConfig
from heldout.deadline import Deadline
from heldout.errors import MeasureError
from heldout.log import log, stage
from heldout.model.mutants import Mutant, MutantStatus
from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.generate.scope import Scope, Target, source_files, unusable
from heldout.mutation.options import MutationOptions, Progress
from heldout.mutation.run.baseline import Baseline, Health
from heldout.mutation.run.baseline_run import Selection
from heldout.mutation.run.schedule import share
from heldout.mutation.run.session import Session, open_session
from heldout.mutation.run.suite import collected, open_worker
from heldout.mutation.verdict_cache import VerdictCache
from heldout.mutation.weakened.reached import Reached, Twins
from heldout.mutation.weakened.settings import pytest_args_at
from heldout.mutation.weakened.suspects import Suspects, find_suspects
from heldout.project.checkouts import version_of
from heldout.project.project import Project

_SHARE = 0.5  # of the budget, beside changed code
_SHARE_FOR_SEARCH = 0.7  # of the comparison's time; the rest is for the base's whole suite
# How long it looks in vain among the lines that other tests run too: seconds, a share of the budget, or runs of the
# suite, whichever is longest.
_PATIENCE_SECONDS, _PATIENCE_SHARE, _PATIENCE_RUNS = 3, 0.005, 0.5
_FIRST_BATCH, _LARGEST_BATCH = 32, 256


@dataclass
class BaseComparison:
    """Its steps are taken in order, between those of the head's session. After a failure they do nothing."""

    config: MutationConfig
    options: MutationOptions
    changed: Sequence[Target]
    progress: Progress
    stack: ExitStack
    paths: list[str] = field(default_factory=list)  # which the head has to trace
    left_over: int = 0  # mutants that time did not reach
    problem: str | None = None
    _base: Project | None = None
    _reached: Reached | None = None
    _twins: dict[str, Twins] = field(default_factory=dict)

    def begin(self, head: Project, scope: Scope) -> None:
        """Run the base's suspect tests, if it has any, to learn which files they reach."""
        assert scope.repo and scope.change
        suspects = find_suspects(scope.repo, scope.change, tests_only=not self.changed)
        if not (suspects or suspects.may_deselect):
            return
        self.progress("Running the base's tests", 0, 0)
        with self._step("Suspect tests on the base"):
            commits, own_args = scope.change.commits, self.config.pytest_args
            self.config = replace(self.config, pytest_args=pytest_args_at(scope.repo, commits.merge_base, own_args))
            self._base = self.stack.enter_context(version_of(head, scope.repo, commits.merge_base, commits.head))
            if suspects.may_deselect and "" not in suspects.prefixes:
                suspects.add(self._tests(self._base, self.config.pytest_args) - self._tests(head, own_args))
            moves = {old: new for old, new in scope.change.within(head.folder) if old and new}
            on_head = {path: moves.get(path, path) for path in source_files(self._base, self.config)}
            on_head = {old: new for old, new in on_head.items() if not unusable(head.root, new)}
            if suspects:
                self._reached = Reached(self._scout(list(on_head), suspects), suspects, on_head)
                self.paths = [on_head[path] for path in self._reached.paths]

    def _tests(self, project: Project, pytest_args: tuple[str, ...]) -> set[str]:
        """The functions that pytest collects."""
        with open_worker(project, (*pytest_args, *self.options.pytest_args), self.config.test_timeout) as worker:
            return {test.function for test in collected(worker).baseline.tests}

    def _scout(self, paths: list[str], suspects: Suspects) -> Session:
        with ExitStack() as stack:
            files = None if suspects.files is None else tuple(sorted(suspects.files))
            session = self._open(stack, paths, Selection(suspects.include, files))
            session.load_parser()
            if not (session.baseline.is_partial and _needs_other_tests(session.baseline)):
                self.stack.push(stack.pop_all())
                return session
        log.debug("Slower: a suspect test fails or does nothing without the others, so all of the base's run")
        return self._open(self.stack, paths)

    def make_mutants(self, head: Session, is_late: Callable[[], bool]) -> None:
        if self._reached:
            with self._step("Making mutants for the comparison"):
                changed = {each.path: each.lines or frozenset() for each in self.changed}
                twins = self._reached.twins(head, changed, is_late)
                if is_late():
                    raise MeasureError("The time budget was spent before their mutants were made.")
                self._twins = {each.head.mutant.id: each for each in share(twins, self.options.shard)}
                for session in (self._reached.base, head):
                    session.start_workers(len(self._twins))

    def newly_missed(self, head: Session, deadline: Deadline) -> list[Mutant]:
        """The mutants that the head's tests miss and the base's whole suite catches."""
        if not (self._reached and self._twins):
            return []
        deadline, base = deadline.share(_SHARE) if self.changed else deadline, self._reached.base
        with self._step("Comparing with the base's tests"):
            missed = self._search(base, head, deadline.share(_SHARE_FOR_SEARCH))
            if missed and base.baseline.is_partial:
                base = self._open(self.stack, sorted({self._twins[mutant.id].base.mutant.path for mutant in missed}))
                then = self._judge(base, [base.adopt(self._twins[mutant.id].base) for mutant in missed], deadline)
                missed = [new for new, old in zip(missed, then, strict=True) if old.status.caught]
            return [replace(mutant, newly_missed=True) for mutant in missed]
        return []

    def _search(self, base: Session, head: Session, deadline: Deadline) -> list[Mutant]:
        """The mutants that the suspects catch and the head misses. Those that few of its tests run go first."""
        others = {id: head.baseline.running_or_using(each.head).bit_count() for id, each in self._twins.items()}
        waiting = sorted(
            self._twins.values(), key=lambda each: (others[each.head.mutant.id], not each.head.edit.in_function)
        )
        patience = max(_PATIENCE_SECONDS, _PATIENCE_SHARE * deadline.left, _PATIENCE_RUNS * head.baseline.seconds)
        if self.options.is_gated or not self.changed:
            patience = math.inf
        alone, size = sum(not count for count in others.values()), _FIRST_BATCH
        missed, waiting = self._lost(waiting[:alone], base, head, deadline), waiting[alone:]
        give_up = deadline.within(patience)
        while waiting and not give_up.is_over:
            if lost := self._lost(waiting[:size], base, head, give_up):
                missed, give_up = missed + lost, deadline.within(patience)
            waiting, size = waiting[size:], min(2 * size, _LARGEST_BATCH)
        self.left_over += len(waiting)
        log.debug("Of the %d mutants that suspect tests reach, %d are left over", len(self._twins), self.left_over)
        return missed

    def _lost(self, batch: list[Twins], base: Session, head: Session, deadline: Deadline) -> list[Mutant]:
        then = self._judge(base, [each.base for each in batch], deadline.share(0.5))
        caught = [each.head for each, old in zip(batch, then, strict=True) if old.status.caught]
        return [mutant for mutant in self._judge(head, caught, deadline) if mutant.status.missed]

    def _judge(self, session: Session, candidates: list[Candidate], deadline: Deadline) -> list[Mutant]:
        mutants = session.judge(candidates, deadline, self.progress)
        self.left_over += sum(mutant.status is MutantStatus.NOT_RUN for mutant in mutants)
        return mutants

    def _open(self, stack: ExitStack, paths: list[str], only: Selection | None = None) -> Session:
        assert self._base
        workers = self._base.workers(self.options.jobs)
        session = open_session(self._base, paths, self.config, self.options, VerdictCache(), workers, only)
        return stack.enter_context(session)

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        try:
            with stage(name):
                yield
        except MeasureError as error:
            self.problem, self._reached = str(error).partition("\n")[0], None


def _needs_other_tests(baseline: Baseline) -> bool:
    active = reduce(or_, (tests for (_, line), tests in baseline.by_line.items() if line > 0), 0)
    is_idle = any(not active >> test & 1 for test in baseline.having(Health.PASSED))
    return is_idle or bool(baseline.having(Health.FAILED, Health.FATAL) or baseline.collect_errors)
