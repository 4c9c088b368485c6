"""Which files, and which lines of them, are to be mutated."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from heldout.config import CONFIG_FILE
from heldout.config.mutation import MutationConfig
from heldout.errors import UsageError
from heldout.execution.tree import walk_tree
from heldout.git.repo import Repo
from heldout.model.change import Change
from heldout.model.mutants import SkippedFile
from heldout.mutation.globs import matches

LARGEST_FILE = 1_000_000
_TEST_FILE = re.compile(r"test_.*\.py|.*_tests?\.py|tests?\.py|conftest\.py")
_TEST_FOLDERS = frozenset({"test", "tests"})
# At the project's root only: inside a package these names are source like any other.
_NOT_PRODUCT = frozenset(
    {"benchmarks", "build", "dist", "doc", "docs", "example", "examples", "noxfile.py", "setup.py", "testing"}
)


@dataclass(frozen=True)
class Scope:
    """With neither paths nor a change, the whole project."""

    paths: tuple[str, ...] = ()  # files and folders, from the project's root
    change: Change | None = None
    repo: Repo | None = None  # where `change` can be read


@dataclass(frozen=True)
class Target:
    path: str  # from the project's root
    lines: frozenset[int] | None  # None: all


def is_test_code(path: str) -> bool:
    *folders, name = path.split("/")
    return bool(_TEST_FILE.fullmatch(name)) or not _TEST_FOLDERS.isdisjoint(folders) or folders[:1] == ["testing"]


def _left_out(path: str, config: MutationConfig) -> str | None:
    if matches(path, config.exclude):
        return f"excluded in {CONFIG_FILE}"
    if config.paths:
        return None if matches(path, config.paths) else f"outside `mutation.paths` in {CONFIG_FILE}"
    top = path.partition("/")[0]
    return "not the product's code" if top in _NOT_PRODUCT or top.startswith(".") else None


def source_files(root: Path, config: MutationConfig) -> list[str]:
    """Every file that would be mutated if all of it had changed."""
    paths = (path for path, entry in walk_tree(root) if path.endswith(".py") and not entry.is_dir())
    return sorted(
        path for path in paths if not (is_test_code(path) or _left_out(path, config) or _unusable(root, path))
    )


def select(root: Path, folder: str, scope: Scope, config: MutationConfig) -> tuple[list[Target], list[SkippedFile]]:
    named = [_from_root(root, path) for path in scope.paths]
    candidates: dict[str, frozenset[int] | None]
    if scope.change:
        prefix = f"{folder}/" if folder else ""
        changed = [file for file in scope.change.files if file.lines and (file.new_path or "").startswith(prefix)]
        candidates = {(file.new_path or "").removeprefix(prefix): file.lines for file in changed}
    else:
        candidates = dict.fromkeys(path for path, entry in walk_tree(root) if not entry.is_dir())
    targets, skipped = [], []
    for path, lines in sorted(candidates.items()):
        inside = not named or any(PurePosixPath(path).is_relative_to(name) for name in named)
        if not path.endswith(".py") or not inside or (is_test_code(path) and path not in named):
            continue
        reason = None if path in named else _left_out(path, config)
        if (
            reason
            and named
            and not matches(path, config.exclude)
            and any(_left_out(name, config) for name in named if name != ".")
        ):
            reason = None  # the user named a folder that is left out by default
        if reason and not scope.change:
            continue
        if reason := reason or _unusable(root, path):
            skipped.append(SkippedFile(path, reason))
        else:
            targets.append(Target(path, lines))
    if not (targets or skipped or scope.change):
        where = ", ".join(scope.paths) or str(root)
        raise UsageError(f"There is no Python to mutate in {where}. Tests are never mutated unless named one by one.")
    return targets, skipped


def _unusable(root: Path, path: str) -> str | None:
    file = root / path
    if file.resolve() != root.resolve() / path or not file.is_file():
        return "not a regular file"
    return f"larger than {LARGEST_FILE:,} bytes" if file.stat().st_size > LARGEST_FILE else None


def _from_root(root: Path, path: str) -> str:
    file = (root / path).resolve()
    if not file.is_relative_to(root.resolve()):
        raise UsageError(f"{path} is outside the project. Run heldout in the project's root.")
    if not file.exists():
        raise UsageError(f"{path} does not exist.")
    if not file.is_dir() and file.suffix != ".py":
        raise UsageError(f"{path} is not a Python file.")
    return os.path.relpath(file, root.resolve())
