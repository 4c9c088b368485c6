"""What the bot's comments record of the hidden set's use."""

import functools
from collections.abc import Callable
from datetime import datetime, timedelta

from heldout.github.api import Api, Pull
from heldout.github.ledger import Ledger
from heldout.github.state import split_comment
from heldout.hidden.rotation.plan import Usage
from heldout.hidden.sealed.contents import now
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.versions import Version

RECENT = timedelta(days=30)
_MOST_OLDER_PULLS = 500  # each costs a request, of 1,000 an hour; leaving one out only puts a rotation off


def read_usage(api: Api, keys: Keys, version: Version, time: datetime, lifetime: timedelta) -> Usage:
    """Sum up the ledgers of the pull requests within `lifetime`. A case from before that is worn anyway."""
    pulls = sorted(api.pulls("all"), key=lambda pull: pull.updated, reverse=True)
    recent = [_ledger(api, keys, pull) for pull in pulls if time - pull.updated <= RECENT]
    older = [pull for pull in pulls[len(recent) :] if time - pull.updated <= lifetime][:_MOST_OLDER_PULLS]
    ledgers = [*recent, *(_ledger(api, keys, pull) for pull in older)]
    return Usage(
        {blob: sum(ledger.evaluations_of(blob) for ledger in ledgers) for blob in version.blobs},
        lambda case: any(ledger.may_fail(case) for ledger in recent),
    )


def recent_failures(api: Api, keys: Keys | None) -> Callable[[str], bool]:
    """A test of whether a case failed lately. Nothing is read until the guard asks, which it does for a rotation."""

    @functools.cache
    def ledgers() -> list[Ledger]:
        return [_ledger(api, keys, pull) for pull in api.pulls("all") if now() - pull.updated <= RECENT]

    return lambda case: any(ledger.may_fail(case) for ledger in ledgers())


def _ledger(api: Api, keys: Keys | None, pull: Pull) -> Ledger:
    return split_comment(api.comment(pull.number))[1].ledger(pull.number, keys)
