"""All that a commit holds: its own files, its submodules' and the content of its Git LFS files."""

import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from heldout.git.repo import GitError, Repo
from heldout.git.submodules import submodules_of
from heldout.model.change import Absent

_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize \d+\s*")
_LONGEST_POINTER = 1024
_IN_LFS = ":(attr:filter=lfs)"


@dataclass
class Contents:
    """What `write_commit` wrote, by path from the top."""

    files: set[str] = field(default_factory=set)  # with the submodules' files
    absent: list[Absent] = field(default_factory=list)


def write_commit(repo: Repo, commit: str, top: Path) -> Contents:
    """Write out a commit as a recursive clone would. What cannot be had stays an empty folder or an LFS pointer."""
    contents = Contents(set(repo.files(commit)))
    contents.absent += _fill_large_files(repo, commit, top, repo.export(commit, top, _IN_LFS))
    for module in submodules_of(repo, commit):
        folder = top / module.path
        if folder.resolve() != top.resolve() / module.path or not folder.is_dir():
            raise GitError(f"Commit {commit[:7]} has a link or a file in the way of the submodule {module.path}.")
        try:
            inner = write_commit(repo.submodule(module), module.commit, folder)
        except GitError as error:
            contents.absent.append(Absent(module.path, f"The submodule is empty. {error}"))
            continue
        contents.files.update(f"{module.path}/{path}" for path in inner.files)
        contents.absent += (Absent(f"{module.path}/{each.path}", each.why) for each in inner.absent)
    return contents


def absent_from_working_tree(repo: Repo) -> list[Absent]:
    """The submodules and LFS files that a checkout has not fetched."""
    large = os.fsdecode(repo.run("ls-files", "-z", "--", _IN_LFS).stdout).split("\0")[:-1]
    absent = [
        Absent(path, "It is only a Git LFS pointer. Run `git lfs pull`.") for path in large if _pointee(repo.top / path)
    ]
    for module in submodules_of(repo, "HEAD") if (repo.top / ".gitmodules").exists() else ():
        folder = repo.top / module.path
        if folder.is_dir() and not any(folder.iterdir()):
            absent.append(Absent(module.path, "The submodule is empty. Run `git submodule update --init --recursive`."))
    return absent


def _fill_large_files(repo: Repo, commit: str, top: Path, paths: list[str]) -> list[Absent]:
    """Replace each pointer among `paths` with its content. Returns those that stay pointers."""
    wanted = {path: name for path in paths if (name := _pointee(top / path))}
    if not wanted:
        return []
    common = repo.top / repo.text("rev-parse", "--git-common-dir")
    store = common / repo.text("config", "--default=lfs", "lfs.storage") / "objects"
    stored = {path: store / name[:2] / name[2:4] / name for path, name in wanted.items()}
    why = "The server does not have it."
    try:
        if not all(file.is_file() for file in stored.values()):
            repo.fetch_large_files(commit)
    except GitError:
        why = "Check that git-lfs is installed, and that the repository's own LFS server has it and is within quota."
    for path, file in stored.items():
        if file.is_file():
            shutil.copyfile(file, top / path)
    problem = f"It is only a Git LFS pointer, as its content could not be fetched. {why}"
    return [Absent(path, problem) for path, file in stored.items() if not file.is_file()]


def _pointee(file: Path) -> str | None:
    """The name of the LFS object that a file points to, if it is a pointer. No link is followed."""
    if file.resolve() != file or not file.is_file() or file.stat().st_size > _LONGEST_POINTER:
        return None
    pointer = _POINTER.fullmatch(file.read_bytes())
    return pointer[1].decode() if pointer else None
