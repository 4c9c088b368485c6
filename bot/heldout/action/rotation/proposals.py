"""A pull request that the scheduled job makes, from a branch of its own."""

import time
from collections.abc import Callable

from heldout.action.context import ActionContext, Result
from heldout.action.pull_request.checking import check_commit
from heldout.errors import MeasureError
from heldout.git.remote import Remote
from heldout.git.repo import GitError
from heldout.github.api import Api
from heldout.github.events import CheckCommit
from heldout.github.proposals import ProposedPull

_SECONDS_FOR_HEAD = 30


def proposal_for(api: Api, folder: str, purpose: str) -> ProposedPull:
    """The pull request for `purpose`. Each project of a repository has its own."""
    suffix = "".join(letter if letter.isalnum() else "-" for letter in folder)
    return ProposedPull(api, f"heldout/{purpose}" + (f"-{suffix}" if suffix else ""))


def push_unless(remote: Remote, branch: str, holds: Callable[[str], bool], commit: Callable[[], str]) -> str:
    """The branch's tip, after replacing it with a new commit unless it `holds` what is wanted already."""

    def tip() -> str | None:
        if found := remote.branches(branch).get(branch):
            remote.commit(found)
        return found

    if (before := tip()) and holds(before):
        return before
    head = commit()
    try:
        remote.push(head, branch, before)
    except GitError:
        if (after := tip()) and holds(after):  # another job got there first
            return after
        raise
    return head


def open_and_check(context: ActionContext, proposal: ProposedPull, head: str, title: str, body: str) -> list[Result]:
    """Open the pull request and check it here, as GitHub holds back the runs of one that a job's own token opened."""
    number = proposal.keep_open(title, body)
    context.job.log(f"Pull request {number}: {title}.")
    for _ in range(_SECONDS_FOR_HEAD):
        pulls = context.api.pulls()
        if any(pull.head == head for pull in pulls):
            return check_commit(context, CheckCommit(head, may_be_idle=True), pulls)
        time.sleep(1)  # a pull request's head follows a push by a moment
    raise MeasureError(f"Pull request {number} did not move to the commit that was pushed. Run the job again.")
