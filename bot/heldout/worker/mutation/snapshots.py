"""The files as they were at each pause. A fork copies memory alone, so they are put back before every trial."""

import contextlib
import hashlib
import marshal
import os
import shutil
import stat
import time
from collections.abc import Collection
from typing import Any

from .setting import NEW_PROCESS, Setting

Mark = tuple[Any, ...]  # the mode; then a link's target, a folder's time, or a file's size and time
Listing = dict[str, Mark]
_FOREIGN = ("__pycache__", ".git", "node_modules")  # bytecode looks after itself, and the others are mounted in
_MOST_KEPT = 1 << 30  # bytes
_CLOCK_TICK = 0.01  # two writes within it may leave a file the same time


class FileSnapshots:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._kept: dict[int, Listing] = {}
        self._bytes = 0

    def keep(self, step: int, held: Collection[str] = ()) -> None:
        """Remember the files as they are. Those `held` open must come back as the very same, even if deleted."""
        setting, now = self._setting, self._listing()
        first = now if step == NEW_PROCESS else self._at(NEW_PROCESS)
        for path, mark in now.items():
            is_pristine = path.startswith(f"{setting.top}/") and first.get(path) == mark
            if stat.S_ISREG(mark[0]) and not is_pristine:
                self._save(path, mark)
        for path in now.keys() & held:
            os.makedirs(os.path.dirname(self._second_name(path, step)), exist_ok=True)
            _remove(self._second_name(path, step))
            os.link(path, self._second_name(path, step))
        with open(f"{setting.kept}/{step}.files", "wb") as file:
            marshal.dump(now, file)

    def restore(self, step: int) -> None:
        then, now = self._at(step), self._listing()
        changed = [] if then == now else [path for path in then | now if then.get(path) != now.get(path)]
        for path in sorted(changed):
            old, new = then.get(path), now.get(path)
            if new and not (old and stat.S_IFMT(old[0]) == stat.S_IFMT(new[0]) != stat.S_IFLNK):
                _remove(path)
            if old:
                self._put_back(path, old, step)
        for folder in {*changed, *map(os.path.dirname, changed)}:
            if folder in then and stat.S_ISDIR(then[folder][0]):
                os.utime(folder, ns=(then[folder][1],) * 2)

    def _at(self, step: int) -> Listing:
        if step not in self._kept:
            with open(f"{self._setting.kept}/{step}.files", "rb") as file:
                self._kept[step] = marshal.loads(file.read())
        return self._kept[step]

    def _listing(self) -> Listing:
        places = {place: os.stat(place) for place in self._setting.places if os.path.isdir(place)}
        found: Listing = {place: (info.st_mode, info.st_mtime_ns) for place, info in places.items()}
        pending = [(place, info.st_dev) for place, info in places.items()]
        while pending:
            folder, device = pending.pop()
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    info = entry.stat(follow_symlinks=False)
                    if stat.S_ISREG(info.st_mode):
                        found[entry.path] = info.st_mode, info.st_size, info.st_mtime_ns
                    elif stat.S_ISLNK(info.st_mode):
                        found[entry.path] = info.st_mode, os.readlink(entry)
                    elif not stat.S_ISDIR(info.st_mode):
                        found[entry.path] = (info.st_mode,)
                    elif info.st_dev == device and not self._is_foreign(entry):
                        found[entry.path] = info.st_mode, info.st_mtime_ns
                        pending.append((entry.path, device))
        return found

    def _is_foreign(self, folder: os.DirEntry[str]) -> bool:
        if not folder.path.startswith(f"{self._setting.top}/"):
            return folder.name == "__pycache__"
        markers = (f"{folder.path}/{name}" for name in ("pyvenv.cfg", "conda-meta"))
        return folder.name in _FOREIGN or any(os.access(marker, os.F_OK) for marker in markers)

    def _saved(self, path: str, mark: Mark) -> str:
        return f"{self._setting.kept}/{hashlib.blake2b(ascii((path, mark)).encode(), digest_size=16).hexdigest()}"

    def _second_name(self, path: str, step: int) -> str:
        """A hard link cannot leave its mount, so it lies in the one folder there that is not put back."""
        place = next(place for place in self._setting.places if path.startswith(f"{place}/"))
        return f"{place}/__pycache__/{os.path.basename(self._saved(path, (step,)))}"

    def _save(self, path: str, mark: Mark) -> None:
        if os.access(self._saved(path, mark), os.F_OK):
            return
        self._bytes += mark[1]
        if self._bytes > _MOST_KEPT:
            raise OSError("The tests have written too much to keep.")
        shutil.copyfile(path if os.access(path, os.R_OK) else os.devnull, self._saved(path, mark))
        time.sleep(min(_CLOCK_TICK, max(0.0, mark[2] / 1e9 + _CLOCK_TICK - time.time())))

    def _put_back(self, path: str, mark: Mark, step: int) -> None:
        setting, mode = self._setting, mark[0]
        if stat.S_ISLNK(mode):
            os.symlink(mark[1], path)
            return
        if stat.S_ISDIR(mode):
            os.makedirs(path, exist_ok=True)
        elif stat.S_ISREG(mode):
            if os.access(self._second_name(path, step), os.F_OK):
                _remove(path)
                os.link(self._second_name(path, step), path)
            if os.access(path, os.F_OK):
                os.chmod(path, stat.S_IRWXU)
            saved = self._saved(path, mark)
            shutil.copyfile(saved if os.access(saved, os.F_OK) else setting.pristine + path[len(setting.top) :], path)
            os.utime(path, ns=(mark[2], mark[2]))
        elif not os.path.lexists(path):
            os.mknod(path, mode)
        os.chmod(path, stat.S_IMODE(mode))


def _remove(path: str) -> None:
    """Remove whatever is there, however a test has locked it."""
    if os.path.isdir(path) and not os.path.islink(path):
        os.chmod(path, stat.S_IRWXU)
        for name in os.listdir(path):
            _remove(f"{path}/{name}")
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)
