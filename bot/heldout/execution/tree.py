"""Which files of a project its code gets to see, and private copies of them."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

# A folder that holds a file of this name has plain hidden cases in it, and is never copied.
PRIVATE_MARKER = ".heldout-private"
_LEFT_OUT = frozenset(
    {".git", ".hg", ".heldout", ".tox", ".nox", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".import_linter_cache"}
)
_NOT_OURS = ("pyvenv.cfg", "conda-meta", PRIVATE_MARKER)
_KEY_FILE_START = b"# heldout key "
_LARGEST_SEARCHED = 1 << 20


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
    secrets = key_marks()
    for path, entry in walk_tree(tree, bytecode=bytecode):
        if entry.is_dir(follow_symlinks=False):
            os.mkdir(f"{destination}/{path}")
        else:
            copy_entry(entry, f"{destination}/{path}", secrets)


def copy_entry(entry: os.DirEntry[str], target: str, secrets: Collection[bytes]) -> None:
    """A link or a file, unless it is a key file or holds one of `secrets`."""
    if entry.is_symlink():
        return os.symlink(os.readlink(entry), target)
    with contextlib.suppress(FileNotFoundError, PermissionError):
        info = entry.stat()
        if info.st_size > _LARGEST_SEARCHED:
            shutil.copyfile(entry, target)
        else:
            with open(entry, "rb") as file:
                content = file.read()
            if content.startswith(_KEY_FILE_START) or any(secret in content for secret in secrets):
                return None
            with open(target, "xb") as copy:
                copy.write(content)
        os.chmod(target, stat.S_IMODE(info.st_mode) & 0o777)
        os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))
    return None


def key_path() -> Path | None:
    named = os.environ.get("HELDOUT_KEY_FILE")
    return Path(os.path.realpath(os.path.expanduser(named))) if named else None


def key_marks() -> frozenset[bytes]:
    """The keys that this process was given, as a file would hold them. A project may have age keys of its own."""
    text = os.fsencode(os.environ.get("HELDOUT_KEY", ""))
    if (file := key_path()) and file.is_file():
        with contextlib.suppress(OSError), file.open("rb") as stream:
            text += b"\n" + stream.read(_LARGEST_SEARCHED).replace(b"\0", b"")
    keys = re.findall(rb"AGE-SECRET-KEY-1[0-9A-Z]+", text)
    return frozenset(form for key in keys for form in (key, key.decode().encode("utf-16-le")[:-1]))
