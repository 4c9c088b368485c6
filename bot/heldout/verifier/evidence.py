"""All that the model is shown of a pull request. Nothing here has access to a hidden set."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from heldout.errors import MeasureError
from heldout.git.repo import PRIVATE_MARKER, Repo
from heldout.hidden.sealed.lock import FOLDER
from heldout.sandbox.secrets import masked
from heldout.verifier.agent_log import read_agent_log

_LONGEST_INTENT = 4000
# The sealed set, and generated files that would use up the limit and tell a reviewer nothing.
_NOT_SHOWN = (f"**/{FOLDER}/**", "**/*.lock", "**/package-lock.json")


@dataclass(frozen=True)
class Evidence:
    intent: str
    diff: str
    agent_log: str | None
    notes: tuple[str, ...]  # what was left out


def gather(
    repo: Repo, start: str, head: str | None, intent: str, log_file: Path | None, limit: int, env: Mapping[str, str]
) -> Evidence:
    """Collect what to show. With no `head` it is the working tree, less its untracked files: they may hold anything."""
    diff = masked(_diff(repo, start, head), env)
    if not diff:
        raise MeasureError("The change has nothing to show a model.")
    if len(diff) > limit:
        # An opinion of one part would pass for an opinion of the whole.
        raise MeasureError(f"The diff has {len(diff):,} characters, and `verifier.max_characters` is {limit:,}.")
    notes = []
    if head is None and repo.git("ls-files", "--others", "--exclude-standard", "--", "*.py"):
        notes.append("Untracked files were not shown. Use `git add` on those that belong to the change.")
    intent = masked(intent.strip(), env)
    if not intent:
        notes.append("The change states no intent.")
    elif len(intent) > _LONGEST_INTENT:
        notes.append(f"Only the first {_LONGEST_INTENT:,} characters of the stated intent were shown.")
    log = None
    if log_file:
        try:
            log = masked(read_agent_log(log_file), env)
        except MeasureError as error:
            notes.append(f"The agent's log was not shown. {error}")
    if log and len(log) > limit // 2:
        notes.append(f"The middle of the agent's log was left out: it has {len(log):,} characters.")
        # Its end has the test runs.
        log = f"{log[: limit // 8]}\n[left out]\n{log[-3 * limit // 8 :]}"
    return Evidence(intent[:_LONGEST_INTENT], diff, log, tuple(notes))


def _diff(repo: Repo, start: str, head: str | None) -> str:
    command = ("diff-tree", "-r", start, head) if head else ("diff-index", start)
    left_out = [f":(exclude,glob){pattern}" for pattern in _NOT_SHOWN]
    left_out += [f":(exclude,literal){folder}/" for folder in _private_folders(repo, start, head)]
    patch = repo.git(*command, "--patch", "--find-renames", "--unified=8", "--", repo.folder or ".", *left_out)
    return patch.decode(errors="replace").replace("\r\n", "\n")


def _private_folders(repo: Repo, start: str, head: str | None) -> set[str]:
    """Folders of plain hidden cases, in case someone has forced one into git."""
    paths = [entry.path for commit in (start, head) if commit for entry in repo.entries(commit)]
    if head is None:
        paths += os.fsdecode(repo.git("ls-files", "-z", "--cached", "--others", "--", f"*{PRIVATE_MARKER}")).split("\0")
    return {posixpath.dirname(path) or "." for path in paths if posixpath.basename(path) == PRIVATE_MARKER}
