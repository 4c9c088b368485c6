"""Counting each case's passes on one side's builds, and the table of results."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from heldout.errors import PrivateError, UsageError
from heldout.hidden.calibration.builds import Build, BuildFailed
from heldout.hidden.cases.catalog import Case
from heldout.hidden.results import CannotStart, Outcome
from heldout.hidden.run.case_runner import CaseRunner
from heldout.hidden.sealed.contents import USUAL_RUNS, Calibration, CalibrationFinding
from heldout.model.score import Score
from heldout.model.text import plural
from heldout.project.project import Project

_MEANING = {
    CalibrationFinding.DISCRIMINATES: "expert work passes and naive work does not.",
    CalibrationFinding.TELEGRAPHED: (
        "naive work passes too. Rework the case or cut it, or mark it as a regression case."
    ),
    CalibrationFinding.FRONTIER: (
        "expert work cannot pass reliably. The case is kept and run, outside the score and the gate."
    ),
    CalibrationFinding.INCONCLUSIVE: "the runs fit no finding. Try more of them.",
}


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
    if any(result.case in ids and result.outcome is not Outcome.NOT_STARTED for result in grading.unmeasured):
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
