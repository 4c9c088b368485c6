"""Checks that no push to the pull request asked for: by hand, or because the rules changed."""

from dataclasses import replace

from heldout.action.context import ActionContext, Result
from heldout.action.pull_request.checking import check_commit
from heldout.action.pull_request.state import rules_changed
from heldout.config.hidden import HiddenConfig
from heldout.errors import RefusedError, UsageError
from heldout.github.api import Api, Pull, StatusState
from heldout.github.events import BranchMoved, CheckCommit, CheckPull
from heldout.github.job import Job
from heldout.github.state import join_comment, split_comment
from heldout.hidden.guard.approval import is_maintainer
from heldout.hidden.sealed.keys import require_keys
from heldout.model.text import plural


def check_by_hand(context: ActionContext, request: CheckPull) -> list[Result]:
    pull = context.api.pull(request.number)
    if not pull.is_open:
        raise UsageError(f"Pull request {pull.number} is closed. Reopen it first.")
    if request.grant and context.job.is_rerun:  # any writer may run a maintainer's job again
        context.job.warn("A job that is run again grants nothing. Start the workflow afresh to grant more.")
    elif request.grant:
        branch = pull.base if context.is_listed(pull.base) else context.api.default_branch
        _grant(context.api, context.job, context.policy(context.remote.branch(branch)), pull, request)
    return check_commit(context, CheckCommit(pull.head), context.api.pulls())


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
    remote = context.remote
    if not (context.is_listed(push.branch) and rules_changed(remote, push.before, remote.branch(push.branch))):
        context.job.log("Nothing to do. The push changed no rules that a status depends on.")
        return []
    open_pulls = context.api.pulls()
    newest_first = sorted(open_pulls, key=lambda pull: pull.updated, reverse=True)
    heads = dict.fromkeys(pull.head for pull in newest_first if pull.base == push.branch)
    # All of them first: if this job is stopped halfway, no pass under the old rules is left standing.
    for head in heads:
        context.set_status(head, StatusState.PENDING, "The rules changed. Waiting to be checked again.")
    # Their verdicts are on their own statuses, and say nothing against the commit that was pushed.
    return [result.excused() for head in heads for result in check_commit(context, CheckCommit(head), open_pulls)]
