"""One version of a project: its files, its interpreter, and where it imports from."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from heldout.model.change import Absent
from heldout.project.environment import Environment
from heldout.project.interpreter import Interpreter, editable_roots
from heldout.project.layout import in_test_folder, matches, module_name
from heldout.project.servers import ServerPool
from heldout.project.spare_trees import SpareTrees
from heldout.project.stand_in import StandIn
from heldout.project.tree import walk_tree
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.process import usable_cores

_BLOCK = 4096
_COMPILED = (".pyx", ".c", ".cpp", ".rs")


@dataclass(frozen=True)
class Project:
    top: Path  # the repository's path as the install knows it, where the code will see itself
    tree: Path  # where this version's files lie; `top` itself for a working tree
    folder: str  # the project's root within the repository
    interpreter: Interpreter
    isolation: Isolation
    committed: frozenset[str] | None = None  # the files of its commit, from `tree`; None: not known, so any may be
    environment: Environment = field(default_factory=Environment)
    pool: ServerPool | None = None  # None: each copy starts its own servers
    spare_trees: SpareTrees | None = field(default=None, compare=False)  # None: each copy is made anew
    git: StandIn | None = field(default=None, compare=False)  # None: it is in no repository
    absent: tuple[Absent, ...] = ()
    home: Path | None = None  # what its install left under `~`

    @property
    def root(self) -> Path:
        """Where heldout reads this version's project files."""
        return self.tree / self.folder

    def walk(self, *, bytecode: bool = False) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """What its code gets to see, by path from `tree`. Ignored files come too, since builds and tests need them."""
        walked = walk_tree(self.tree, self.committed or (), bytecode=bytecode, excluded=self.is_excluded)
        return ((path, entry) for path, entry in walked if not self.stands_in(path))

    @cached_property
    def size(self) -> int:
        """The bytes that a copy takes."""
        size = 0
        for _, entry in self.walk():
            with suppress(OSError):  # a working tree can change meanwhile
                size += max(_BLOCK, entry.stat(follow_symlinks=False).st_size)
        return size

    def is_excluded(self, path: str) -> bool:
        """Whether `environment.exclude` names a path, which starts from `tree`."""
        patterns, prefix = self.environment.config.exclude, f"{self.folder}/" if self.folder else ""
        return bool(patterns) and path.startswith(prefix) and matches(path.removeprefix(prefix), patterns)

    def workers(self, wanted: int | None) -> int:
        """How many copies may run tests at once. Those that would share a server take turns."""
        config = self.environment.config
        shared = config.ports or (config.setup and self.isolation is not Isolation.SANDBOX)
        return 1 if shared else wanted or usable_cores()

    def files(self) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """The files and links of `walk` that lie in the project's folder, by path from its root."""
        prefix = f"{self.folder}/" if self.folder else ""
        for path, entry in self.walk():
            if path.startswith(prefix) and not entry.is_dir(follow_symlinks=False):
                yield path.removeprefix(prefix), entry

    def stands_in(self, path: str) -> bool:
        """Whether Python could load this file in place of the commit's source, which is what has to be judged."""
        if self.committed is None or not path.endswith((".py", ".pyc", ".so")):
            return False
        if path.endswith(".pyc"):
            if "__pycache__" in path.split("/"):
                return path in self.committed
            return not in_test_folder(path)  # there it is a test's data
        if path.endswith(".py") and path in self.committed:
            return False
        names = (module_name(path, str(root)) for root in self.import_roots)
        return any(name in self.modules and not self.is_compiled(name) for name in names if name)

    def is_compiled(self, module: str) -> bool:
        """Whether the commit has C or Cython for this module, beside which its Python file is only a fallback."""
        sources = (path.removesuffix(".py") + suffix for path in self.modules.get(module, ()) for suffix in _COMPILED)
        return any((self.tree / source).is_file() for source in sources)

    @cached_property
    def python_files(self) -> tuple[str, ...]:
        """The commit's Python files, by path from `tree`."""
        paths = (path for path, _ in walk_tree(self.tree)) if self.committed is None else self.committed
        return tuple(sorted(path for path in paths if path.endswith(".py")))

    @cached_property
    def modules(self) -> dict[str, list[str]]:
        """The commit's Python files by the name that imports them, in the order of the import roots."""
        modules: dict[str, list[str]] = {}
        for root in map(str, self.import_roots):
            for path in self.python_files:
                if name := module_name(path, root):
                    modules.setdefault(name, []).append(path)
        return modules

    @cached_property
    def import_roots(self) -> tuple[Path, ...]:
        """Folders, relative to `top`, that must come first on the path for this tree's code to be what runs.

        That holds whether the project is installed as editable, installed as a copy, or not installed at all.
        """
        folder = Path(self.folder)
        environment = self.interpreter.environment
        roots = [
            root.relative_to(self.top)
            for root in editable_roots(self.interpreter.site_packages)
            if root.is_relative_to(self.top) and not (environment and root.is_relative_to(environment))
        ]
        roots = [root for root in roots if os.path.isdir(self.top / root) or os.path.isdir(self.tree / root)]
        for name in ("lib", "python", "source", "src"):
            candidate = self.root / name
            is_package = os.path.exists(candidate / "__init__.py")  # even one named `src` may be
            if not os.path.isdir(candidate) or (is_package and name != "src"):
                continue
            if (name == "src" and not is_package) or self.installed_copies(candidate):
                roots.append(folder / name)
        return tuple(dict.fromkeys([*roots, folder]))

    def installed_copies(self, source: Path) -> list[tuple[Path, Path]]:
        """Packages in the folder `source` of which the environment holds a copy, each with that copy."""
        return [
            (package, site / package.name)
            for package in packages_in(source)
            for site in self.interpreter.site_packages
            if (site / package.name / "__init__.py").is_file() and not (site / package.name).is_symlink()
        ]


def packages_in(folder: Path) -> list[Path]:
    """The packages directly in a folder. One that cannot be read, such as a database's volume, is no package."""
    return sorted(folder / os.path.dirname(found) for found in glob.glob("*/__init__.py", root_dir=folder))
