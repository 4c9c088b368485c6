"""Planning a rotation against real runs, and saving it."""

from contextlib import ExitStack
from datetime import datetime
from functools import partial

from heldout.config import Config
from heldout.errors import MeasureError, UsageError
from heldout.hidden.cases.catalog import count_cases, list_cases
from heldout.hidden.rotation.plan import CasesTried, Plan, Usage, plan_rotation
from heldout.hidden.rotation.strength import GatingCases, Strength
from heldout.hidden.run.case_runner import CaseRunner
from heldout.hidden.sealed.changes import compare
from heldout.hidden.sealed.contents import RESERVE, CaseSet, holds_cases, supporting
from heldout.hidden.sealed.versions import Version
from heldout.mutation.options import Progress, no_progress
from heldout.project.project import Project


def prepare_rotation(
    version: Version,
    project: Project,
    config: Config,
    usage: Usage,
    time: datetime,
    progress: Progress = no_progress,
    *,
    jobs: int | None = None,
    force: bool = False,
) -> tuple[Plan, CaseSet]:
    """The plan, and the set that it gives. `project` is the default branch."""
    with ExitStack() as stack:
        try_cases = partial(_try_cases, version.cases, project, config, jobs, stack, progress)
        plan = plan_rotation(version, config.hidden.rotation, usage, try_cases, time, force=force)
    rotated = plan.apply(version.cases, time)
    if amends := compare(version.cases, rotated).amends:
        raise MeasureError(f"This rotation would be an amendment, as it {amends[0]}. Move the files by hand instead.")
    return plan, rotated


def _try_cases(
    cases: CaseSet, project: Project, config: Config, jobs: int | None, stack: ExitStack, progress: Progress
) -> CasesTried:
    active = CaseRunner.of(project, cases.active, cases.seed, config.hidden, jobs)
    passing = active.standings(partial(progress, "Running the cases in use")).passing
    # Supporting files in the reserve do not rotate, so its cases are tried without them.
    support = supporting(cases.active)
    waiting = {path: content for path, content in cases.reserve.items() if holds_cases(path, content)}
    unfit, listed = {}, {}
    for path in waiting:
        try:
            listed[path] = list_cases({**support, path: waiting[path]})
        except UsageError:
            unfit[path] = "it needs a supporting file that is not in use"
    readable = support | {path: waiting[path] for path in listed}
    reserve = CaseRunner.of(project, readable, cases.seed, config.hidden, jobs)
    standings = reserve.standings(partial(progress, "Running the reserve"))
    usable = {}
    for path, held in listed.items():
        ids = {case.id for case in held}
        if ids & standings.flaky:
            unfit[path] = "a case in it gives different results on repeated runs"
        elif ids & standings.passing:
            usable[path] = count_cases(case for case in held if case.id in standings.passing).least
        else:
            unfit[path] = "no case in it passes, so it would guard nothing"
    sides = GatingCases(active, passing - cases.unscored(config.hidden)), GatingCases(reserve, standings.passing)
    strength = stack.enter_context(Strength(project, config, *sides, progress))
    inexact = frozenset(RESERVE + path for path, held in listed.items() if not count_cases(held).exact)
    return CasesTried(passing, usable, strength.compare, unfit, inexact)
