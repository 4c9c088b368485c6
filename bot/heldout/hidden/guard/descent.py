"""Whether a pull request's lock is a true successor of the base's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from heldout.git.repo import Repo
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.lock import Lock, LockInvalid
from heldout.hidden.sealed.stores.base import BlobDamaged
from heldout.hidden.sealed.versions import Version, open_lock
from heldout.sandbox.secrets import KEY_VARIABLE

_BAD_BLOB = "The blob that the lock names is missing or damaged. Commit .heldout/ as heldout wrote it."
_CATCH_UP = "Merge the base, take its .heldout/hidden.lock, and run `heldout hidden seal DIR --merge`."


class Rejected(Exception):
    """The pull request's own lock or blob is at fault. The message is published."""


@contextmanager
def rejecting() -> Iterator[None]:
    """Blame the pull request for a bad lock or blob. Only its own may be read in here, never the base's."""
    try:
        yield
    except LockInvalid as error:
        raise Rejected(str(error)) from None
    except BlobDamaged:
        raise Rejected(_BAD_BLOB) from None


def check_signature(lock: Lock, keys: Keys) -> None:
    if keys.find(lock.key) is None:
        raise Rejected(
            f"The lock is not signed with the maintainers' key. If this is a rekey, put both keys in {KEY_VARIABLE}."
        )
    with rejecting():
        lock.authenticate(keys)


def check_before_reading(lock: Lock, base: Version, keys: Keys) -> None:
    """Check all that the lock alone can show, before the store that it names is contacted."""
    check_signature(lock, keys)
    if lock.blob in base.blobs:
        raise Rejected("The lock goes back to an older version of the hidden set. Restore the base's lock.")
    if lock.key != base.lock.key and lock.key in base.cases.key_ids:
        raise Rejected(f"The lock is signed with a key that a rekey has replaced. {_CATCH_UP}")


def successor(lock: Lock, base: Version, repo: Repo, commit: str, keys: Keys, env: Mapping[str, str]) -> Version:
    """Open the set, which must follow `base` by any number of seals. A store that is down raises, blaming nobody."""
    with rejecting():
        version = open_lock(lock, repo, commit, keys, env)
    known = len(base.blobs)
    if version.blobs[:known] != base.blobs or version.cases.history[:known] != base.cases.history:
        raise Rejected(f"The lock does not descend from the base's, so merging it would undo other work. {_CATCH_UP}")
    return version
