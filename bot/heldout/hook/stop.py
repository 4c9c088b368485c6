"""From an agent's event to the reason for which it should go on, if there is one."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from heldout.deadline import Deadline
from heldout.errors import HeldoutError, UsageError
from heldout.git.diff import differing_paths
from heldout.git.repo import NotARepository, Repo
from heldout.hook.memory import Memory
from heldout.model.text import printable
from heldout.project.layout import in_test_folder
from heldout.project.pytest_settings import SETTINGS_FILES

SECONDS = 22  # with the start and the clearing up, within the 25 that are promised
_MOST_TOLD = 5
_CLOSING = (
    "Mend the code first, and only then add a missing test, or it may pin the fault. Do not change what a test "
    "expects just to make it pass. If a change of behaviour is intended, leave it, and tell the user plainly what "
    "changed and why."
)


def reason_to_go_on(event: Mapping[str, Any], base: str | None, deadline: Deadline) -> str | None:
    """Each thing is told once: once the agent has stopped again, it is not brought up in later turns."""
    session = str(event.get("session_id") or event.get("sessionId") or "")
    is_answered = event.get("stop_hook_active", event.get("stopHookActive"))
    with _repo(event).scratch_objects() as repo:
        commit = _start_of_the_work(repo, base)
        memory = Memory.of(repo, commit)
        if is_answered:
            memory.heard(session)
            return None
        snapshot = repo.snapshot()
        paths = list(differing_paths(repo, commit, snapshot))
        if not any(each.endswith((".py", *SETTINGS_FILES)) or in_test_folder(each) for each in paths):
            return None
        if (tree := repo.tree_id(snapshot)) != memory.tree:
            from heldout.hook.checking import check_in_time

            check_in_time(repo, commit, snapshot, memory, deadline)
            memory.tree = tree
    new = [text for key, text in memory.found.items() if key not in memory.told.get(session, ())]
    if is_answered is None:  # this agent does not say when it stops again
        memory.heard(session)
    memory.save()
    if not new:
        for note in memory.notes:
            print(printable(f"heldout: {note}"), file=sys.stderr)
        return None
    numbered = (f"{number}. {text}" for number, text in enumerate(new[:_MOST_TOLD], 1))
    more = [f"There are {len(new) - _MOST_TOLD:,} more, which those commands show."] * (len(new) > _MOST_TOLD)
    where = f" Run the commands in {repo.folder}/." if repo.folder else ""
    return printable("\n".join([f"heldout checked your change.{where}", *numbered, *more, *memory.notes, _CLOSING]))


def _repo(event: Mapping[str, Any]) -> Repo:
    """The project around the current folder, which an agent may have left for one within it."""
    try:
        repo = Repo.discover(Path.cwd())
    except NotARepository:
        if not isinstance(event.get("cwd"), str):
            raise
        repo = Repo.discover(Path(event["cwd"]))
    folders = [each for each in (repo.root, *repo.root.parents) if each.is_relative_to(repo.top)]
    marked = (
        each
        for marks in ([".heldout.yml"], SETTINGS_FILES)
        for each in folders
        if any(os.path.isfile(each / name) for name in marks)
    )
    return Repo(repo.top, "/".join(next(marked, repo.top).relative_to(repo.top).parts))


def _start_of_the_work(repo: Repo, base: str | None) -> str:
    """Where the branch left its base. In a shallow clone that cannot tell, its oldest commit."""
    head, default = repo.resolve("HEAD"), repo.default_branch()
    names = [base] if base else [f"origin/{default}", *[default] * (default != repo.current_branch())]
    starts, problem = [], None
    for name in names:
        try:
            starts.append(repo.merge_base(repo.resolve(name), head))
        except HeldoutError as error:
            problem = error
    if starts:
        return min(starts, key=lambda each: int(repo.text("rev-list", "--count", f"{each}..{head}")))
    if repo.is_shallow():
        return repo.text("rev-list", "--max-parents=0", head).split()[0]
    if base or default != repo.current_branch():
        raise UsageError(str(problem))
    return head
