"""One version of a project: its files, its interpreter, and where it imports from."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from heldout.execution.interpreter import Interpreter, editable_roots
from heldout.execution.sandbox import Isolation

_NOT_SOURCE = frozenset({"build", "dist", "doc", "docs", "example", "examples", "test", "tests", "testing"})


@dataclass(frozen=True)
class Project:
    top: Path  # the repository's path as the install knows it, where the code will see itself
    tree: Path  # where this version's files lie; `top` itself for a working tree
    folder: str  # the project's root within the repository
    interpreter: Interpreter
    isolation: Isolation

    @property
    def root(self) -> Path:
        """Where heldout reads this version's project files."""
        return self.tree / self.folder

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
        for name in sorted(os.listdir(self.root)) if self.root.is_dir() else ():
            candidate = self.root / name
            if name.startswith(".") or name in _NOT_SOURCE or not candidate.is_dir():
                continue
            if (candidate / "__init__.py").exists():  # a package, perhaps one named `src`
                if name == "src" and self.installed_copies(candidate):
                    roots.append(folder / name)
            elif name == "src" or (name in ("lib", "python", "source") and self.installed_copies(candidate)):
                roots.append(folder / name)
        return tuple(dict.fromkeys([*roots, folder]))

    def installed_copies(self, source: Path) -> list[tuple[Path, Path]]:
        """Packages in the folder `source` of which the environment holds a copy, each with that copy."""
        return [
            (package.parent, site / package.parent.name)
            for package in sorted(source.glob("*/__init__.py"))
            for site in self.interpreter.site_packages
            if (site / package.parent.name / "__init__.py").is_file() and not (site / package.parent.name).is_symlink()
        ]
