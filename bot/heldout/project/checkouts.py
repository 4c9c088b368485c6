"""A project's working tree and its other commits, on the environment that it already has."""

import os
import weakref
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from heldout.config import load_config
from heldout.errors import MeasureError
from heldout.git.contents import absent_from_working_tree, write_commit
from heldout.git.repo import Repo
from heldout.project.environment import Environment
from heldout.project.interpreter import find_interpreter
from heldout.project.project import Project
from heldout.project.stand_in import StandIn
from heldout.project.tree import copy_entry, walk_tree
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.secrets import key_marks
from heldout.temporary import temporary_folder


def checked_out(
    repo: Repo, python: str | None, isolation: Isolation, environment: Environment | None = None
) -> Project:
    """The working tree as git sees it. Unless an `environment` is given, it has the one that its config asks for."""
    # A committed `python` would be started outside the sandbox, and its settings say what the sandbox shows.
    for name in (".venv", "venv") if isolation is Isolation.SANDBOX and not python else ():
        if (
            os.path.lexists(repo.root / name / "bin/python")
            and repo.run("ls-files", "--", repo.in_project(name)).stdout
        ):
            raise MeasureError(
                f"{name} holds files that are committed, so it cannot be trusted as the project's environment. "
                "Name another with --python."
            )
    interpreter = find_interpreter(repo.root, python)
    environment = environment or Environment.of(load_config(repo.root).environment, os.environ)
    project = Project(repo.top, repo.top, repo.folder, interpreter, isolation, repo.working_files(), environment)
    if project.committed is None:
        return project
    git = StandIn.of(repo, "HEAD", working_tree=True)
    if not repo.has_unwatched_files():
        return replace(project, git=git, absent=tuple(absent_from_working_tree(repo)))
    # The files on disk are not those that git would commit, so those are written out, for as long as they are used.
    stack = ExitStack()
    weakref.finalize(git, stack.close)
    with repo.scratch_objects() as scratch:
        snapshot = scratch.snapshot()
        whole = stack.enter_context(version_of(project, scratch, snapshot, snapshot))
    return replace(whole, git=git, environment=environment)


@contextmanager
def version_of(project: Project, repo: Repo, commit: str, present: str | None) -> Iterator[Project]:
    """The project at `commit`, with what a build added to `project.tree`, which holds the commit `present`."""
    with temporary_folder() as holder, closing(StandIn.of(repo, commit)) as git:
        tree = holder / "tree"
        contents = write_commit(repo, commit, tree)
        if present:
            add_build_products(
                project.tree, tree, repo.files(present).union(project.committed or ()), project.is_excluded
            )
        version = replace(project, tree=tree, environment=project.environment.at(repo, commit), pool=None)
        absent = tuple(contents.absent)
        yield replace(version, committed=frozenset(contents.files), git=git, absent=absent)


def add_build_products(
    built: Path, tree: Path, tracked: Container[str] = (), excluded: Callable[[str], bool] = lambda path: False
) -> None:
    """Copy what `tree` lacks, such as `_version.py` or a compiled module. Nothing is replaced, and no link followed.

    No code may write to `tree` afterwards.
    """
    secrets = key_marks()
    for path, entry in walk_tree(built, excluded=excluded):
        target = tree / path
        if path in tracked or entry.is_dir(follow_symlinks=False) or os.path.lexists(target):
            continue
        if target.parent.resolve() != target.parent or any(parent.is_file() for parent in target.parents):
            continue
        if entry.is_symlink() and not Path(entry).resolve().is_relative_to(built):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        copy_entry(entry, str(target), secrets, read_only=True)
