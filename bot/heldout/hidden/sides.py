"""The rules at a ref and the rules in the working tree, for a maintainer to compare."""

from dataclasses import dataclass

from heldout.config import CONFIG_FILE
from heldout.errors import UsageError
from heldout.hidden.sets import Version, has_lock, open_lock, read_lock
from heldout.hidden.workspace import Workspace


@dataclass(frozen=True)
class Side:
    name: str
    version: Version | None  # None: there is no set
    config: bytes


def older_and_newer(workspace: Workspace, ref: str) -> tuple[Side, Side]:
    repo = workspace.repo
    commit, config = repo.resolve(ref), repo.root / CONFIG_FILE
    there = Side(
        ref,
        open_lock(read_lock(repo, commit), repo, commit, workspace.keys(), workspace.env)
        if has_lock(repo, commit)
        else None,
        repo.read(commit, repo.in_project(CONFIG_FILE)) or b"",
    )
    here = Side(
        "the working tree",
        workspace.current() if workspace.lock_file.exists() else None,
        config.read_bytes() if config.is_file() else b"",
    )
    if not (here.version or there.version):
        raise UsageError(f"Neither {ref} nor the working tree has a hidden set. Run this in the project's root.")
    if here.version and there.version and here.version.lock.blob != there.version.lock.blob:
        if here.version.lock.blob in there.version.blobs:
            return here, there
        if there.version.lock.blob in here.version.blobs:
            return there, here
    ahead = commit != repo.resolve("HEAD") and not repo.run("merge-base", "--is-ancestor", "HEAD", commit).returncode
    return (here, there) if ahead else (there, here)
