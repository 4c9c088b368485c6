"""Whether a pull request's code may run. GitHub holds some authors' workflows until a maintainer approves them.

To tell, heldout reads the commit's workflow runs, which takes `actions: read`. Without it, a change of the rules
checks only commits that heldout has checked before, and a manual run or `pull_request_target` refuses a fork's commit
that it has not. The scheduled job does check the commits that it makes itself.
"""

import contextlib

from heldout.action.context import ActionContext
from heldout.errors import HeldoutError
from heldout.github.api import Pull
from heldout.github.events import Consent
from heldout.github.state import split_comment

_AWAITING = "Not checked: its workflows await a maintainer's approval. Approve them on the pull request."
_UNSEEN = "Not checked: none of its workflows has succeeded. Run the heldout workflow for this pull request."
_UNREADABLE = "Not checked: its workflows may await approval. Approve or re-run them, or give heldout `actions: read`."


def why_held(context: ActionContext, pull: Pull, consent: Consent) -> str | None:
    """What stands in the way of running `pull`, worded for its status. None if nothing does."""
    if consent is Consent.GIVEN:
        return None
    runs = context.api.run_states(pull.head)
    # A failure proves nothing: a run also fails if its file is invalid, or if nobody approves it in time.
    if runs and runs & {"success", "in_progress"}:
        return None
    if runs and "action_required" in runs:
        return _AWAITING
    if _has_run(context, pull):
        return None
    if runs is None:
        return None if consent is Consent.ASKED and not pull.from_fork else _UNREADABLE
    return None if consent is Consent.ASKED or not (runs or pull.from_fork) else _UNSEEN


def _has_run(context: ActionContext, pull: Pull) -> bool:
    """Whether heldout's comment records a check of this very commit."""
    with contextlib.suppress(HeldoutError):
        _, state = split_comment(context.api.comment(pull.number))
        return pull.head == state.pushes.head or pull.head == state.ledger(pull.number, context.keys).head
    return False
