"""The GitHub Action: from an event to a check or a rotation, and on to its published result."""

import tempfile
from pathlib import Path

from heldout.action.awaiting import await_verdict
from heldout.action.context import ActionContext, ActionInputs, Checker, Evaluator, Result
from heldout.action.pull_request.checking import check_commit
from heldout.action.pull_request.queue import check_queue
from heldout.action.pull_request.rechecks import check_again, check_by_hand
from heldout.action.rotation.job import rotate
from heldout.check import check, evaluate_hidden
from heldout.errors import ExitCode
from heldout.git.remote import Remote
from heldout.github import events
from heldout.github.api import Api
from heldout.github.job import Job
from heldout.temporary import sweep, temporary_folder

__all__ = ["ActionInputs", "run_action"]


def run_action(
    job: Job,
    settings: ActionInputs,
    api: Api | None = None,
    checker: Checker = check,
    evaluator: Evaluator = evaluate_hidden,
) -> ExitCode:
    activity = events.activity_for(job.event_name, job.event())
    api = api or Api(job.api_url, job.repository, job.token)
    if settings.awaits_verdict:
        return await_verdict(job, api)
    temporary = job.env.get("RUNNER_TEMP") or None
    sweep(temporary)
    reports = Path(tempfile.mkdtemp(prefix="heldout-reports-", dir=temporary))
    results: list[Result] | None = None
    try:
        with temporary_folder(temporary) as top:
            remote = Remote.create(top, settings.folder, f"{job.repository_url}.git", job.token)
            results = _perform(ActionContext(job, api, remote, settings, checker, evaluator, reports), activity)
    finally:
        _set_outputs(job, results, reports)
    return max((result.exit_code for result in results), default=ExitCode.PASSED)


def _perform(context: ActionContext, activity: events.Activity) -> list[Result]:
    match activity:
        case events.CheckCommit():
            return check_commit(context, activity, context.api.pulls())
        case events.CheckPull():
            return check_by_hand(context, activity)
        case events.CheckQueue():
            return check_queue(context, activity)
        case events.BranchMoved():
            return check_again(context, activity)
        case events.Rotate():
            return rotate(context)
        case events.Nothing():
            context.job.log(f"Nothing to do. {activity.why}")
            return []


def _set_outputs(job: Job, results: list[Result] | None, folder: Path) -> None:
    """Set the step's outputs: the worst verdict, and where the reports are. `results` is None if the run broke off."""
    verdict = max(results, key=lambda result: result.severity).verdict.value if results else ""
    written = [file for file in folder.iterdir() if file.suffixes == [".json"]]
    if not written:
        folder.rmdir()
    job.set_outputs(
        {
            "verdict": "error" if results is None else verdict,
            "report": str(written[0]) if len(written) == 1 else "",
            "reports": str(folder) if written else "",
        }
    )
