"""The base branch's test folders and conftest.py files, which hidden pytest cases use in place of the head's."""

import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from heldout.errors import MeasureError
from heldout.project.copy import lay_file
from heldout.project.layout import is_beside_product, is_test_file
from heldout.project.project import Project
from heldout.project.pytest_settings import SETTINGS_FILES, pytest_settings
from heldout.project.tree import copy_files, walk_tree
from heldout.temporary import remove_within

_ROOT = PurePosixPath()


@dataclass(frozen=True)
class Fixtures:
    """The test folders and conftest.py files of one version, by path from the project's root."""

    root: Path  # the base's
    folders: tuple[PurePosixPath, ...] = ()
    conftests: tuple[PurePosixPath, ...] = ()

    @classmethod
    def find(cls, project: Project) -> "Fixtures":
        files = [
            PurePosixPath(path)
            for path, entry in project.files()
            if entry.is_file(follow_symlinks=False) and (entry.name == "conftest.py" or is_test_file(entry.name))
        ]
        files = [file for file in files if not is_beside_product(str(file))]
        around = {folder for file in files for folder in file.parents} - {_ROOT}
        suites = {folder for folder in around if _is_suite(project.root, folder)}
        folders = sorted(folder for folder in suites if suites.isdisjoint(folder.parents))
        return cls(project.root, tuple(folders), tuple(file for file in files if file.name == "conftest.py"))

    @property
    def main_folders(self) -> list[PurePosixPath]:
        return _shallowest(list(self.folders))

    def conftests_for(self, case_file: str) -> list[PurePosixPath]:
        """The conftest.py files that pytest would load if the file lay at its own path in the main test folder."""
        homes = self.main_folders or _shallowest([file.parent for file in self.conftests if file.parent != _ROOT])
        places = {parent for home in homes or [_ROOT] for parent in (home / case_file).parents}
        return sorted((file for file in self.conftests if file.parent in places), key=lambda file: len(file.parts))

    def holds(self, path: str) -> bool:
        file = PurePosixPath(path)
        return file in self.conftests or any(folder in file.parents for folder in self.folders)

    def helper_folders(self) -> list[PurePosixPath]:
        """The main test folders that are no package, which pytest puts on the path."""
        return [folder for folder in self.main_folders if not (self.root / folder / "__init__.py").exists()]

    def lay_over(self, root: Path, product: Collection[str]) -> None:
        """Copy these into `root`, a copy of the head where nothing has run yet. Files in `product` stay the head's."""
        kept = {path: (root / path).read_bytes() for path in product if _is_plain_file(root / path)}
        loose = [file for file in self.conftests if not any(folder in file.parents for folder in self.folders)]
        for path in (*self.folders, *loose):
            target = root / path
            if target.parent.resolve() != target.parent or any(parent.is_file() for parent in target.parents):
                raise MeasureError(f"{path.parent} is a folder on the base, and a link or a file here.")
            remove_within(root, str(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            if path in self.folders:
                copy_files(walk_tree(self.root / path), target)
            else:
                target.write_bytes((self.root / path).read_bytes())
        for name, content in kept.items():
            lay_file(root, root / name, content)


def _is_suite(root: Path, folder: PurePosixPath) -> bool:
    """Whether a folder with tests somewhere in it is all test code. `numpy.testing` and `django.test` are not."""
    if folder.name == "tests" or folder == PurePosixPath("test"):
        return True
    is_loose = folder == PurePosixPath("testing") and not (root / folder / "__init__.py").exists()
    if not (is_loose or folder.name == "test"):
        return False
    files = ((path, entry) for path, entry in walk_tree(root / folder) if entry.stat(follow_symlinks=False).st_size)
    modules = [path for path, _ in files if path.endswith(".py") and not re.search(r"\btests/|conftest", path)]
    return 2 * sum(map(is_test_file, modules)) > len(modules)


def _is_plain_file(path: Path) -> bool:
    return path.resolve() == path and path.is_file()


def _shallowest(paths: list[PurePosixPath]) -> list[PurePosixPath]:
    depth = min((len(path.parts) for path in paths), default=0)
    return [path for path in paths if len(path.parts) == depth]


def configured_paths(root: Path) -> tuple[str, ...]:
    """pytest's `pythonpath` setting, by which a project that is not installed finds itself."""
    for name in SETTINGS_FILES:
        content = (root / name).read_bytes() if os.path.isfile(root / name) else None
        if setting := (pytest_settings(name, content) or {}).get("pythonpath"):
            paths = shlex.split(setting) if isinstance(setting, str) else map(str, setting)
            return tuple(path for path in paths if not path.startswith("/"))
    return ()
