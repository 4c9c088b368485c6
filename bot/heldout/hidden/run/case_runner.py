"""Running and grading cases as `heldout check` does, for audit, calibration and rotation."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from heldout.config.hidden import HiddenConfig
from heldout.hidden.cases.catalog import read_catalog
from heldout.hidden.grading import Grading, Terms, grade
from heldout.hidden.results import CaseResult, Repeat
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.prepared import PreparedCases, prepare
from heldout.hidden.sealed.contents import Files
from heldout.hidden.sides import by_case
from heldout.project.copy import reusing_servers
from heldout.project.project import Project

# A case that passes half the time gives the same result this often only 1 time in 128.
REPEATED_RUNS = 8


@dataclass(frozen=True)
class Standings:
    """Listed cases by how they fared in repeated runs. One with parameters passes only if all of them do."""

    passing: frozenset[str]
    failing: frozenset[str]
    flaky: frozenset[str]


@dataclass(frozen=True, repr=False)
class CaseRunner:
    base: Project  # trusted: it supplies the fixtures, and says which cases there are
    suite: PreparedCases
    jobs: int | None
    only: frozenset[str] | None = None

    @classmethod
    def of(cls, base: Project, files: Files, seed: str, policy: HiddenConfig, jobs: int | None) -> "CaseRunner":
        return cls(base, prepare(read_catalog(files), policy, base, seed), jobs)

    @cached_property
    def baseline(self) -> Sequence[CaseResult]:
        return run_cases(self.base, self.suite, only=self.only, jobs=self.jobs)

    def standings(self, progress: Callable[[int, int], None] = lambda done, total: None) -> Standings:
        runs = []
        with reusing_servers(self.base, is_tidy=True) as base:
            for done in range(REPEATED_RUNS):
                progress(done, REPEATED_RUNS)
                results = run_cases(base, self.suite, only=self.only, jobs=self.jobs) if done else self.baseline
                runs.append(by_case(results))
        cases = {case for run in runs for case in run}
        seen = {case: {tuple(result.passed for result in run[case]) for run in runs} for case in cases}
        flaky = frozenset(case for case in cases if len(seen[case]) > 1)
        passing = frozenset(case for case in cases - flaky if all(*seen[case]))
        return Standings(passing, frozenset(cases - flaky - passing), flaky)

    def grade(
        self, project: Project, files: Mapping[str, bytes] | None = None, unscored: Collection[str] = ()
    ) -> Grading:
        """Grade as for a pull request that changed the base into `project`, with `files` laid over it.

        The base runs once for all of them, and a failure is repeated once.
        """
        other = None if project is self.base else self.base

        def on_head(repeat: Repeat | None) -> Sequence[CaseResult]:
            return run_cases(
                project, self.suite, other=other, only=self.only, repeat=repeat, files=files, jobs=self.jobs
            )

        return grade(on_head, lambda repeat: self.baseline, Terms(unscored=unscored, repeats=1))
