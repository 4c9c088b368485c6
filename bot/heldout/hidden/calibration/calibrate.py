"""A whole calibration: build both sides, run the cases on each build, and judge each case."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from heldout.config.hidden import HiddenConfig
from heldout.errors import MeasureError
from heldout.git.repo import Repo
from heldout.hidden.calibration.builder import Builder
from heldout.hidden.calibration.builds import CalibrationBuilds, Sides
from heldout.hidden.calibration.rule import finding
from heldout.hidden.calibration.tally import choose_cases, run_side
from heldout.hidden.cases.catalog import list_cases
from heldout.hidden.run.case_runner import CaseRunner
from heldout.hidden.sealed.contents import FEWEST_RUNS, Calibration, CaseSet, now
from heldout.mutation.options import Progress
from heldout.project.project import Project


@dataclass(frozen=True)
class Calibrator:
    project: Project
    repo: Repo
    policy: HiddenConfig
    builder: Builder | None
    jobs: int | None

    def run(
        self, cases: CaseSet, names: Sequence[str], sides: Sides, progress: Progress, warn: Callable[[str], None]
    ) -> dict[str, Calibration]:
        """The result for each case that `names` picks out, by its id."""
        with self.repo.scratch_objects() as repo:
            builds = CalibrationBuilds(self.project, repo, repo.resolve(sides.start), self.builder, sides.files)
            by_side = {"Naive": builds.side(sides.naive), "Expert": builds.side(sides.expert)}
            chosen = choose_cases(list_cases(cases.active), names)
            runner = CaseRunner.of(self.project, cases.active, cases.seed, self.policy, self.jobs)
            # Whole files, as in a check: a case may need what the one before it left.
            runner = replace(runner, only=frozenset(case.file for case in chosen))
            scores = {}
            for name, build in by_side.items():
                scores[name], failed = run_side(runner, chosen, build, sides.runs, partial(progress, f"{name} work"))
                for failure in failed:
                    warn(f"{name}, {failure}. Not scored.")
                if (scored := sides.runs - len(failed)) < FEWEST_RUNS:
                    raise MeasureError(
                        f"Only {scored} of the {name.lower()} side's {sides.runs} builds ran, and a finding "
                        f"takes {FEWEST_RUNS}. Nothing was sealed. Mend the builds, or raise --runs."
                    )
        results, time = {}, now()
        for case in chosen:
            naive, expert = scores["Naive"][case.id], scores["Expert"][case.id]
            results[case.id] = Calibration(case.digest, naive, expert, finding(naive, expert), time)
        return results
