"""Checks that no push to the pull request asked for: by hand, or because the rules changed.

When the rules change, the job first sets every open pull request to `pending`, so that no pass under the old rules
stands. That takes about three minutes for 200, as GitHub allows 80 writes a minute. If a status cannot be set, the
job fails and names the pull request. It then checks them in turn, the most recently active first, and stops at the
first of these limits:

- 50 pull requests;
- too little time for another check: an App's token lasts an hour, and a job six;
- fewer than 300 API requests left for the hour.
"""

from dataclasses import replace

from heldout.action.context import ActionContext, Result
from heldout.action.pull_request.checking import OUT_OF_DATE, check_commit
from heldout.action.pull_request.state import rules_changed
from heldout.config.hidden import HiddenConfig
from heldout.errors import HeldoutError, MeasureError, RefusedError, UsageError
from heldout.github.api import Api, Pull, StatusState
from heldout.github.events import BranchMoved, CheckCommit, CheckPull, Consent
from heldout.github.job import Job
from heldout.github.retry import ApiError
from heldout.github.state import join_comment, split_comment
from heldout.hidden.guard.approval import is_maintainer
from heldout.hidden.sealed.keys import require_keys
from heldout.model.text import plural

# GitHub takes 80 writes a minute and 500 an hour. A check makes about four.
_WRITES_AT_ONCE = 40
_MOST_CHECKS = 50
_SPARE_REQUESTS = 300  # of the 1,000 an hour that all the repository's jobs share
_SPARE_SECONDS = 600  # for the steps before heldout started, and a check that is slower than any before it


def check_by_hand(context: ActionContext, request: CheckPull) -> list[Result]:
    pull = context.api.pull(request.number)
    if not pull.is_open:
        raise UsageError(f"Pull request {pull.number} is closed. Reopen it first.")
    if request.grant and context.job.is_rerun:  # any writer may run a maintainer's job again
        context.job.warn("A job that is run again grants nothing. Start the workflow afresh to grant more.")
    elif request.grant:
        branch = pull.base if context.is_listed(pull.base) else context.api.default_branch
        _grant(context.api, context.job, context.policy(context.remote.branch(branch)), pull, request)
    return check_commit(context, CheckCommit(pull.head, consent=Consent.ASKED), context.api.pulls())


def _grant(api: Api, job: Job, policy: HiddenConfig, pull: Pull, request: CheckPull) -> None:
    if not is_maintainer(request.sender, api.role(request.sender), policy):
        raise RefusedError(
            f"{request.sender} cannot grant evaluations. That takes the maintain or admin role, "
            "or a place in `hidden.maintainers`."
        )
    keys = require_keys(job.env)
    text, state = split_comment(api.comment(pull.number))
    ledger = state.ledger(pull.number, keys)
    state = state.with_ledger(replace(ledger, granted=ledger.granted + request.grant, settled=None), keys)
    if not api.set_comment(pull.number, pull.head, join_comment(text or "heldout is checking.\n", state)):
        raise RefusedError(f"Pull request {pull.number} got a new commit just now. Start the workflow again.")
    job.log(f"Granted {plural(request.grant, 'more evaluation')} to pull request {pull.number}.")


def check_again(context: ActionContext, push: BranchMoved) -> list[Result]:
    """Withdraw every verdict given under the old rules, then check as many pull requests as one job can."""
    remote = context.remote
    if not (context.is_listed(push.branch) and rules_changed(remote, push.before, remote.branch(push.branch))):
        context.job.log("Nothing to do. The push changed no rules that a status depends on.")
        return []
    pulls = [pull for pull in context.api.pulls() if pull.base == push.branch]
    pulls.sort(key=lambda pull: pull.updated, reverse=True)
    # All of them first: however this job ends, each then says how to get its verdict.
    standing = _withdraw(context, pulls)
    results, left = _check_in_turn(context, pulls)
    if left:
        _list_unchecked(context.job, left)
    if standing := [pull for pull in standing if pull in left]:
        raise MeasureError(f"Run the job again: a pass under the old rules may still stand on {_numbers(standing)}.")
    # Their verdicts are on their own statuses, and say nothing against the commit that was pushed.
    return [result.excused() for result in results]


def _withdraw(context: ActionContext, pulls: list[Pull]) -> list[Pull]:
    """Set each status to pending, waiting out a rate limit while the token lasts. Returns those where that failed."""
    api, failed = context.api, []
    for count, pull in enumerate(pulls):
        if count >= _WRITES_AT_ONCE:
            api.sleep(1)
        try:
            api.set_status(pull.head, StatusState.PENDING, OUT_OF_DATE, context.job.run_url, api.seconds_left)
        except ApiError as error:
            context.job.log(f"Pull request {pull.number}: {error}")
            failed.append(pull)
    return failed


def _check_in_turn(context: ActionContext, pulls: list[Pull]) -> tuple[list[Result], list[Pull]]:
    """Check pull requests while there is time for the slowest so far. Returns the results, and those left over."""
    api, results, slowest, done = context.api, [], 0.0, set[str]()
    for pull in pulls[:_MOST_CHECKS]:
        before, requests = api.seconds_left, api.requests_left
        if before < slowest + _SPARE_SECONDS or (requests is not None and requests < _SPARE_REQUESTS):
            break
        try:
            results += [] if pull.head in done else _check_if_unmoved(context, pull.head)
            done.add(pull.head)
        except HeldoutError as error:
            context.job.warn(f"Pull request {pull.number}: {error}")
        slowest = max(slowest, before - api.seconds_left)
    return results, [pull for pull in pulls if pull.head not in done]


def _check_if_unmoved(context: ActionContext, head: str) -> list[Result]:
    """While it waited its turn, a pull request may have been closed, pushed to, or checked by a run of its own."""
    return check_commit(context, CheckCommit(head, may_be_idle=True, consent=Consent.UNKNOWN), context.api.pulls())


def _list_unchecked(job: Job, pulls: list[Pull]) -> None:
    job.warn(f"This job could not check {plural(len(pulls), 'pull request')}. Its summary says how to.")
    job.summarise(
        "### Still to be checked under the new rules\n\n"
        "Each is checked at its next push, edit or review. To check some now, up to 50 an hour:\n\n"
        f"```sh\nfor n in {_numbers(pulls)}; do gh workflow run heldout.yml -f pull-request=$n; done\n```\n"
    )


def _numbers(pulls: list[Pull]) -> str:
    return " ".join(str(pull.number) for pull in pulls)
