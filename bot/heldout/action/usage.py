"""What the bot's comments record of the hidden set's use."""

import functools
from collections.abc import Callable
from datetime import datetime, timedelta

from heldout.action.context import ActionContext
from heldout.github.api import Pull
from heldout.github.ledger import Ledger
from heldout.github.state import split_comment
from heldout.hidden.rotation.plan import Usage
from heldout.hidden.sealed.contents import now
from heldout.hidden.sealed.versions import Version

RECENT = timedelta(days=30)
_MOST_OLDER_PULLS = 500  # each costs a request, of 1,000 an hour; leaving one out only puts a rotation off


def read_usage(context: ActionContext, version: Version, time: datetime, lifetime: timedelta) -> Usage:
    """A case from before `lifetime` is worn anyway, so no older pull request is read."""
    pulls = sorted(context.api.pulls("all"), key=lambda pull: pull.updated, reverse=True)
    recent = [_ledger(context, pull) for pull in pulls if time - pull.updated <= RECENT]
    older = [pull for pull in pulls[len(recent) :] if time - pull.updated <= lifetime][:_MOST_OLDER_PULLS]
    ledgers = [*recent, *(_ledger(context, pull) for pull in older)]
    return Usage(
        {blob: sum(ledger.evaluations_of(blob) for ledger in ledgers) for blob in version.blobs},
        lambda case: any(ledger.may_fail(case) for ledger in recent),
    )


def recent_failures(context: ActionContext) -> Callable[[str], bool]:
    """For the guard, which asks only about a rotation. Until it does, nothing is read."""

    @functools.cache
    def ledgers() -> list[Ledger]:
        return [_ledger(context, pull) for pull in context.api.pulls("all") if now() - pull.updated <= RECENT]

    return lambda case: any(ledger.may_fail(case) for ledger in ledgers())


def _ledger(context: ActionContext, pull: Pull) -> Ledger:
    return split_comment(context.api.comment(pull.number))[1].ledger(pull.number, context.keys)
