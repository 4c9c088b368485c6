"""Which files, and which lines of them, are to be mutated."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from heldout.config import CONFIG_FILE
from heldout.config.mutation import MutationConfig
from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.model.change import Change
from heldout.model.mutants import SkippedFile
from heldout.mutation.generate.changed import new_statements
from heldout.mutation.generate.source import python_lines
from heldout.mutation.generate.unnamed import Unnamed
from heldout.project.layout import is_beside_product, is_python_file, is_test_code, matches
from heldout.project.migrations import is_migration
from heldout.project.project import Project

LARGEST_FILE = 1_000_000
NOTHING_NEW = "the change only moves or removes its code, or edits comments, layout or types"
MIGRATION = "a migration, which is applied and not mutated"


@dataclass(frozen=True)
class Scope:
    """What is to be mutated. With neither paths nor a change, the whole project."""

    paths: tuple[str, ...] = ()  # files and folders, from the project's root
    change: Change | None = None
    repo: Repo | None = None  # where `change` can be read

    def read_earlier(self, path: str) -> bytes | None:
        """A file of the project as it was before the change, under the name that it had then."""
        assert self.repo and self.change
        old_path = {file.new_path: file.old_path for file in self.change.files}.get(self.repo.in_project(path))
        return self.repo.read(self.change.commits.merge_base, old_path) if old_path else None


@dataclass(frozen=True)
class Target:
    path: str  # from the project's root
    lines: frozenset[int] | None  # None: all
    edited: frozenset[int] | None = None  # with `lines`, those of the diff that do nothing new, such as comments


def _left_out(path: str, config: MutationConfig) -> str | None:
    if matches(path, config.exclude):
        return f"excluded in {CONFIG_FILE}"
    if config.paths:
        return None if matches(path, config.paths) else f"outside `mutation.paths` in {CONFIG_FILE}"
    return "not the product's code" if is_beside_product(path) else None


def is_in_scope(path: str, config: MutationConfig) -> bool:
    """Whether a file would be mutated, going by its name alone."""
    return path.endswith(".py") and not (is_test_code(path) or _left_out(path, config))


def source_files(project: Project, config: MutationConfig) -> list[str]:
    """Every file that would be mutated if all of it had changed."""
    named = (path for path, _ in project.files() if is_in_scope(path, config) and not unusable(project.root, path))
    return sorted(path for path in named if not _is_unasked_migration(project.root, path, [], config))


def changed_lines(project: Project, change: Change, config: MutationConfig) -> dict[str, frozenset[int] | None]:
    """For each changed file of the project, its changed lines as Python counts them. None: all of them."""
    prefix = f"{project.folder}/" if project.folder else ""
    changed: dict[str, frozenset[int] | None] = {}
    for file in change.files:
        if not (file.new_path and file.new_path.startswith(prefix)):
            continue
        path, old_path = file.new_path.removeprefix(prefix), file.old_path or file.new_path
        was_in_scope = old_path.startswith(prefix) and is_in_scope(old_path.removeprefix(prefix), config)
        if is_in_scope(path, config) and not was_in_scope:  # moved in from the tests, say, and so never mutated
            changed[path] = None
        elif file.lines and not unusable(project.root, path):
            changed[path] = python_lines((project.root / path).read_bytes(), file.lines)
        else:
            changed[path] = file.lines
    return changed


def select(project: Project, scope: Scope, config: MutationConfig) -> tuple[list[Target], list[SkippedFile]]:
    root = project.root
    named = [from_root(root, path) for path in scope.paths]
    unnamed = Unnamed.of(project, scope.repo, scope.change, config, partial(is_in_scope, config=config))
    if scope.change:
        candidates = changed_lines(project, scope.change, config) | unnamed.changed
    else:
        candidates = dict.fromkeys(path for path, _ in project.files())
    names_what_is_left_out = any(_left_out(name, config) for name in named if name != ".")
    targets, skipped = [], []
    for path, lines in sorted(candidates.items()):
        inside = not named or any(PurePosixPath(path).is_relative_to(name) for name in named)
        is_chosen = path in named or path in unnamed.paths
        if not inside or not (is_chosen or (path.endswith(".py") and not is_test_code(path))):
            continue
        reason = None if is_chosen else _left_out(path, config)
        if not (reason or is_chosen or unusable(root, path)) and _is_unasked_migration(root, path, named, config):
            reason = MIGRATION
        elif names_what_is_left_out and not matches(path, config.exclude):
            reason = None
        if reason and not scope.change:
            continue
        if reason := reason or unusable(root, path):
            skipped.append(SkippedFile(path, reason))
        elif lines == frozenset():
            skipped.append(SkippedFile(path, "the change adds or edits no line of it"))
        else:
            targets.append(Target(path, lines))
    if scope.change and scope.repo:
        targets = _narrowed(root, scope, targets, lambda path: path in unnamed.earlier or is_in_scope(path, config))
        skipped += [SkippedFile(target.path, NOTHING_NEW) for target in targets if target.lines == frozenset()]
        targets = [target for target in targets if target.lines != frozenset()]
    if not (targets or skipped or scope.change):
        where = ", ".join(scope.paths) or str(root)
        raise UsageError(f"There is no Python to mutate in {where}. Tests are never mutated unless named one by one.")
    return targets, skipped


def _is_unasked_migration(root: Path, path: str, named: list[str], config: MutationConfig) -> bool:
    """Naming its own folder asks for it."""
    folder = str(PurePosixPath(path).parent)
    is_asked = folder != "." and any(str(PurePosixPath(each)) in (path, folder) for each in (*named, *config.paths))
    return not is_asked and is_migration(path, (root / path).read_bytes())


def _narrowed(root: Path, scope: Scope, targets: list[Target], was_mutated: Callable[[str], bool]) -> list[Target]:
    """Keep the changed lines that do something new. Code counts as moved only from where it was mutated before."""
    assert scope.repo and scope.change
    prefix, earlier = scope.repo.in_project(""), {}
    now = {target.path: (root / target.path).read_bytes() for target in targets if target.lines}
    for file in scope.change.files if now else ():
        if file.old_path and file.old_path.startswith(prefix) and was_mutated(file.old_path.removeprefix(prefix)):
            path = (file.new_path or file.old_path).removeprefix(prefix)
            earlier[path] = scope.repo.read(scope.change.commits.merge_base, file.old_path) or b""
            if path not in now and not unusable(root, path):
                now[path] = (root / path).read_bytes()
    new = new_statements(earlier, now)

    def narrowed(target: Target) -> Target:
        if target.lines is None or target.path not in new:
            return target
        lines = frozenset(line for statement in new[target.path] for line in statement.lines)
        # The diff may show none of them, as when `else` becomes `finally`.
        return Target(target.path, lines & target.lines or lines, target.lines)

    return list(map(narrowed, targets))


def unusable(root: Path, path: str) -> str | None:
    """Why a file cannot be mutated, if it cannot."""
    file = root / path
    if Path(os.path.realpath(file)) != root.resolve() / path or not file.is_file():
        return "not a regular file"
    return f"larger than {LARGEST_FILE:,} bytes" if file.stat().st_size > LARGEST_FILE else None


def from_root(root: Path, path: str) -> str:
    """A Python file or a folder that the user named, as a path from the project's root."""
    file = (root / path).resolve()
    if not file.is_relative_to(root.resolve()):
        raise UsageError(f"{path} is outside the project. Run heldout in the project's root.")
    if not file.exists():
        raise UsageError(f"{path} does not exist.")
    if not file.is_dir() and not is_python_file(file):
        raise UsageError(f"{path} is not a Python file.")
    return os.path.relpath(file, root.resolve())
