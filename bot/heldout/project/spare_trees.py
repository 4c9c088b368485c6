"""Copies of a project's files that are put back as they were and used again, which is far quicker than copying."""

import contextlib
import itertools
import os
import stat
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from heldout.project.tree import copy_files
from heldout.temporary import remove_tree, remove_within, temporary_folder

Entries = Iterable[tuple[str, os.DirEntry[str]]]
_REMOVERS = 4


class CopiedTree:
    def __init__(self, path: Path, entries: Entries, *, read_only: bool) -> None:
        path.parent.mkdir(parents=True)
        copied, kept = itertools.tee(entries)
        copy_files(copied, path, read_only=read_only)
        self.path, self._entries = path, list(kept)
        self._marks = {name: _mark(f"{path}/{name}") for name in ("", *dict(self._entries))}

    def restore(self) -> None:
        """Undo whatever was done to it. Nothing may be running there."""
        intact, pending = set(), [""]
        while pending:
            name = pending.pop()
            mark = _mark(f"{self.path}/{name}")
            if mark != self._marks.get(name):
                remove_within(self.path.parent, f"{self.path.name}/{name}")
                continue
            intact.add(name)
            if mark and stat.S_ISDIR(mark[0]):
                pending += (os.path.join(name, inner) for inner in os.listdir(f"{self.path}/{name}"))
        copy_files((entry for entry in self._entries if entry[0] not in intact), self.path)
        self._marks |= {name: _mark(f"{self.path}/{name}") for name in self._marks.keys() - intact}


def _mark(path: str) -> tuple[int, ...] | None:
    """What any change to a file would change: no program can set its change time. A folder's content is left out."""
    try:
        info = os.lstat(path)
    except OSError:
        return None
    if stat.S_ISDIR(info.st_mode):
        with contextlib.suppress(OSError):  # not every file system has attributes
            return info.st_mode, len(os.listxattr(path))
        return (info.st_mode,)
    return info.st_mode, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


class SpareTrees(contextlib.ExitStack):
    """Keeps each copy for the next run of the same kind. None outlasts it."""

    def __init__(self) -> None:
        super().__init__()
        self._free: dict[Hashable, list[CopiedTree]] = {}
        self._turn = threading.Lock()
        self._removers = ThreadPoolExecutor(_REMOVERS)

    def __exit__(self, *error: Any) -> None:
        self.discard()
        self._removers.shutdown()
        super().__exit__(*error)

    def discard(self) -> None:
        """Remove the copies that are not in use, beside whatever comes next: most of that is waiting for the disk."""
        with self._turn:
            for free in self._free.values():
                while free:
                    self._removers.submit(remove_tree, free.pop().path)

    @contextlib.contextmanager
    def borrow(
        self, kind: Hashable, name: str, walk: Callable[[], Entries], *, read_only: bool = False
    ) -> Iterator[Path]:
        """A copy of what `walk` finds, in a folder called `name`."""
        with self._turn:
            free = self._free.setdefault((kind, read_only), [])
            tree = free.pop() if free else None
        if tree:
            tree.restore()
        else:
            tree = CopiedTree(self.enter_context(temporary_folder()) / "copy" / name, walk(), read_only=read_only)
        try:
            yield tree.path
        finally:
            free.append(tree)
