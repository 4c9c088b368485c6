"""The files and lines that a change touches."""

import os
import re

from heldout.git.repo import Repo
from heldout.model.change import Change, Commits, FileChange

# Plumbing, so that no setting or attribute of the repository changes what is seen.
_DIFF = ("diff-tree", "-r", "--find-renames", "-l10000", "--no-abbrev")
_HEADER = re.compile(rb"^(?:index (\w+)\.\.(\w+)|@@ -\S+ \+(\d+)(?:,(\d+))? @@)", re.MULTILINE)


def change_between(repo: Repo, base: str, head: str) -> Change:
    """What `head` changed since it left `base`. Both are commit ids, and `repo` must take new objects."""
    commits = Commits(base, repo.merge_base(base, head), head)
    lines = _changed_lines(repo, commits)
    fields = iter(os.fsdecode(repo.git(*_DIFF, "--raw", "-z", commits.merge_base, head)).split("\0")[:-1])
    files = []
    for meta in fields:
        _, _, old_blob, new_blob, status = meta.split()
        path = next(fields)
        new_path = next(fields) if status.startswith("R") else path
        # A file renamed to `.py` from something else is new as Python.
        touched = lines.get((old_blob, new_blob)) or lines.get(("0" * len(old_blob), new_blob), [])
        if old_blob == new_blob and path.endswith(".py"):
            touched = []
        files.append(
            FileChange(None if status == "A" else path, None if status == "D" else new_path, frozenset(touched))
        )
    return Change(commits, tuple(files))


def differing_paths(repo: Repo, old: str, new: str) -> dict[str, str]:
    """Each path that differs between any two commits, with its mode in `new`. It reads no file's content."""
    fields = os.fsdecode(repo.git("diff-tree", "-r", "--raw", "-z", "--no-renames", old, new)).split("\0")[:-1]
    return {path: meta.split()[1] for meta, path in zip(fields[::2], fields[1::2], strict=True)}


def _changed_lines(repo: Repo, commits: Commits) -> dict[tuple[str, str], list[int]]:
    """Changed lines by pair of blobs, which spares parsing quoted names. Line endings alone are no change."""
    options = ("--patch", "--unified=0", "--full-index", "--text", "--ignore-cr-at-eol")
    patch = repo.git(*_DIFF, *options, commits.merge_base, commits.head, "--", "*.py")
    lines: dict[tuple[str, str], list[int]] = {}
    current: list[int] = []
    for old, new, start, count in _HEADER.findall(patch):
        if old:
            current = lines[old.decode(), new.decode()] = []
        else:
            current.extend(range(int(start), int(start) + int(count or 1)))
    return lines
