"""Which files of a project its code gets to see, and private copies of them."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

# A folder that holds a file of this name has plain hidden cases in it, and is never copied.
PRIVATE_MARKER = ".heldout-private"
_LEFT_OUT = frozenset(
    {".git", ".hg", ".heldout", ".tox", ".nox", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".import_linter_cache"}
)
_NOT_OURS = ("pyvenv.cfg", "conda-meta", PRIVATE_MARKER)
_KEY_PREFIX = b"AGE-SECRET-KEY-1"
_LARGEST_KEY_FILE = 2048


def walk_tree(tree: Path, *, bytecode: bool = False) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Folders, files and links with their relative paths, parents first. Links are not followed."""
    pending = [""]
    while pending:
        folder = pending.pop()
        try:
            entries = sorted(os.scandir(tree / folder), key=lambda entry: entry.name)
        except PermissionError:
            continue
        for entry in entries:
            if (
                entry.name in _LEFT_OUT
                or entry.name == "node_modules"
                or (entry.name == "__pycache__" and not bytecode)
            ):
                continue
            if entry.is_dir(follow_symlinks=False):
                if any(os.path.lexists(f"{entry.path}/{name}") for name in _NOT_OURS):
                    continue
                pending.append(f"{folder}{entry.name}/")
            elif not (entry.is_symlink() or entry.is_file()):
                continue
            yield folder + entry.name, entry


def copy_tree(tree: Path, destination: Path, *, bytecode: bool) -> None:
    """Ignored files come too, since builds and tests need them; keys and plain hidden cases never do."""
    destination.mkdir()
    for path, entry in walk_tree(tree, bytecode=bytecode):
        target = f"{destination}/{path}"
        if entry.is_symlink():
            os.symlink(os.readlink(entry), target)
        elif entry.is_dir():
            os.mkdir(target)
        else:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                _copy_file(entry, target)


def _copy_file(entry: os.DirEntry[str], target: str) -> None:
    info = entry.stat()
    if info.st_size <= _LARGEST_KEY_FILE and not entry.name.endswith((".py", ".pyc")):
        with open(entry, "rb") as file:
            if _KEY_PREFIX in file.read():
                return
    shutil.copyfile(entry, target)
    os.chmod(target, stat.S_IMODE(info.st_mode) & 0o777)
    os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))


def remove_tree(folder: Path) -> None:
    """Remove a folder that the project's code wrote to, whatever permissions it left."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, folders, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in folders):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
        shutil.rmtree(folder, ignore_errors=True)
