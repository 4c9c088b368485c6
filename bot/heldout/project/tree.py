"""Which files of a project its code gets to see, and private copies of them."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from heldout.git.repo import PRIVATE_MARKER
from heldout.sandbox.secrets import AGE_KEY, LARGEST_KEY_FILE, key_marks

_NEVER = frozenset({".git", ".hg", ".heldout"})
# Of these folders, and of one that holds a marker, only what is committed is the project's.
_TOOLS_FOLDERS = frozenset(
    {"node_modules", ".tox", ".nox", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".import_linter_cache"}
)
_MARKERS = ("pyvenv.cfg", "conda-meta", PRIVATE_MARKER)
_KEY_FILE = re.compile(rb"# heldout key \w+\s+" + AGE_KEY.pattern.encode())


def walk_tree(
    tree: Path,
    committed: Collection[str] = (),
    *,
    bytecode: bool = False,
    excluded: Callable[[str], bool] = lambda path: False,
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Folders, files and links with their relative paths, parents first. Links are not followed.

    No name and no marker hides a path in `committed`, or a commit could keep its own code from being run.
    `excluded` hides all but its Python files.
    """
    holders = _folders_of(committed)
    code = {path for path in committed if path.endswith(".py")}
    code |= _folders_of(code)
    pending = [("", False)]
    while pending:
        folder, only_committed = pending.pop()
        try:
            entries = sorted(os.scandir(tree / folder), key=lambda entry: entry.name)
        except PermissionError:
            continue
        for entry in entries:
            path, is_folder = folder + entry.name, entry.is_dir(follow_symlinks=False)
            if entry.name in _NEVER or not (is_folder or entry.is_symlink() or entry.is_file()):
                continue
            foreign = only_committed or _is_foreign(entry, bytecode=bytecode)
            if foreign and path not in committed and path not in holders:
                continue
            if path not in code and excluded(path):
                continue
            if is_folder:
                pending.append((f"{path}/", foreign))
            yield path, entry


def _folders_of(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def _is_foreign(entry: os.DirEntry[str], *, bytecode: bool) -> bool:
    if entry.name in _TOOLS_FOLDERS or (entry.name == "__pycache__" and not bytecode):
        return True
    return entry.is_dir(follow_symlinks=False) and any(os.path.lexists(f"{entry.path}/{name}") for name in _MARKERS)


def copy_files(files: Iterable[tuple[str, os.DirEntry[str]]], destination: Path, *, read_only: bool = False) -> None:
    """Copy what a walk found into a folder that lacks it. Keys stay behind."""
    destination.mkdir(exist_ok=True)
    secrets = key_marks()
    for path, entry in files:
        if entry.is_dir(follow_symlinks=False):
            os.mkdir(f"{destination}/{path}")
        else:
            copy_entry(entry, f"{destination}/{path}", secrets, read_only=read_only)


def copy_entry(entry: os.DirEntry[str], target: str, secrets: Collection[bytes], *, read_only: bool = False) -> None:
    """Copy a link or a file, unless it is a key file or holds one of `secrets`.

    `read_only` promises that nothing will write to the copy, so a large file may share the original's content.
    """
    if entry.is_symlink():
        return os.symlink(os.readlink(entry), target)
    with contextlib.suppress(FileNotFoundError, PermissionError):
        info = entry.stat()
        if info.st_size > LARGEST_KEY_FILE:
            if read_only:
                with contextlib.suppress(OSError):  # another file system, or another user's file
                    return os.link(entry, target)
            shutil.copyfile(entry, target)
        else:
            with open(entry, "rb") as file:
                content = file.read()
            if any(secret in content for secret in secrets) or (
                _KEY_FILE.match(content) and not target.endswith(".py")
            ):
                return None
            with open(target, "xb") as copy:
                copy.write(content)
        os.chmod(target, stat.S_IMODE(info.st_mode) & 0o777)
        os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))
    return None
