"""Temporary folders, which may hold plain hidden cases, and the removal of those that a killed run left."""

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "heldout-tmp-"


def _default_parent() -> str:
    """A runner's own folder, which is on disk: its /tmp may be in memory, and too small for environments."""
    runners = os.environ.get("RUNNER_TEMP", "")
    return runners if os.path.isdir(runners) else tempfile.gettempdir()


@contextlib.contextmanager
def temporary_folder(parent: str | None = None) -> Iterator[Path]:
    """A private folder. It stays locked while it is in use, and the kernel lifts the lock however the run ends."""
    folder = Path(tempfile.mkdtemp(prefix="heldout-new-", dir=parent or _default_parent())).resolve()
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        # Only now does it get a name that another run would sweep.
        folder = folder.rename(folder.with_name(_PREFIX + folder.name.removeprefix("heldout-new-")))
        yield folder
    finally:
        remove_tree(folder)
        os.close(handle)


def sweep(parent: str | None = None) -> None:
    """Remove this user's temporary folders that no run holds any more."""
    for folder in Path(parent or _default_parent()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(handle).st_uid == os.getuid():
                    remove_tree(folder)
            finally:
                os.close(handle)


def remove_within(folder: Path, path: str) -> None:
    """Remove whatever is at `path`, unless a link on the way leads out of the folder."""
    target = folder / path
    if not target.parent.resolve().is_relative_to(folder):
        return
    if target.is_dir() and not target.is_symlink():
        remove_tree(target)
    elif os.path.lexists(target):
        target.unlink()


def remove_tree(folder: Path) -> None:
    """Remove a folder that the project's code wrote to, whatever permissions and depth it left. No link is followed."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink() or not folder.is_dir():
        return
    # What is left is locked or too deep. Each inner folder is opened up and moved to the top, where it is emptied.
    with contextlib.suppress(OSError):
        folder.chmod(stat.S_IRWXU)
        pending = [folder]
        while pending:
            for entry in list(os.scandir(pending.pop())):
                if entry.is_dir(follow_symlinks=False):
                    os.chmod(entry, stat.S_IRWXU)
                    pending.append(Path(entry).rename(tempfile.mkdtemp(dir=folder)))
    shutil.rmtree(folder, ignore_errors=True)
