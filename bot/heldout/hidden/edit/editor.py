"""The hidden set of a working tree, and the one way in which a new version of it is saved."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from heldout.atomic import write_atomically
from heldout.config import load_config
from heldout.errors import MeasureError, RefusedError, UsageError
from heldout.git.repo import Repo
from heldout.hidden.edit.privacy import protect_key_file
from heldout.hidden.sealed.changes import amendments_after, compare, file_edits
from heldout.hidden.sealed.contents import CaseSet, HistoryStep, Revision, now
from heldout.hidden.sealed.keys import Key, Keys, require_keys
from heldout.hidden.sealed.lock import (
    BLOBS,
    FOLDER,
    GIT_SETTINGS,
    LOCK_FILE,
    REMOVAL_FILE,
    Lock,
    LockInvalid,
    parse_lock,
    policy_digest,
)
from heldout.hidden.sealed.stores import open_store
from heldout.hidden.sealed.versions import Version, load_version, lock_content, open_lock, read_lock, seal_set
from heldout.sandbox.secrets import key_file


@dataclass(frozen=True)
class SetEditor:
    repo: Repo
    env: Mapping[str, str] = field(repr=False)

    @classmethod
    def at(cls, root: Path, env: Mapping[str, str]) -> "SetEditor":
        editor = cls(Repo.discover(root), env)
        if (root / FOLDER).is_symlink():
            raise UsageError(f"{FOLDER} is a link, and git would commit only the link. Make it a real folder.")
        if (file := key_file(env)) and file.is_file():
            protect_key_file(file)
        return editor

    @property
    def lock_file(self) -> Path:
        return self.repo.root / LOCK_FILE

    @property
    def has_set(self) -> bool:
        return self.lock_file.exists() or self._is_left_out

    @property
    def _is_left_out(self) -> bool:
        return self.repo.left_out(self.repo.in_project(LOCK_FILE)) is not None

    def lock(self) -> Lock:
        content = lock_content(self.repo, None)
        if content is None:
            raise UsageError(
                f"There is no hidden set in {self.repo.root}. Run this in the project's root, "
                "or make one with `heldout hidden init --key-file FILE`."
            )
        return parse_lock(content)

    @cached_property
    def keys(self) -> Keys:
        """The maintainer's keys. They are read once, since the key file may be a pipe from a password manager."""
        return require_keys(self.env)

    def current(self) -> Version:
        return open_lock(self.lock(), self.repo, None, self.keys, self.env)

    def start(self, key: Key, reason: str | None = None) -> Version:
        """Save an empty set, in place of any that is here."""
        config, time = load_config(self.repo.root), now()
        first = Revision(None, time, self._author(), key.id, (HistoryStep.START,), reason)
        lock = Lock(secrets.token_hex(8), "", None, self.last_committed(), config.hidden.store, policy_digest(config))
        with self._exclusive():
            version = self._commit(lock, CaseSet(secrets.token_hex(32), time, history=(first,)), key)
            (self.repo.root / REMOVAL_FILE).unlink(missing_ok=True)
        return version

    def save(
        self,
        previous: Version,
        cases: CaseSet,
        *,
        reason: str | None = None,
        lock: Lock | None = None,
        key: Key | None = None,
        time: datetime | None = None,
    ) -> Version:
        """Seal `cases` as the version after `previous`, and add that to the history.

        `lock` is the previous one with another store or policy, and `key` is for a rekey.
        """
        old = previous.lock
        lock, key = lock or old, key or old.authenticate(self.keys)
        steps = compare(previous.cases, cases).steps
        if key.id != old.key:
            steps += (HistoryStep.REKEY,)
        if (lock.policy, lock.store) != (old.policy, old.store):
            steps += (HistoryStep.POLICY,)
        steps = steps or (HistoryStep.NOTE,)
        edits = file_edits(previous.cases.layout, cases.layout)
        revision = Revision(old.blob, time or now(), self._author(), key.id, steps, reason, edits)
        cases = replace(cases, history=(*previous.cases.history, revision))
        if committed := self._committed(previous):
            cases = replace(cases, amendments=amendments_after(committed, cases))
        with self._exclusive():
            if self.lock() != old:
                raise RefusedError("Another command changed the hidden set while this one ran. Run this one again.")
            return self._commit(replace(lock, parent=old.blob), cases, key)

    def remove(self) -> None:
        """Remove the set, leaving a signed note that shows the guard that the key's holder did this."""
        with self._exclusive():
            lock = self.lock()
            key = lock.authenticate(self.keys)
            if self.last_committed() != lock.blob:
                raise RefusedError(f"{LOCK_FILE} is not committed, so removing it would lose cases. Commit it first.")
            write_atomically(self.repo.root / REMOVAL_FILE, lock.removal_note(key))
            self.lock_file.unlink()
            shutil.rmtree(self.repo.root / BLOBS, ignore_errors=True)

    def _commit(self, lock: Lock, cases: CaseSet, key: Key) -> Version:
        """Store the blob, then write the lock in one step: until then the set is as it was."""
        for path, content in GIT_SETTINGS.items():
            if not (self.repo.root / path).exists():
                write_atomically(self.repo.root / path, content)
        blob = open_store(lock.store, self.repo, None, self.env).put(seal_set(cases, key))
        lock = replace(lock, blob=blob).signed_with(key)
        write_atomically(self.lock_file, lock.render())
        return Version(lock, cases)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        if self._is_left_out:
            raise UsageError(
                f"This sparse checkout leaves out {FOLDER}/, so the hidden set cannot be changed here. "
                f"Run `git sparse-checkout add {FOLDER}` first."
            )
        folder = self.repo.root / FOLDER
        folder.mkdir(exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)

    def _author(self) -> str:
        return self.repo.run("config", "user.name").stdout.decode(errors="replace").strip()

    def last_committed(self) -> str | None:
        """The blob of the last lock that was committed, even if it has since been deleted."""
        found = self._last_lock()
        return found[1].blob if found else None

    def _committed(self, previous: Version) -> CaseSet | None:
        """The set as last committed, so that all seals since count as one amendment. None: it never was."""
        found = self._last_lock()
        if found is None or found[1].set_id != previous.lock.set_id:
            return None
        commit, lock = found
        if lock.blob in previous.blobs[:-1]:
            with suppress(MeasureError):  # its key may have been replaced since
                return load_version(self.repo, commit, self.keys, self.env).cases
        return previous.cases

    def _last_lock(self) -> tuple[str, Lock] | None:
        path = f":(literal){self.repo.in_project(LOCK_FILE)}"
        commit = self.repo.run("log", "-1", "--format=%H", "--diff-filter=AM", "-m", "-s", "--", path).stdout.split()
        try:
            return (commit[0].decode(), read_lock(self.repo, commit[0].decode())) if commit else None
        except LockInvalid:
            return None
