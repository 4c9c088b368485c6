"""What the bot's comments record of the hidden set's use."""

import functools
from collections.abc import Callable
from datetime import datetime, timedelta

from heldout.action.workplace import Workplace
from heldout.github.api import Pull
from heldout.github.ledger import Ledger
from heldout.github.state import split_comment
from heldout.hidden.caseset import now
from heldout.hidden.sets import Version
from heldout.upkeep.rotation_plan import Usage

RECENT = timedelta(days=30)
_MOST_OLDER_PULLS = 500  # each costs a request, of 1,000 an hour; leaving one out only puts a rotation off


def read_usage(place: Workplace, version: Version, time: datetime, lifetime: timedelta) -> Usage:
    """A case from before `lifetime` is worn anyway, so no older pull request is read."""
    pulls = sorted(place.api.pulls("all"), key=lambda pull: pull.updated, reverse=True)
    recent = [_ledger(place, pull) for pull in pulls if time - pull.updated <= RECENT]
    older = [pull for pull in pulls[len(recent) :] if time - pull.updated <= lifetime][:_MOST_OLDER_PULLS]
    ledgers = [*recent, *(_ledger(place, pull) for pull in older)]
    return Usage(
        {blob: sum(ledger.evaluations_of(blob) for ledger in ledgers) for blob in version.blobs},
        lambda case: any(ledger.may_fail(case) for ledger in recent),
    )


def recent_failures(place: Workplace) -> Callable[[str], bool]:
    """For the guard, which asks only about a rotation. Until it does, nothing is read."""

    @functools.cache
    def ledgers() -> list[Ledger]:
        return [_ledger(place, pull) for pull in place.api.pulls("all") if now() - pull.updated <= RECENT]

    return lambda case: any(ledger.may_fail(case) for ledger in ledgers())


def _ledger(place: Workplace, pull: Pull) -> Ledger:
    return split_comment(place.api.comment(pull.number))[1].ledger(pull.number, place.keys)
