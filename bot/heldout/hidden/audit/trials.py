"""Trying many mutants on hidden cases, for the audit and for rotation.

Each file of cases first runs with the engine's tracer, to learn which lines each case reaches. A case that cannot be
followed is taken to reach every line.

Each thread then keeps a standby, which also writes each mutant to disk. If a file's cases fail on standby with no
mutant, every run of it gets a new copy.

- A catch is a case that fails twice with the mutant and passes, run in the same way, without it. A hang counts after
  ten times the file's usual time, and at least 2 s.
- A miss needs every case that reaches the mutant to pass. Where cases can share state, the rest of their file must
  pass too, in order: in a pytest file, with servers, or once a run has written a file. A quick file of that kind runs
  whole from the start.
- Servers stay up. If a case fails on their leftovers, that mutant is judged again with a new `setup` before each run.
  Leftovers can also hide a mutant, so misses on different lines are applied together on new servers, and a group that
  fails is halved. Two mutants of a group could cancel out. A server behind `ports` cannot be renewed.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from heldout.deadline import Deadline
from heldout.errors import UsageError
from heldout.hidden.audit.catch import Attempt
from heldout.hidden.audit.file_runner import Code, FileRunner, MeasuredFile
from heldout.hidden.results import CannotStart
from heldout.hidden.run.all_files import subject_of
from heldout.hidden.run.case_runner import CaseRunner
from heldout.hidden.run.pool import RunnerPool, thread_count
from heldout.hidden.run.prepared import PreparedCases
from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.generate.source import mutated_file

Failures = dict[str, frozenset[str]]  # by mutant's id, the results that were seen to fail with it


class Trials(ExitStack):
    """Some steady cases, and threads that each keep a sandbox for them. Cases go by the ids of their results."""

    def __init__(self, runner: CaseRunner, steady: Collection[str], paths: Collection[str]) -> None:
        """`paths` are the files that will be mutated."""
        super().__init__()
        self._runner, self._steady, self._paths = runner, steady, paths
        subject = subject_of(runner.base, runner.suite)
        self._imported: dict[bool, set[str]] = {False: set(), True: set()}
        self._files: list[MeasuredFile] | None = None
        count = thread_count(subject.project, runner.jobs)
        runners = [FileRunner(subject, runner.suite, self._imported) for _ in range(count)]
        self._pool = self.enter_context(RunnerPool(runners, subject.cancel))

    @property
    def files(self) -> list[MeasuredFile]:
        """The files with what they reach, the quickest first. Finding that out runs each twice."""
        if self._files is None:
            known = defaultdict[str, dict[str, str]](dict)
            for result in self._runner.baseline:
                known[result.file][result.id] = result.case
            steady = {name: [id for id in ids if id in self._steady] for name, ids in known.items()}
            files: list[MeasuredFile] = []

            def record(runner: FileRunner, names: Iterator[str]) -> None:
                files.extend([runner.record(name, steady[name], known[name], self._paths) for name in names])

            def measure(runner: FileRunner, waiting: Iterator[MeasuredFile]) -> None:
                for file in waiting:
                    runner.measure(file)

            self._pool.share([name for name in steady if steady[name]], record)
            for file in files:
                self._imported[file.name in self._runner.suite.catalog.visible] |= file.reach.imported
            self._pool.share(files, measure)
            self._files = sorted((file for file in files if file.cases), key=lambda file: sum(file.seconds))
        return self._files

    def prefer(self, names: Sequence[str]) -> None:
        """Try these files first, in this order."""
        self.files.sort(key=lambda file: names.index(file.name) if file.name in names else len(names))

    def judge(
        self,
        candidates: Sequence[Candidate],
        counted: Collection[str],
        deadline: Deadline,
        unproven: Collection[str] = (),
        progress: Callable[[int], None] = lambda done: None,
    ) -> Failures:
        """Try mutants in turn, starting none after the deadline. One that gets no verdict is left out.

        A mutant's runs end at the first `counted` failure, but each `unproven` case runs until it has failed on one.
        """
        root, suite = self._runner.base.root, self._runner.suite
        trying = _Round(root, suite, self.files, counted, set(unproven), deadline, progress)
        self._pool.share(candidates, trying.work)
        return trying.failures


@dataclass(repr=False)
class _Round:
    """One call of `judge`, which its threads share."""

    root: Path
    suite: PreparedCases
    files: Sequence[MeasuredFile]
    counted: Collection[str]
    unproven: set[str]
    deadline: Deadline
    progress: Callable[[int], None]
    failures: Failures = field(default_factory=dict)
    _catcher: dict[object, MeasuredFile] = field(default_factory=dict)  # the last one, by function
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def work(self, runner: FileRunner, queue: Iterator[Candidate]) -> None:
        doubted = []
        for candidate in queue:
            if self.deadline.is_over:
                break
            with suppress(CannotStart):
                failed = self._attempt(runner, candidate)
                self._note(candidate, failed)
                if self.suite.environment.config.setup and failed.isdisjoint(self.counted) and self._met([candidate]):
                    doubted.append(candidate)
        for group in _apart(doubted):
            self._confirm_misses(runner, group)

    def _attempt(self, runner: FileRunner, candidate: Candidate, *, renews_servers: bool = False) -> frozenset[str]:
        with self._turn:
            unproven = frozenset(self.unproven)
        attempt = Attempt(runner, self.suite, self._code([candidate]), self.counted, unproven, renews_servers)
        function = (candidate.mutant.path, candidate.mutant.function)
        likeliest = self._catcher.get(function)
        failed = attempt.run(sorted(self.files, key=lambda file: file is not likeliest), candidate)
        if catcher := next((file for file in self.files if not failed.isdisjoint(file.cases)), None):
            self._catcher[function] = catcher
        return failed

    def _confirm_misses(self, runner: FileRunner, group: list[Candidate]) -> None:
        """On used servers, an earlier run's data can stand in for a write that a mutant omits. So try them on new ones.

        All are tried at once, so that one `setup` serves many. A group that fails is halved.
        """

        def is_caught(failed: set[str], waiting: Collection[str] = ()) -> bool:
            return not failed.isdisjoint(self.counted)

        runner.close()
        with suppress(CannotStart):
            code = self._code(group)
            runs = (runner.failures(file, file.cases, code, enough=is_caught) for file in self._met(group))
            if not any(map(is_caught, runs)):
                return
        if len(group) > 1:
            self._confirm_misses(runner, group[::2])
            self._confirm_misses(runner, group[1::2])
            return
        earlier = self.failures.pop(group[0].mutant.id)
        with suppress(CannotStart):
            self._note(group[0], earlier | self._attempt(runner, group[0], renews_servers=True))

    def _met(self, group: list[Candidate]) -> list[MeasuredFile]:
        """The files that count, and that reach any of these."""
        files = (file for file in self.files if any(id in self.counted for id in file.cases))
        return [file for file in files if any(map(file.reaching, group))]

    def _note(self, candidate: Candidate, failed: frozenset[str]) -> None:
        with self._turn:
            self.failures[candidate.mutant.id] = failed
            self.unproven -= failed
            self.progress(len(self.failures))

    def _code(self, group: Sequence[Candidate]) -> Code:
        """The files with these mutants, which do not overlap."""
        by_path = defaultdict(list)
        for candidate in group:
            by_path[candidate.mutant.path].append(candidate.mutant)
        try:
            return {path: mutated_file((self.root / path).read_bytes(), *by_path[path]) for path in by_path}
        except ValueError as error:
            raise UsageError(f"{error}. Leave the files alone while mutants are tried.") from None


def _apart(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """Deal mutants into few groups, in none of which two share a line."""
    groups: list[tuple[list[Candidate], set[tuple[str, int]]]] = []
    for candidate in candidates:
        mutant = candidate.mutant
        lines = {(mutant.path, line) for line in (*candidate.lines, *range(mutant.start.line, mutant.end.line + 1))}
        if all(lines & taken for _, taken in groups):
            groups.append(([], set()))
        group, taken = next(each for each in groups if not lines & each[1])
        group.append(candidate)
        taken |= lines
    return [group for group, _ in groups]
