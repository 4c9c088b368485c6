"""Whether a pull request's lock is a true successor of the base's."""

from collections.abc import Mapping

from heldout.git.repo import Repo
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.lock import Lock, LockInvalid
from heldout.hidden.sealed.stores.base import BlobDamaged
from heldout.hidden.sealed.versions import Version, open_lock
from heldout.sandbox.secrets import KEY_VARIABLE

_CATCH_UP = "Merge the base, take its .heldout/hidden.lock, and run `heldout hidden seal DIR --merge`."


class Rejected(Exception):
    """The pull request's own lock or blob is at fault. The message is published."""


def check_signature(lock: Lock, keys: Keys) -> None:
    if keys.find(lock.key) is None:
        raise Rejected(
            f"The lock is not signed with the maintainers' key. If this is a rekey, put both keys in {KEY_VARIABLE}."
        )
    try:
        lock.authenticate(keys)
    except LockInvalid as error:
        raise Rejected(str(error)) from None


def check_before_reading(lock: Lock, base: Version, keys: Keys) -> None:
    """All that the lock alone can show, before the store that it names is contacted."""
    check_signature(lock, keys)
    if lock.blob in base.blobs:
        raise Rejected("The lock goes back to an older version of the hidden set. Restore the base's lock.")
    if lock.key != base.lock.key and lock.key in base.cases.key_ids:
        raise Rejected(f"The lock is signed with a key that a rekey has replaced. {_CATCH_UP}")


def successor(lock: Lock, base: Version, repo: Repo, commit: str, keys: Keys, env: Mapping[str, str]) -> Version:
    """Any number of seals may lie between the two. A store that is down is nobody's fault, and is raised as it is."""
    try:
        version = open_lock(lock, repo, commit, keys, env)
    except BlobDamaged:
        raise missing_blob() from None
    known = len(base.blobs)
    if version.blobs[:known] != base.blobs or version.cases.history[:known] != base.cases.history:
        raise Rejected(f"The lock does not descend from the base's, so merging it would undo other work. {_CATCH_UP}")
    return version


def missing_blob() -> Rejected:
    return Rejected("The blob that the lock names is missing or damaged. Commit .heldout/ as heldout wrote it.")
