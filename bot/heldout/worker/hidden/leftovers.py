"""What a run has left behind in its sandbox: files, processes, sockets and shared memory."""

import contextlib
import os
import re
import shutil
import stat
import time

Snapshot = dict[str, tuple[int, ...]]  # by path: its mode, then what any change of it would change
_SECONDS_TO_DIE = 0.5
_SHARED_MEMORY = ("/proc/sysvipc/shm", "/proc/sysvipc/sem", "/proc/sysvipc/msg")
_SOCKETS = ("/proc/net/tcp", "/proc/net/tcp6")  # a closed one holds its port for a minute


class Leftovers:
    def __init__(self, of_servers: list[str], *, own_network: bool) -> None:
        """Watch every place that can be written to, but for the folders `of_servers`."""
        with open("/proc/self/mounts", errors="surrogateescape") as table:
            mounts = {_unescaped(row[1]): row for row in map(str.split, table)}
        self._mounts = set(mounts)
        self._places = [
            path
            for path, (_, _, kind, options, *_) in mounts.items()
            if options.startswith("rw") and kind not in ("proc", "devpts") and path not in of_servers
        ]
        self._tables = (*_SHARED_MEMORY, *(_SOCKETS if own_network else ()))
        self._processes, self.pristine = _processes(), self.snapshot()

    def snapshot(self) -> Snapshot:
        found: Snapshot = {}
        pending = list(self._places)
        while pending:
            path = pending.pop()
            with contextlib.suppress(OSError):
                info = os.lstat(path)
                if not stat.S_ISCHR(info.st_mode):
                    found[path] = (info.st_mode, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
                if stat.S_ISDIR(info.st_mode):
                    pending += [entry.path for entry in os.scandir(path) if entry.path not in self._mounts]
        return found

    def is_anything_alive(self) -> bool:
        deadline = time.monotonic() + _SECONDS_TO_DIE
        while _processes() - self._processes:
            if time.monotonic() > deadline:
                return True
            time.sleep(0.001)
        return any(map(_has_rows, self._tables))

    def remove_files(self, before: Snapshot, after: Snapshot) -> bool:
        """Remove whatever the sandbox did not start with. False: that leaves it other than it was `before` the run."""
        for path in sorted(after.keys() - self.pristine.keys()):
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(path) if stat.S_ISDIR(after[path][0]) else os.unlink(path)
        compared = {path: 2 if stat.S_ISDIR(before[path][0]) else None for path in self.pristine}
        return all(after.get(path, ())[:parts] == before[path][:parts] for path, parts in compared.items())


def _processes() -> set[str]:
    return set(filter(str.isdigit, os.listdir("/proc")))


def _has_rows(table: str) -> bool:
    with contextlib.suppress(FileNotFoundError), open(table) as file:
        return len(file.readlines()) > 1
    return False


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), path)
