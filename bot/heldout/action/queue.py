"""An entry of a merge queue. The guard judges each pull request by itself, and the cases run on all of them merged."""

from dataclasses import replace

from heldout.action.publishing import record
from heldout.action.workplace import Result, Workplace
from heldout.check import CheckOutcome
from heldout.errors import MeasureError
from heldout.git.diff import change_between
from heldout.github.api import Pull, StatusState
from heldout.github.events import QUEUE_PREFIX, CheckQueue, queue_entry
from heldout.hidden.guard import guard
from heldout.hidden.guard.approval import is_approved
from heldout.model.guard import GuardResult, RuleChange
from heldout.report.comment import render_comment


def check_queue(place: Workplace, entry: CheckQueue) -> list[Result]:
    if not place.is_listed(entry.base):
        place.job.log("Nothing to do. `hidden.bases` does not list this queue's branch.")
        return []
    place.set_status(entry.head, StatusState.PENDING, "Checking.")
    try:
        outcome = _measure(place, entry)
        result = Result.of(outcome.report)
    except Exception as error:
        report, result = place.failure(error)
        outcome = CheckOutcome(report)
    record(place, "queue", outcome, render_comment(outcome.report, place.context))
    return [place.conclude(entry.head, result)]


def _measure(place: Workplace, entry: CheckQueue) -> CheckOutcome:
    # The queue before the base: an entry that merges in between is then found in one or the other.
    queued = place.remote.branches(f"{QUEUE_PREFIX}{entry.base}/pr-")
    base = place.remote.branch(entry.base)
    place.remote.commit(entry.head)
    unmerged = place.remote.commits(base, entry.head)
    ahead = [queue_entry(name, head) for head in unmerged for name in queued if queued[name] == head != entry.head]
    pulls = [place.api.pull(member.number) for member in (entry, *ahead)]

    guarded = _strictest([_guard(place, pull, base) for pull in pulls])
    if guarded.change is RuleChange.UNTOUCHED and place.rules_changed(
        place.repo.merge_base(base, entry.head), entry.head
    ):
        raise MeasureError("The rules change in this merge group, but in none of its pull requests. Queue them again.")
    closes = frozenset(issue for pull in pulls for issue in place.claims(pull, base))
    # Each has passed by itself, so what any of them sets aside from the mutation gate was approved or did not matter.
    approved = any(is_approved(place.api.review(pull), pull.head, place.policy(base)) for pull in pulls)
    request = replace(place.request(base, entry.head), guarded=guarded, closes=closes, approved=approved)
    outcome = place.checker(request)
    if not outcome.report.reasons and ahead and place.rules_changed(base, ahead[0].head):
        # The guard has let these rules through, and they will be in force by the time this entry merges.
        later = place.evaluator(request, ahead[0].head)
        return later if later.report.reasons else outcome
    return outcome


def _guard(place: Workplace, pull: Pull, base: str) -> GuardResult:
    place.remote.commit(pull.head)
    change = change_between(place.repo, base, pull.head)
    result = guard(place.repo, change, place.keys, place.api.review(pull), place.job.env)
    refusals = tuple(replace(r, message=f"Pull request {pull.number}: {r.message}") for r in result.refusals)
    return replace(result, refusals=refusals)


def _strictest(results: list[GuardResult]) -> GuardResult:
    lead = max(results, key=lambda result: (bool(result.refusals), result.change is not RuleChange.UNTOUCHED))
    return replace(lead, refusals=tuple(refusal for result in results for refusal in result.refusals))
