"""Source whose name does not show it: scripts with no `.py`, and files elsewhere that the product runs by path.

A script in `scripts/`, `script/`, `tools/`, `ci/` or `dev/` is left out, unless it is packaged, run by the product or
in `mutation.paths`.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cache

from heldout.config.mutation import MutationConfig
from heldout.git.repo import Repo
from heldout.model.change import Change
from heldout.project.layout import is_beside_product, is_product, is_test_code, matches
from heldout.project.product_imports import import_folders, is_in_script_folder
from heldout.project.project import Project
from heldout.project.run_by_path import Files, run_by_path

_MOST_READ = 2_000_000  # of a file that may be anything


@dataclass(frozen=True)
class Unnamed:
    paths: Collection[str] = ()
    earlier: Collection[str] = ()  # before the change
    changed: dict[str, frozenset[int] | None] = field(default_factory=dict)  # None: it only now becomes the product's

    @classmethod
    def of(
        cls,
        project: Project,
        repo: Repo | None,
        change: Change | None,
        config: MutationConfig,
        is_in_scope: Callable[[str], bool],
    ) -> "Unnamed":
        """With a change, it is empty if the change cannot bear on any such file."""
        files = files_of(project)
        if not (repo and change):
            return cls(unnamed_source(files, config, is_in_scope))
        prefix = repo.in_project("")
        ends = [(_within(file.old_path, prefix), _within(file.new_path, prefix)) for file in change.files]
        if not any(path and files.may_matter(path) for pair in ends for path in pair):
            return cls()
        if not (paths := unnamed_source(files, config, is_in_scope)):
            return cls()
        before = _before(files, ends, lambda path: repo.read(change.commits.merge_base, prefix + path) or b"")
        earlier, old_paths = unnamed_source(before, config, is_in_scope), {new: old for old, new in ends}
        changed: dict[str, frozenset[int] | None] = {}
        for path in paths:
            old = old_paths.get(path, path)
            if old and not (old in earlier or is_in_scope(old)):
                changed[path] = None
            elif path in old_paths:
                changed[path] = _edited_lines(before.read(old) if old else b"", files.read(path))
        return cls(paths, earlier, changed)


def unnamed_source(files: Files, config: MutationConfig, is_in_scope: Callable[[str], bool]) -> set[str]:
    """The files that are to be mutated, though by their names they are not `is_in_scope`."""

    def is_products(script: str) -> bool:
        if config.paths:
            return matches(script, config.paths)
        return script in files.packaged or not (is_beside_product(script) or files.is_maintainers(script))

    def is_left_out(path: str) -> bool:
        outside_paths = config.paths and is_product(path) and not matches(path, config.paths)
        return bool(outside_paths) or matches(path, config.exclude)

    scripts = {
        path for path in files.scripts if is_products(path) and not (is_test_code(f"{path}.py") or is_left_out(path))
    }
    named = {path for path in files.paths if is_in_scope(path)}
    code = scripts | {path for path in named if path in files.packaged or not is_in_script_folder(path, files.paths)}
    return scripts | (run_by_path(files, code, is_left_out) - named)


def files_of(project: Project) -> Files:
    @cache
    def read(path: str) -> bytes:
        with suppress(OSError), (project.root / path).open("rb") as file:
            return file.read(_MOST_READ)
        return b""

    prefix = f"{project.folder}/" if project.folder else ""
    paths = (path for path, entry in project.files() if not entry.is_symlink())
    own = frozenset(path for path in paths if project.committed is None or prefix + path in project.committed)
    return Files(own, read, import_folders(project))


def _within(path: str | None, prefix: str) -> str | None:
    return path.removeprefix(prefix) if path and path.startswith(prefix) else None


def _before(files: Files, ends: list[tuple[str | None, str | None]], read_old: Callable[[str], bytes]) -> Files:
    """The same project with a change undone. `ends` has each changed file's old and new path."""
    old, new = ({path for pair in ends if (path := pair[side])} for side in (0, 1))
    read = cache(lambda path: read_old(path) if path in old else files.read(path))
    return replace(files, paths=files.paths - new | old, read=read)


def _edited_lines(old: bytes, new: bytes) -> frozenset[int]:
    """The added or edited lines of a file. A change lists them only for files with `.py`."""
    edits = SequenceMatcher(None, old.splitlines(), new.splitlines(), autojunk=False).get_opcodes()
    return frozenset(line + 1 for kind, _, _, start, end in edits if kind != "equal" for line in range(start, end))
