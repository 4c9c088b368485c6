"""A whole calibration: build both sides, run the cases on each build, and judge each case."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from heldout.config.hidden import HiddenConfig
from heldout.errors import MeasureError, PrivateError, UsageError
from heldout.git.repo import Repo
from heldout.hidden.calibration.builder import Builder
from heldout.hidden.calibration.builds import Build, BuildFailed, CalibrationBuilds, Sides
from heldout.hidden.calibration.rule import finding
from heldout.hidden.cases.catalog import Case, list_cases
from heldout.hidden.results import CannotStart, Outcome
from heldout.hidden.run.case_runner import CaseRunner
from heldout.hidden.sealed.contents import FEWEST_RUNS, USUAL_RUNS, Calibration, CalibrationFinding, CaseSet, now
from heldout.model.hidden import Doubt
from heldout.model.score import Score
from heldout.model.text import plural
from heldout.mutation.options import Progress
from heldout.project.project import Project

_MEANING = {
    "discriminates": "expert work passes and naive work does not.",
    "telegraphed": "naive work passes too. Rework the case or cut it, or mark it as a regression case.",
    "frontier": "expert work cannot pass reliably. The case is kept and run, outside the score and the gate.",
    "inconclusive": "the runs fit no finding. Try more of them.",
}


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


def choose_cases(cases: Sequence[Case], names: Sequence[str]) -> list[Case]:
    """The cases that `names` pick out by id, file or folder; with no names, all. Regression cases are exempt."""

    def picks(name: str, case: Case) -> bool:
        return case.id == name or case.id.startswith((f"{name}::", f"{name.rstrip('/')}/"))

    for name in names:
        if not any(picks(name, case) for case in cases):
            raise PrivateError(f"No case in use matches `{name}`. `heldout hidden list` shows their names.")
    named = [case for case in cases if not names or any(picks(name, case) for name in names)]
    if chosen := [case for case in named if not case.label.regression]:
        return chosen
    raise UsageError("There is no case to calibrate" + (": regression cases are exempt." if named else ". Seal some."))


def run_side(
    runner: CaseRunner, cases: Sequence[Case], build: Build, runs: int, progress: Callable[[int, int], None]
) -> tuple[dict[str, Score], list[str]]:
    """Build and grade one side `runs` times. Gives each case's score by its id, and why each failed build failed."""
    passes: Counter[str] = Counter()
    failed = []
    for number in range(1, runs + 1):
        progress(number - 1, runs)
        try:
            with build(number) as project:
                passes.update(_passed(runner, {case.id for case in cases}, project))
        except (BuildFailed, CannotStart) as error:
            failed.append(f"run {number}: {str(error).rstrip('.')}")
    return {case.id: Score(passes[case.id], runs - len(failed)) for case in cases}, failed


def _passed(runner: CaseRunner, ids: set[str], project: Project) -> set[str]:
    grading = runner.grade(project)
    results = [graded.result for graded in grading.cases if graded.result.case in ids]
    unstarted = {result.case for result in results if result.outcome is Outcome.NOT_STARTED}
    expected = {result.case for result in runner.baseline if result.outcome is Outcome.NOT_STARTED}
    if unstarted - expected or (unstarted and not any(result.passed for result in results)):
        raise BuildFailed("its code fails while it is being imported")
    unreached = (case.result for case in grading.cases if case.doubt is Doubt.NOT_REACHED)
    if any(result.case in ids and result.outcome is not Outcome.NOT_STARTED for result in unreached):
        raise BuildFailed("a case could not be set up, with this work or without it")
    return {result.case for result in results} - {result.case for result in results if not result.passed}


def describe(results: Mapping[str, Calibration], *, public: bool) -> Iterator[str]:
    """The results as a table. Where `public`, it has counts only."""
    values = list(results.values())
    found = Counter(result.finding for result in values)
    naive, expert = values[0].naive.total, values[0].expert.total
    averages = [
        f"{sum(result.naive.passed for result in values) / (naive * len(values)):.0%}",
        f"{sum(result.expert.passed for result in values) / (expert * len(values)):.0%}",
    ]
    rows = [
        (case, f"{result.naive.passed}/{naive}", f"{result.expert.passed}/{expert}", result.finding.value)
        for case, result in results.items()
        if not public
    ]
    table = [("Case", "Naive", "Expert", "Finding" if rows else ""), *rows, ("Average", *averages, "")]
    width = max(len(row[0]) for row in table)
    for name, careless, careful, word in table:
        yield f"{name:{width}}  {careless:>5}  {careful:>6}  {word}".rstrip()
    yield ""
    for kind in filter(found.get, CalibrationFinding):
        yield f"{kind} ({plural(found[kind], 'case')}): {_MEANING[kind]}"
    if values[0].provisional:
        yield f"These figures are provisional: a side has fewer than {USUAL_RUNS} runs."
