"""From a lock to its set, and from a set to its blob."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from heldout.errors import MeasureError
from heldout.git.repo import Repo
from heldout.hidden.sealed.contents import CaseSet
from heldout.hidden.sealed.keys import Key, Keys
from heldout.hidden.sealed.lock import LARGEST_LOCK, LOCK_FILE, Lock, LockInvalid, parse_lock
from heldout.hidden.sealed.sealing import SealBroken, seal, unseal
from heldout.hidden.sealed.stores import open_store
from heldout.limited import TooLarge

SET_FORMAT = 2  # format 1 has no `amendments`
_PURPOSE = "hidden set"
_BLOCK = 16 * 1024


@dataclass(frozen=True)
class Version:
    """An authenticated lock, and the set that it names."""

    lock: Lock
    cases: CaseSet

    @property
    def blobs(self) -> tuple[str, ...]:
        """The blob of each revision in the history, this one last."""
        return (*(revision.parent for revision in self.cases.history if revision.parent), self.lock.blob)


def seal_set(cases: CaseSet, key: Key) -> bytes:
    import pydantic

    record = {"format": SET_FORMAT, "set": pydantic.TypeAdapter(CaseSet).dump_python(cases, mode="json")}
    return seal(Keys((key,)), zlib.compress(json.dumps(record).encode()), _PURPOSE, block=_BLOCK)


def unseal_set(blob: bytes, key: Key) -> CaseSet:
    import pydantic

    record = json.loads(zlib.decompress(unseal(Keys((key,)), blob, _PURPOSE, "The hidden set")))
    if record["format"] not in (1, SET_FORMAT):
        raise SealBroken(f"The hidden set has format {record['format']}, which needs another release of heldout.")
    try:
        cases = pydantic.TypeAdapter(CaseSet).validate_json(json.dumps(record["set"]))
    except pydantic.ValidationError:  # its message would quote the cases
        raise SealBroken("The hidden set was sealed by a later release of heldout. Upgrade this one.") from None
    paths = [*cases.active, *cases.reserve, *(file.path for file in cases.archive)]
    paths += [path for amendment in cases.amendments for path in amendment.before]
    if any(path.startswith("/") or {"..", ".git"} & set(PurePosixPath(path).parts) for path in paths):
        raise SealBroken("The hidden set names a file outside its own folder. Restore an earlier version from git.")
    return cases


def open_lock(lock: Lock, repo: Repo, commit: str | None, keys: Keys, env: Mapping[str, str]) -> Version:
    """Authenticate a lock and open its set. `commit` is where the lock was read; None is the working tree."""
    key = lock.authenticate(keys)  # first, because the lock says which store to send credentials to
    return Version(lock, unseal_set(open_store(lock.store, repo, commit, env).get(lock.blob), key))


def has_lock(repo: Repo, commit: str) -> bool:
    """Whether there is a lock. A damaged one or a link counts: it must end in an error, not in "not set up"."""
    return bool(repo.entries(commit, repo.in_project(LOCK_FILE)))


def lock_content(repo: Repo, commit: str | None) -> bytes | None:
    """The lock of a commit, or with None of the working tree, if it is a plain file."""
    path = repo.in_project(LOCK_FILE)
    try:
        return repo.read(commit, path, LARGEST_LOCK) if commit else repo.read_working(path, LARGEST_LOCK)
    except TooLarge:
        raise LockInvalid(f"{LOCK_FILE} is damaged: it is larger than any lock. Restore it from git.") from None


def read_lock(repo: Repo, commit: str) -> Lock:
    content = lock_content(repo, commit)
    if content is not None:
        return parse_lock(content)
    if has_lock(repo, commit):
        raise LockInvalid(f"{LOCK_FILE} is not a plain file. Restore it from git.")
    raise MeasureError(f"Commit {commit[:12]} has no hidden set.")


def load_version(repo: Repo, commit: str, keys: Keys, env: Mapping[str, str]) -> Version:
    return open_lock(read_lock(repo, commit), repo, commit, keys, env)
