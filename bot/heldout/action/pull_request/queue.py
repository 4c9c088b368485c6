"""An entry of a merge queue. The guard judges each pull request by itself, and the cases run on all of them merged."""

from dataclasses import replace
from functools import cache

from heldout.action.context import ActionContext, Result
from heldout.action.pull_request.publishing import describe_failure, record
from heldout.action.pull_request.state import rules_changed
from heldout.check import CheckOutcome
from heldout.errors import MeasureError
from heldout.git.diff import change_between
from heldout.github.api import Pull, StatusState
from heldout.github.events import QUEUE_PREFIX, CheckQueue, queue_entry
from heldout.hidden.guard import guard
from heldout.hidden.guard.approval import is_approved
from heldout.hidden.sealed.keys import load_keys
from heldout.model.guard import GuardResult, RuleChange
from heldout.report.comment import render_comment


def check_queue(context: ActionContext, entry: CheckQueue) -> list[Result]:
    if not context.is_listed(entry.base):
        context.job.log("Nothing to do. `hidden.bases` does not list this queue's branch.")
        return []
    context.set_status(entry.head, StatusState.PENDING, "Checking.")
    try:
        outcome = _measure(context, entry)
        result = Result.of(outcome.report)
    except Exception as error:
        report, result = describe_failure(context.job, error)
        outcome = CheckOutcome(report)
    text = render_comment(outcome.report, context.comment_context)
    record(context.job, context.repo, context.reports, "queue", outcome, text)
    return [context.conclude(entry.head, result)]


def _measure(context: ActionContext, entry: CheckQueue) -> CheckOutcome:
    # The queue before the base: an entry that merges in between is then found in one or the other.
    queued = context.remote.branches(f"{QUEUE_PREFIX}{entry.base}/pr-")
    base = context.remote.branch(entry.base)
    context.remote.commit(entry.head)
    unmerged = context.remote.commits(base, entry.head)
    ahead = [queue_entry(name, head) for head in unmerged for name in queued if queued[name] == head != entry.head]
    pulls = [context.api.pull(member.number) for member in (entry, *ahead)]

    @cache
    def guard_each(clears_failures: bool) -> GuardResult:
        return _strictest([_guard(context, pull, base, clears_failures) for pull in pulls])

    if guard_each(False).change is RuleChange.UNTOUCHED and rules_changed(
        context.remote, context.repo.merge_base(base, entry.head), entry.head
    ):
        raise MeasureError("The rules change in this merge group, but in none of its pull requests. Queue them again.")
    closes = frozenset(issue for pull in pulls for issue in context.claims(pull, base))
    # Each has passed by itself, so its fixtures and the mutants that it sets aside were approved or did not matter.
    policy = context.policy(base)
    approved = any(
        is_approved(context.repo, base, pull.head, context.api.review(pull), context.keys, policy) for pull in pulls
    )
    # An entry's name ends in the commit that it is built on. One whose branch has gone may have been a fork's.
    built_on = {name.rpartition("-")[2] for name, head in queued.items() if head in unmerged}
    is_known = {entry.head, *built_on.intersection(unmerged)} <= set(queued.values())
    request = context.request(base, entry.head, is_own=is_known and not any(pull.from_fork for pull in pulls))
    request = replace(request, guard=guard_each, closes=closes, approved=approved, queued=True)
    outcome = context.checker(request)
    if not outcome.report.reasons and ahead and rules_changed(context.remote, base, ahead[0].head):
        # The guard has let these rules through, and they will be in force by the time this entry merges.
        later = context.evaluator(request, ahead[0].head)
        return later if later.report.reasons else outcome
    return outcome


def _guard(context: ActionContext, pull: Pull, base: str, clears_failures: bool) -> GuardResult:
    remote, env = context.remote, context.job.env
    remote.commit(pull.head)
    change = change_between(remote.repo, base, pull.head)
    result = guard(remote.repo, change, load_keys(env), context.api.review(pull), env, clears_failures)
    refusals = tuple(replace(r, message=f"Pull request {pull.number}: {r.message}") for r in result.refusals)
    return replace(result, refusals=refusals)


def _strictest(results: list[GuardResult]) -> GuardResult:
    lead = max(results, key=lambda result: (bool(result.refusals), result.change is not RuleChange.UNTOUCHED))
    return replace(lead, refusals=tuple(refusal for result in results for refusal in result.refusals))
