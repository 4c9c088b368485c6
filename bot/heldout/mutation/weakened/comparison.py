"""Mutants on untouched lines that the base's tests caught and the head's let through."""

import re
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from heldout.config.mutation import MutationConfig
from heldout.errors import MeasureError
from heldout.git.repo import Repo
from heldout.log import stage
from heldout.model.change import Commits
from heldout.model.mutants import Mutant, MutantStatus
from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.generate.scope import Target, source_files
from heldout.mutation.options import MutationOptions, Progress
from heldout.mutation.run.schedule import share
from heldout.mutation.run.session import Session, open_session
from heldout.mutation.verdict_cache import VerdictCache
from heldout.mutation.weakened.suspects import Suspects
from heldout.project.checkouts import version_of
from heldout.project.project import Project


@dataclass(frozen=True)
class Compared:
    newly_missed: Sequence[Mutant] = ()
    left_over: int = 0  # mutants that time did not reach
    problem: str | None = None


@dataclass(frozen=True)
class BaseComparison:
    config: MutationConfig
    options: MutationOptions
    suspects: Suspects
    changed: Sequence[Target]  # whose mutants are reported anyway
    deadline: float
    progress: Progress

    @stage("Comparing with the base's tests")
    def run(self, head: Project, repo: Repo, commits: Commits) -> Compared:
        self.progress("Running the base's tests", 0, 0)
        try:
            with version_of(head, repo, commits.merge_base, commits.head) as base:
                paths = [path for path in source_files(base, self.config) if (head.root / path).is_file()]
                with self._session(base, paths) as session:
                    mutants = self._compare(session, paths, head)
        except MeasureError as error:
            return Compared(problem=str(error).partition("\n")[0])
        left_over = sum(mutant.status is MutantStatus.NOT_RUN for mutant in mutants)
        return Compared([mutant for mutant in mutants if mutant.newly_missed], left_over)

    def _session(self, project: Project, paths: list[str]) -> AbstractContextManager[Session]:
        workers = project.workers(self.options.jobs)
        return open_session(project, paths, self.config, self.options, VerdictCache(), workers)

    def _compare(self, base: Session, paths: list[str], head: Project) -> list[Mutant]:
        reached = {candidate.mutant.id: candidate for candidate in self._reached(base, paths)}
        paths = sorted({candidate.mutant.path for candidate in reached.values()})
        if not paths:
            return []
        changed = {target.path: target.lines or frozenset() for target in self.changed}
        with self._session(head, paths) as session:
            # A mutant's id is the same on both sides, wherever its line has moved.
            candidates = [
                each
                for file in session.catalogue([Target(path, None) for path in paths])
                for each in file.candidates
                if each.mutant.id in reached
                and changed.get(each.mutant.path, frozenset()).isdisjoint(
                    range(each.mutant.start.line, each.mutant.end.line + 1)
                )
            ]
            now = session.judge(share(candidates, self.options.shard), self._seconds_left, self.progress)
        missed = [mutant for mutant in now if mutant.status.missed]
        then = base.judge([reached[mutant.id] for mutant in missed], self._seconds_left, self.progress)
        lost = [replace(new, newly_missed=True) for new, old in zip(missed, then, strict=True) if old.status.caught]
        return [*lost, *(mutant for mutant in (*now, *then) if mutant.status is MutantStatus.NOT_RUN)]

    @property
    def _seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def _reached(self, base: Session, paths: list[str]) -> list[Candidate]:
        baseline, names = base.baseline, self.suspects.names
        tests = sum(1 << number for number, test in enumerate(baseline.tests) if self.suspects.include(test.key))
        running = {target for (target, _), reaching in baseline.by_line.items() if reaching & tests}

        def sets_a_name(text: bytes) -> bool:
            assigned = re.findall(r"(\w+)\s*(?::[^=\n]+)?=", text.decode(errors="replace"))
            return "" in self.suspects.prefixes or not names.isdisjoint(assigned)

        wanted = [
            Target(path, None)
            for number, path in enumerate(paths)
            if number in running or (baseline.arcs.get(number) and sets_a_name((base.root / path).read_bytes()))
        ]

        def is_reached(each: Candidate) -> bool:
            if baseline.running(each.edit.target, (*each.lines, *each.related)) & tests:
                return True
            return not each.in_function and sets_a_name(each.mutant.before.encode())

        files = base.catalogue(wanted if tests else [])
        return [each for file in files for each in file.candidates if is_reached(each)]
