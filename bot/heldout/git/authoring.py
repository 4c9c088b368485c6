"""New commits, made from git objects alone."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.temporary import temporary_folder


@contextmanager
def _staged(repo: Repo, commit: str) -> Iterator[Repo]:
    with temporary_folder() as scratch:
        staging = replace(repo, env={**repo.env, "GIT_INDEX_FILE": f"{scratch}/index"})
        staging.git("read-tree", commit)
        yield staging


def commit_files(repo: Repo, parent: str, files: Mapping[str, bytes], message: str) -> str:
    """Make a commit that changes `files`, given by path from the project's root."""
    with _staged(repo, parent) as staging:
        for path, content in files.items():
            blob = staging.text("hash-object", "-w", "--stdin", stdin=content)
            staging.git("update-index", "--add", "--cacheinfo", "100644", blob, repo.in_project(path))
        return repo.commit_tree(staging.text("write-tree"), parent, message=message)


def commit_patch(repo: Repo, parent: str, patch: bytes, name: str) -> str:
    """A patch that an editor saved with CRLF is tried without them too."""
    with _staged(repo, parent) as staging:
        for text in (patch, patch.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")):
            done = staging.run("apply", "--cached", "--whitespace=nowarn", stdin=os.fsencode(text))
            if not done.returncode:
                return repo.commit_tree(staging.text("write-tree"), parent)
    problem = os.fsdecode(done.stderr).strip().splitlines()[-1].removeprefix("error: ")
    raise UsageError(f"{name} does not apply to {parent[:7]}: {problem}. Name the commit that it fits with --start.")
