"""Proof that the modules which a hidden run loads are the commit's source, and not a copy, a stub or bytecode."""

import copy
import posixpath
import sys
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from heldout.hidden.results import CannotStart
from heldout.hidden.run.packaged import Packaged
from heldout.project.install import Installed
from heldout.project.layout import is_product, is_test_code, module_name
from heldout.project.own_code import NEVER_OWN, dependency_names
from heldout.project.product_imports import drawn_into_product
from heldout.project.project import Project
from heldout.worker.hidden.loaded import EXTENSION, source_digest

# A build writes its version into the installed copy of this one.
_REWRITTEN = "_version"
_NOT_THE_PROJECTS = NEVER_OWN | sys.stdlib_module_names


class Provenance:
    """The product's modules in one version. Messages name only these, which are public."""

    def __init__(self, project: Project, paths: tuple[str, ...], laid_over: Mapping[str, bytes], base: Project) -> None:
        """Index the modules. `paths` are further import roots. They and `laid_over` start from the project's root."""
        self._project = project
        self._base = self if base is project else Provenance(base, paths, {}, base)
        self._lay(laid_over)
        prefix = f"{project.folder}/" if project.folder else ""
        files = [path for path in project.python_files if is_product(path.removeprefix(prefix))]
        roots = [posixpath.normpath(prefix + path) for path in paths] + list(map(str, project.import_roots))
        self.sources: dict[str, list[str]] = {}  # by module, the one that Python would take first
        for root in dict.fromkeys(roots):
            for path in sorted(files, key=lambda path: not path.endswith("/__init__.py")):
                if (name := module_name(path, root)) and name.partition(".")[0] not in _NOT_THE_PROJECTS:
                    self.sources.setdefault(name, []).append(path)
        self._installed = self._only_installed(files)
        self.sources |= self._installed

    def _lay(self, files: Mapping[str, bytes]) -> None:
        self.laid_over = files
        self._laid_over = {posixpath.join(self._project.folder, path): content for path, content in files.items()}

    def with_laid_over(self, files: Mapping[str, bytes]) -> "Provenance":
        """The same index for another mutant, which saves reading the project again."""
        other = copy.copy(self)
        other._lay(files)
        return other

    @property
    def packages(self) -> frozenset[str]:
        return frozenset(name.partition(".")[0] for name in self.sources)

    def check_loaded(self, loaded: Any) -> None:
        """Check what a worker says it loaded: pairs of a module's name and the digest of what it was made from."""
        for pair in loaded if isinstance(loaded, list) else ():
            if isinstance(pair, list) and len(pair) == 2 and str(pair[0]) in self.sources:
                self._check(pair[0], pair[1])
                if self._packaged.is_in_a_copied_package(pair[0]):
                    self._refuse_left_out(self.sources[pair[0]][0])

    def check_files(self, run_as_main: Collection[str]) -> None:
        """Check what can be told before anything runs. `run_as_main` holds the modules that commands name."""
        self._check_nothing_is_hidden()
        if isinstance(self._project, Installed):
            self._check_installed()
        if self._newly_left_out:
            for path in self._packaged.needed(self._newly_left_out, run_as_main):
                self._refuse_left_out(path)

    @cached_property
    def among_the_tests(self) -> frozenset[str]:
        """The files outside the product that it imports. They are this version's, where the tests are the base's."""
        drawn = frozenset(path for path in drawn_into_product(self._project) if not path.endswith("conftest.py"))
        on_base = drawn if self._base is self else self._base.among_the_tests
        for path in sorted(drawn - on_base):
            here, there = (_digest_within(side.root / path, side.tree) for side in (self._project, self._base._project))
            if is_test_code(path) and there and here != there:
                raise CannotStart(
                    f"This change edits {path} and also makes the product import it, so the hidden cases can use "
                    "neither version. Move what the product needs out of the tests."
                )
        return drawn

    @cached_property
    def _packaged(self) -> Packaged:
        return Packaged(self._project, self.sources)

    @cached_property
    def _newly_left_out(self) -> dict[str, str]:
        """What the installed copy lacks, unless the base's does too: it would be there for the cases, and no user."""
        base, left_out = self._base._packaged, self._packaged.left_out
        if not isinstance(base.project, Installed):
            return {path: name for path, name in left_out.items() if not (base.project.tree / path).exists()}
        return {path: name for path, name in left_out.items() if path not in base.left_out}

    def _refuse_left_out(self, path: str) -> None:
        if name := self._newly_left_out.get(path):
            raise CannotStart(f"The install leaves `{name}` out, so no user would have it. Add it to the package.")

    def _check_installed(self) -> None:
        """Check the copies that only the install puts on the path. A command loads them where no worker sees it."""
        for name in self._installed:
            for site in self._project.interpreter.site_packages:
                module = site.joinpath(*name.split("."))
                for file in (module / "__init__.py", module.with_suffix(".py")):
                    if file.is_file():
                        self._check(name, _digest_within(file, site))

    def _check_nothing_is_hidden(self) -> None:
        """Refuse a second module of one name: its folder comes first here, but need not for a user."""
        for name, (first, *later) in self.sources.items():
            usual = self._base.sources.get(name, [first])[0]
            if usual in later and first.removesuffix("/__init__.py") != usual.removesuffix(".py"):
                raise CannotStart(f"`import {name}` could mean {usual} or {first}. Remove or rename one of them.")

    def _check(self, name: str, digest: object) -> None:
        if name.rpartition(".")[2] == _REWRITTEN or (digest == EXTENSION and self._project.is_compiled(name)):
            return
        if not digest or digest not in [self._digest(path) for path in self.sources[name]]:
            raise CannotStart(
                f"`import {name}` loaded something other than {self.sources[name][0]} as it is in this commit, so the "
                "hidden cases did not judge this code. Look for an installed or generated copy, an import hook, or "
                "a helper of the same name."
            )

    def _digest(self, path: str) -> str | None:
        if path in self._laid_over:
            return source_digest(self._laid_over[path])
        return _digest_within(self._project.tree / path, self._project.tree)

    def _only_installed(self, files: list[str]) -> dict[str, list[str]]:
        """Modules in a folder that is no import root, of which the environment holds a copy."""
        sites, known, packages = self._project.interpreter.site_packages, set(files), self.packages
        by_package: dict[str, dict[str, list[str]]] = {}
        for path in files:
            root = posixpath.dirname(path)
            while root and f"{root}/__init__.py" in known:
                root = posixpath.dirname(root)
            if name := module_name(path, root):
                by_package.setdefault(name.partition(".")[0], {}).setdefault(name, []).append(path)
        copied = {
            package
            for package in by_package.keys() - packages - _NOT_THE_PROJECTS
            if any((site / package).is_dir() or (site / f"{package}.py").is_file() for site in sites)
        }
        if copied:
            copied -= dependency_names(self._project)
        return {name: paths for package in copied for name, paths in by_package[package].items()}


def _digest_within(file: Path, folder: Path) -> str | None:
    """A source file's digest, or None if it is missing or a link that leaves `folder`."""
    inside = file.resolve().is_relative_to(folder.resolve()) and file.is_file()
    return source_digest(file.read_bytes()) if inside else None
