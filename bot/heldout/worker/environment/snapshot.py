"""The files and servers as `setup` left them, kept so that they can be put back."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator

from ..mutation.supervise import children
from .files import State, state_of, states
from .servers import Postgres, Redis, Unrestorable, server_of

_MOST_BYTES = 1 << 30


class ServerSnapshot:
    def __init__(self, folders: list[str], store: str) -> None:
        servers = [server_of(pid) for pid in children()]
        self._postgres = [each for each in servers if isinstance(each, Postgres)]
        self._redis = [each for each in servers if isinstance(each, Redis)]
        if not all(each.keeps_data_in(folders) for each in self._postgres):
            raise Unrestorable
        self._folders, self._store = folders, store
        self._states: dict[str, State] = {}
        self._saved: set[str] = set()

    @classmethod
    def take(cls, before: dict[str, dict[str, State]], store: str) -> "ServerSnapshot | None":
        """`before` has the folders as `setup` found them. None: it left something that cannot be put back."""
        with contextlib.suppress(Unrestorable, OSError):
            snapshot = cls(list(before), store)
            with snapshot._stopped(keeps_data=True):
                snapshot._save({f"{top}/{path}": state for top in before for path, state in before[top].items()})
            return snapshot
        return None

    def put_back(self) -> bool:
        with contextlib.suppress(Unrestorable, OSError):
            for server in self._redis:
                server.empty()
            with self._stopped(keeps_data=False):
                self._restore()
            return True
        return False

    @contextlib.contextmanager
    def _stopped(self, *, keeps_data: bool) -> Iterator[None]:
        for server in self._postgres:
            server.stop(keeps_data=keeps_data)
        try:
            yield
        finally:
            for server in self._postgres:
                server.start()

    def _now(self) -> dict[str, State]:
        return {f"{top}/{path}": state for top in self._folders for path, state in states(top).items()}

    def _save(self, before: dict[str, State]) -> None:
        self._states = self._now()
        new = {path: os.lstat(path) for path, state in self._states.items() if before.get(path) != state}
        if sum(info.st_size for info in new.values()) > _MOST_BYTES:
            raise Unrestorable
        for path, info in new.items():
            if stat.S_IFMT(info.st_mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                os.makedirs(os.path.dirname(self._store + path), exist_ok=True)
                _copy(path, self._store + path)
                self._saved.add(path)

    def _restore(self) -> None:
        now = self._now()
        differing = [path for path, state in self._states.items() if now.get(path) != state]
        if not self._saved.issuperset(differing):
            raise Unrestorable
        for path, state in now.items():
            if state != self._states.get(path) and os.path.lexists(path):
                (os.unlink if state else shutil.rmtree)(path)
        for path in differing:
            _copy(self._store + path, path)
            self._states[path] = state_of(path)


def _copy(source: str, target: str) -> None:
    """A folder comes without what it holds."""
    if state_of(source):
        shutil.copy2(source, target, follow_symlinks=False)
    else:
        os.mkdir(target)
        shutil.copymode(source, target)
