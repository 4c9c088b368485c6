"""Keeping keys and plain cases out of commits."""

import os
import re
from pathlib import Path

from heldout.atomic import write_atomically
from heldout.errors import RefusedError, UsageError
from heldout.git.repo import PRIVATE_MARKER, NotARepository, Repo
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.lock import FOLDER
from heldout.limited import read_limited
from heldout.model.text import plural

_LARGEST_IGNORE_FILE = 20_000_000


def _enclosing(folder: Path) -> Repo | None:
    try:
        return Repo.discover(folder)
    except NotARepository:
        return None


def _tracked(repo: Repo, path: Path) -> int:
    return repo.git("ls-files", "-z", "--", str(path), env={"GIT_LITERAL_PATHSPECS": "1"}).count(b"\0")


def _append_line(file: Path, line: bytes) -> None:
    content = read_limited(file, _LARGEST_IGNORE_FILE) if file.exists() else b""
    if content.splitlines()[-1:] != [line]:
        gap = b"\n" if content and not content.endswith(b"\n") else b""
        write_atomically(file, content + gap + line + b"\n")


def check_folder(repo: Repo, folder: Path) -> None:
    """Refuse a folder whose cases could not be kept from the project's readers."""
    path = folder.resolve()
    if repo.root.resolve().is_relative_to(path) or (repo.root / FOLDER).resolve() == path:
        raise UsageError(f"{folder} holds the project's own files. Give the hidden cases a folder to themselves.")
    if path.is_relative_to(repo.top.resolve()) and (count := _tracked(repo, path)):
        raise RefusedError(
            f"git tracks {plural(count, 'file')} in {folder}, so anyone who reads the repository could read the cases. "
            f"Run `git rm -r --cached {folder}` and try again. If they were ever pushed, write new ones."
        )


def protect_folder(folder: Path) -> None:
    """Hide a folder from git, and from the copies of the project that its code runs in."""
    around = _enclosing(folder)
    if around is None and not os.access(folder, os.W_OK):
        return
    # Files that another repository tracks are there on purpose: a private repository of plain cases.
    if around is None or not _tracked(around, folder.resolve()):
        _append_line(folder / ".gitignore", b"*")
    if not (folder / PRIVATE_MARKER).exists():
        (folder / PRIVATE_MARKER).touch()


def protect_key_file(file: Path) -> bool:
    """Have git ignore a key file, which need not exist yet. Says whether it lies in a repository."""
    path = file.resolve()
    around = _enclosing(path.parent)
    if around is None:
        return False
    if _tracked(around, path):
        raise RefusedError(
            f"git tracks the key file {file}. Run `git rm --cached {file}`. "
            "If the key was ever pushed, replace it with `heldout hidden rekey`."
        )
    if not _ignored(around, path):
        name = os.fsencode(around.in_project(path.name))
        exclude = around.top / around.text("rev-parse", "--git-path", "info/exclude")
        _append_line(exclude, b"/" + re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", name))
    if not _ignored(around, path):
        raise RefusedError(f"A .gitignore rule would let git commit {file}. Keep the key outside the repository.")
    return True


def _ignored(repo: Repo, path: Path) -> bool:
    return repo.run("check-ignore", "--quiet", "--", str(path)).returncode == 0


def write_key_file(file: Path, keys: Keys) -> bool:
    """Write keys to a new file, never over another. Says whether it lies in a repository."""
    file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    inside = protect_key_file(file)
    try:
        handle = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise UsageError(f"{file} already exists, and a key is never written over a file. Name a new one.") from None
    with os.fdopen(handle, "w") as stream:
        stream.write(keys.text())
        stream.flush()
        os.fsync(handle)
    return inside
