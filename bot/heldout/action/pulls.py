"""Checking pull requests, and publishing what was found."""

from collections.abc import Sequence
from dataclasses import replace

from heldout.action.workplace import Result, Workplace
from heldout.github.api import Pull, StatusState
from heldout.github.events import CheckCommit
from heldout.github.retry import ApiError
from heldout.report.comment import CommentContext, render_comment
from heldout.report.json_report import render_json


def check_commit(place: Workplace, trigger: CheckCommit, open_pulls: Sequence[Pull]) -> list[Result]:
    """A status belongs to a commit. So every pull request at that commit is checked, and the worst result stands."""
    pulls = [pull for pull in open_pulls if pull.head == trigger.head and place.is_listed(pull.base)]
    if not pulls:
        place.job.log(f"Nothing to do. No open pull request against a listed base is at {trigger.head[:7]}.")
        return []
    place.set_status(trigger.head, StatusState.PENDING, "Checking.")
    results = [_check_pull(place, pull) for pull in pulls]
    return [place.conclude(trigger.head, max(results, key=lambda result: result.severity))]


def _check_pull(place: Workplace, pull: Pull) -> Result:
    place.job.log(f"Checking pull request {pull.number} at {pull.head[:7]}.")
    try:
        base = place.remote.branch(pull.base)
        place.remote.commit(pull.head)
        request = replace(
            place.request(base, pull.head), review=place.api.review(pull), closes=place.claims(pull, base)
        )
        report = place.checker(request).report
        result = Result.of(report)
    except Exception as error:
        report, result = place.failure(error)
    comment = render_comment(report, CommentContext(place.job.repository_url, place.job.run_url))
    try:
        place.api.set_comment(pull.number, pull.head, comment)
    except ApiError as error:
        place.job.warn(str(error))
    place.job.summarise(comment)
    (place.reports / f"report-{pull.number}.json").write_text(render_json(report))
    place.job.log(result.description)
    return result
