"""Putting the copy of the project back as it was, so that no trial sees what an earlier one wrote."""

import contextlib
import os
import shutil

from .setting import Setting

Listing = dict[str, tuple[int, ...]]


def _is_foreign(entry: os.DirEntry[str]) -> bool:
    """Whether to leave an entry alone: bytecode looks after itself, and what is mounted in is no part of the copy."""
    if entry.name in ("__pycache__", ".git", "node_modules"):
        return True
    return entry.is_dir(follow_symlinks=False) and any(
        os.path.exists(f"{entry.path}/{name}") for name in ("pyvenv.cfg", "conda-meta")
    )


def _listing(top: str) -> Listing:
    found: Listing = {}
    pending = [top]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if _is_foreign(entry):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    found[entry.path] = ()
                    pending.append(entry.path)
                else:
                    info = entry.stat(follow_symlinks=False)
                    found[entry.path] = (info.st_size, info.st_mtime_ns, info.st_mode)
    return found


class Tidy:
    """Remembers the tree as it is now. Collection may have added to it, and a forked trial needs those files."""

    def __init__(self, setting: Setting, earlier: "Tidy | None" = None) -> None:
        self._setting = setting
        self._listing = _listing(setting.top)
        self._kept: dict[str, bytes] = {}
        for path, mark in self._listing.items():
            if earlier and mark and earlier._listing.get(path) != mark:
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    self._kept[path] = file.read()

    def changed(self) -> list[str]:
        """Paths that were added, edited or removed, parents first."""
        now = _listing(self._setting.top)
        return sorted(path for path in now.keys() | self._listing.keys() if now.get(path) != self._listing.get(path))

    def restore(self) -> bool:
        """Put the tree back, and say whether there was anything to put back."""
        changed = self.changed()
        for path in changed:
            with contextlib.suppress(OSError):
                self._put_back(path)
        return bool(changed)

    def _put_back(self, path: str) -> None:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path, ignore_errors=True)
        elif os.path.lexists(path):
            os.unlink(path)
        mark = self._listing.get(path)
        if mark == ():
            os.mkdir(path)
        elif mark:
            if path in self._kept:
                with open(path, "wb") as file:
                    file.write(self._kept[path])
                os.chmod(path, mark[2])
            else:
                shutil.copy(self._setting.pristine + path[len(self._setting.top) :], path, follow_symlinks=False)
            os.utime(path, ns=(mark[1], mark[1]), follow_symlinks=False)
