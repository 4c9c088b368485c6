"""Running some of one file's cases on a mutant, over and over, in one thread."""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace

from heldout.hidden.audit.reach import FileReach, record_reach
from heldout.hidden.results import CannotStart, CaseResult
from heldout.hidden.run.data_file import run_calls
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.run.pytest_file import run_pytest_file
from heldout.hidden.run.standby import CodeOnStandby, Standby
from heldout.hidden.run.workers import CodeUnderTest
from heldout.mutation.generate.candidate import Candidate
from heldout.project.copy import reusing_servers
from heldout.sandbox.isolation import Isolation

Code = Mapping[str, bytes]  # files to lay over the project
_SHORTEST_HINT, _SHORTEST_TIMEOUT = 0.25, 2
_QUICKER_THAN_A_START = 0.05
_BLOCKED = "Read-only file system"
# Only whether a case fails is of use here, and wording the failure takes longer than most cases do.
_UNWORDED = ("--assert=plain", "--tb=no")


@dataclass(repr=False)
class MeasuredFile:
    """A file of cases that pass steadily, and what its runs with no mutant showed."""

    name: str
    cases: Sequence[str]  # ids of results, in the order of a run
    known: Mapping[str, str]  # every result of the file, steady or not, with the id of its test
    reach: FileReach
    on_standby: bool  # False: every run gets a new sandbox
    seconds: Sequence[float] = ()  # of each case; the first includes the start
    shares_state: bool = True  # a case can leave something for a later one: in memory, in a file or in a server
    passes_alone: dict[frozenset[str], bool] = field(default_factory=dict)

    def reaching(self, candidate: Candidate) -> set[str]:
        return self.reach.reaching(candidate).intersection(self.cases)

    @property
    def is_quick(self) -> bool:
        return sum(self.seconds[1:]) < _QUICKER_THAN_A_START

    def timeout(self, *, patient: bool) -> float:
        """Many mutants loop for ever. A short wait finds them, and only a long one is believed."""
        if patient:
            return max(_SHORTEST_TIMEOUT, 10 * sum(self.seconds))
        return max(_SHORTEST_HINT, 3 * max(self.seconds))


class FileRunner(ExitStack):
    """Keeps its sandboxes and its servers until it is closed, and starts new ones if it is used after that."""

    def __init__(self, subject: CodeUnderTest, suite: PreparedCases, imported: Mapping[bool, Collection[str]]) -> None:
        """`imported` holds what runs will load, by whether they are pytest's."""
        super().__init__()
        self._given = replace(subject, project=replace(subject.project, pool=None))
        self._subject: CodeUnderTest | None = None
        self._suite, self._imported = suite, imported
        self._standbys: dict[bool, Standby] = {}
        self.touched = False  # whether the last run may have written to a file

    def close(self) -> None:
        self._standbys, self._subject = {}, None
        super().close()

    def _with_servers(self) -> CodeUnderTest:
        if self._subject is None:
            self._subject = replace(self._given, project=self.enter_context(reusing_servers(self._given.project)))
        return self._subject

    def record(self, name: str, cases: Sequence[str], known: Mapping[str, str], paths: Collection[str]) -> MeasuredFile:
        reach = record_reach(self._with_servers(), self._suite, cases, paths)
        return MeasuredFile(name, cases, known, reach, on_standby=self._given.project.isolation is Isolation.SANDBOX)

    def measure(self, file: MeasuredFile) -> None:
        """Time a file's cases. If they fail on standby they get new sandboxes, and any that fail there are dropped."""
        passing = self._time(file)
        for on_standby in (file.on_standby, False):
            if len(passing) < len(file.cases):
                self.close()  # what earlier runs left in a server may be to blame
                file.on_standby = on_standby
                passing = self._time(file)
        file.cases = passing
        file.shares_state = self._is_pytest(file) or self.touched or self._suite.environment.has_servers

    def failures(
        self,
        file: MeasuredFile,
        cases: Collection[str],
        code: Code,
        *,
        patient: bool = True,
        enough: Callable[[set[str], set[str]], bool] = lambda failed, waiting: False,
    ) -> set[str]:
        """The `cases` that fail with `code`. The run ends once `enough` says so of those and the ones still to come."""
        failed, waiting, renamed = set[str](), set(cases), defaultdict[str, list[bool]](list)
        with self._results(file, cases, code, file.timeout(patient=patient)) as results:
            for result in results:
                if result.id not in waiting:
                    renamed[result.case].append(result.passed)
                    continue
                waiting.remove(result.id)
                if code and not result.passed and _BLOCKED in result.detail:
                    raise CannotStart("A mutant's write was blocked, so its failure is no catch.")
                if not result.passed:
                    failed.add(result.id)
                if failed and enough(failed, waiting):
                    return failed
        # As in grading, a mutant may change the ids of a test's parameters, as long as it loses none.
        lost = Counter(file.known[id] for id in waiting)
        excused = {test for test, passed in renamed.items() if all(passed) and len(passed) >= lost[test]}
        return failed | {id for id in waiting if file.known[id] not in excused}

    def _time(self, file: MeasuredFile) -> list[str]:
        """Run the file with no mutant, and give the cases that pass."""
        if standby := self._standby(file):
            with standby.laid({}, {}, self._suite.fixtures if self._is_pytest(file) else None):
                pass  # its start is no part of a run's time
        times, passing = [time.monotonic()], []
        with self._results(file, file.cases, {}, self._suite.policy.timeout) as results:
            for result in results:
                times.append(time.monotonic())
                if result.passed and result.id in file.known:
                    passing.append(result.id)
        file.seconds = [end - start for start, end in itertools.pairwise(times)]
        return passing

    @contextmanager
    def _results(
        self, file: MeasuredFile, cases: Collection[str], code: Code, timeout: float
    ) -> Iterator[Iterator[CaseResult]]:
        policy, wanted, tests = self._suite.policy, set(cases), {file.known[id] for id in cases}
        suite = replace(self._suite, policy=replace(policy, timeout=min(policy.timeout, timeout)))
        subject, standby = self._with_servers(), self._standby(file)
        assert subject.provenance
        subject = replace(subject, provenance=subject.provenance.with_laid_over(code))
        if standby:
            subject = CodeOnStandby(**vars(replace(subject, pytest_options=_UNWORDED)), standby=standby, mutant=code)

        def chosen(result: str, test: str) -> bool:
            return result in wanted or (test in tests and result not in file.known)

        if self._is_pytest(file):
            results = run_pytest_file(subject, suite, file.name, chosen, None)
        else:
            results = run_calls(subject, suite, [case for case in suite.catalog.cases if case.id in wanted], None)
        with closing(results):
            yield results
        self.touched = standby is None or standby.touched

    def _standby(self, file: MeasuredFile) -> Standby | None:
        is_pytest = self._is_pytest(file)
        if file.on_standby and is_pytest not in self._standbys:
            standby = Standby(self._with_servers(), self._imported[is_pytest], is_trusted=True)
            self._standbys[is_pytest] = self.enter_context(standby)
        return self._standbys[is_pytest] if file.on_standby else None

    def _is_pytest(self, file: MeasuredFile) -> bool:
        return file.name in self._suite.catalog.visible
