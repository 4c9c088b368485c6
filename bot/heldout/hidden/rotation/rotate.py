"""Planning a rotation against real runs, and saving it."""

from datetime import datetime
from functools import partial

from heldout.config.hidden import HiddenConfig
from heldout.errors import MeasureError, UsageError
from heldout.hidden.cases.catalog import list_cases
from heldout.hidden.rotation.plan import CasesTried, Plan, Usage, plan_rotation
from heldout.hidden.run.case_runner import CaseRunner
from heldout.hidden.sealed.changes import compare
from heldout.hidden.sealed.contents import CaseSet, holds_cases, supporting
from heldout.hidden.sealed.versions import Version
from heldout.project.project import Project


def prepare_rotation(
    version: Version,
    project: Project,
    policy: HiddenConfig,
    usage: Usage,
    time: datetime,
    *,
    jobs: int | None = None,
    force: bool = False,
) -> tuple[Plan, CaseSet]:
    """The plan, and the set that it gives. `project` is the default branch."""
    try_cases = partial(_try_cases, version.cases, project, policy, jobs)
    plan = plan_rotation(version, policy.rotation, usage, try_cases, time, force=force)
    rotated = plan.apply(version.cases, time)
    if amends := compare(version.cases, rotated).amends:
        raise MeasureError(f"This rotation would be an amendment, as it {amends[0]}. Move the files by hand instead.")
    return plan, rotated


def _try_cases(cases: CaseSet, project: Project, policy: HiddenConfig, jobs: int | None) -> CasesTried:
    passing = CaseRunner.of(project, cases.active, cases.seed, policy, jobs).standings().passing
    # Supporting files in the reserve do not rotate, so its cases are tried without them.
    support = supporting(cases.active)
    waiting = {path: content for path, content in cases.reserve.items() if holds_cases(path, content)}
    unfit, listed = {}, {}
    for path in waiting:
        try:
            listed[path] = {case.id for case in list_cases({**support, path: waiting[path]})}
        except UsageError:
            unfit[path] = "it needs a supporting file that is not in use"
    readable = support | {path: waiting[path] for path in listed}
    standings = CaseRunner.of(project, readable, cases.seed, policy, jobs).standings()
    usable = {}
    for path, ids in listed.items():
        if ids & standings.flaky:
            unfit[path] = "a case in it gives different results on repeated runs"
        elif ids & standings.passing:
            usable[path] = len(ids & standings.passing)
        else:
            unfit[path] = "no case in it passes, so it would guard nothing"
    return CasesTried(passing, usable, unfit)
