"""Mutants on untouched lines that the base's tests caught and the head's let through.

On the base only the suspect tests run, which is quick. The head judges what they catch, in the session that it has
anyway. The base's whole suite runs only to confirm what was lost.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

from heldout.config.mutation import MutationConfig
from heldout.errors import MeasureError
from heldout.log import log, stage
from heldout.model.mutants import Mutant, MutantStatus
from heldout.mutation.generate.candidate import Candidate, Judgement
from heldout.mutation.generate.scope import Scope, Target, source_files
from heldout.mutation.options import MutationOptions, Progress, no_progress
from heldout.mutation.run.baseline import Baseline, Health
from heldout.mutation.run.baseline_run import Selection
from heldout.mutation.run.schedule import share
from heldout.mutation.run.session import Session, open_session
from heldout.mutation.verdict_cache import VerdictCache
from heldout.mutation.weakened.reached import Reached, Twins
from heldout.mutation.weakened.suspects import Suspects, find_suspects
from heldout.project.checkouts import version_of
from heldout.project.project import Project

_SHARE = 0.5  # of the budget, beside changed code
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
        if not (suspects := find_suspects(scope.repo, scope.change, tests_only=not self.changed)):
            return
        self.progress("Running the base's tests", 0, 0)
        with self._step("Suspect tests on the base"):
            commits = scope.change.commits
            self._base = self.stack.enter_context(version_of(head, scope.repo, commits.merge_base, commits.head))
            paths = [path for path in source_files(self._base, self.config) if (head.root / path).is_file()]
            self._reached = Reached(self._scout(paths, suspects), suspects)
            self.paths = self._reached.paths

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

    def make_mutants(self, head: Session) -> None:
        if self._reached:
            with self._step("Making mutants for the comparison"):
                twins = self._reached.twins(head, {each.path: each.lines or frozenset() for each in self.changed})
                self._twins = {each.head.mutant.id: each for each in share(twins, self.options.shard)}
                if self._twins:
                    self._reached.base.start_workers()
                    head.start_workers()

    def search(self, head: Session, budget: float) -> list[tuple[Candidate, Judgement]]:
        """What the head's quick trials make of the mutants that the suspects catch."""
        judged: list[tuple[Candidate, Judgement]] = []
        if not (self._reached and self._twins):
            return judged
        others = {id: head.baseline.running_or_using(each.head).bit_count() for id, each in self._twins.items()}
        waiting = sorted(
            self._twins.values(), key=lambda each: (others[each.head.mutant.id], not each.head.in_function)
        )
        patience = max(_PATIENCE_SECONDS, _PATIENCE_SHARE * budget, _PATIENCE_RUNS * head.baseline.seconds)
        if self.options.is_gated or not self.changed:
            patience = math.inf
        end, size = time.monotonic() + budget * (_SHARE if self.changed else 1), _FIRST_BATCH
        with self._step("Comparing with the base's tests"):
            alone = sum(not count for count in others.values())
            batch, waiting = waiting[:alone], waiting[alone:]
            judged += self._try(batch, self._reached.base, head, end)
            give_up = time.monotonic() + patience
            while waiting and time.monotonic() < min(end, give_up):
                batch, waiting, size = waiting[:size], waiting[size:], min(2 * size, _LARGEST_BATCH)
                tried = self._try(batch, self._reached.base, head, min(end, give_up))
                if any(judgement.status.missed for _, judgement in tried):
                    give_up = time.monotonic() + patience
                judged += tried
            self.left_over += len(waiting)
        log.debug("Of the %d mutants that suspect tests reach, %d are left over", len(self._twins), self.left_over)
        return judged

    def _try(
        self, batch: list[Twins], base: Session, head: Session, deadline: float
    ) -> list[tuple[Candidate, Judgement]]:
        started = time.monotonic()
        then = base.try_quickly([each.base for each in batch], (deadline - started) / 2, no_progress)
        caught = [each.head for each in batch if (old := then.get(each.base.mutant.id)) and old.status.caught]
        now = head.try_quickly(caught, deadline - time.monotonic(), self.progress)
        self.left_over += len(batch) - len(then) + len(caught) - len(now)
        return [(each, now[each.mutant.id]) for each in caught if each.mutant.id in now]

    def newly_missed(self, on_head: Sequence[Mutant], seconds: float) -> list[Mutant]:
        """Those of the head's missed mutants that the base's whole suite catches, in its own order."""
        self.left_over += sum(mutant.status is MutantStatus.NOT_RUN for mutant in on_head)
        missed = [mutant for mutant in on_head if mutant.status.missed]
        if not (missed and self._reached):
            return []
        with self._step("Confirming on the base"):
            base = self._reached.base
            if base.baseline.is_partial:
                base = self._open(self.stack, sorted({mutant.path for mutant in missed}))
            candidates = [base.adopt(self._twins[mutant.id].base) for mutant in missed]
            then = base.confirm(candidates, base.try_quickly(candidates, seconds, self.progress), seconds)
            self.left_over += sum(mutant.status is MutantStatus.NOT_RUN for mutant in then)
            return [replace(new, newly_missed=True) for new, old in zip(missed, then, strict=True) if old.status.caught]
        return []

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
