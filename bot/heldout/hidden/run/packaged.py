"""What an install that copies the product leaves out of it. Hidden cases run on the tree, and users on that copy."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from heldout.project.install import Installed
from heldout.project.interpreter import editable_roots
from heldout.project.layout import is_product
from heldout.project.own_code import dependency_names
from heldout.project.product_imports import imported_files
from heldout.project.project import Project

_ENTRY_POINT = re.compile(r"(?m)^[^\[=\n]+=\s*([\w.]+)")


@dataclass(frozen=True)
class Packaged:
    project: Project
    sources: Mapping[str, Sequence[str]]  # the product's files by module, from the top of the tree

    @cached_property
    def copied(self) -> dict[str, str]:
        """The files of which the environment holds a copy, by module."""
        if not isinstance(self.project, Installed):
            return {}
        found = {name: paths[0] for name, paths in self.sources.items() if self._is_installed(name)}
        others = dependency_names(self.project) if found else ()
        return {name: path for name, path in found.items() if name.partition(".")[0] not in others}

    @cached_property
    def left_out(self) -> dict[str, str]:
        """The modules and data files that the copy lacks, by path, each with the name that people know it by."""
        if not self.copied:
            return {}
        sites, installed = self.project.interpreter.site_packages, set(self.copied.values())
        is_partly_editable = any(root.is_relative_to(self.project.top) for root in editable_roots(sites))
        left = {}
        for name, paths in sorted(self.sources.items(), key=lambda entry: -len(entry[0])):  # the shortest name stays
            if paths[0] not in installed and (self.is_in_a_copied_package(name) or not is_partly_editable):
                left[paths[0]] = name
        return left | {path: path for path in self._data_left_out()}

    def is_in_a_copied_package(self, module: str) -> bool:
        return module.partition(".")[0] in self.copied

    def needed(self, paths: Collection[str], run_as_main: Collection[str]) -> Iterator[str]:
        """Those of `paths` that the copy's own code, one of its entry points or a case's `python -m` asks for."""
        sites, roots = self.project.interpreter.site_packages, list(map(str, self.project.import_roots))
        listings = (file.read_text(errors="replace") for site in sites for file in site.glob("*/entry_points.txt"))
        named = {module for text in listings for module in _ENTRY_POINT.findall(text)}
        for module in filter(self.is_in_a_copied_package, run_as_main):
            named |= {module, f"{module}.__main__"}
        yield from (path for path in paths if self.left_out[path] in named)
        data = [path for path in paths if not path.endswith(".py")]
        for file in self.copied.values():
            content = (self.project.tree / file).read_bytes()
            yield from (path for path, _ in imported_files(file, content, roots) if path in paths)
            yield from (path for path in data if re.search(rb"""[/"']%s["']""" % _name_pattern(path), content))

    def _is_installed(self, module: str) -> bool:
        places = (site.joinpath(*module.split(".")) for site in self.project.interpreter.site_packages)
        return any(
            (place / "__init__.py").is_file() or place.with_suffix(".py").is_file() or _is_compiled(place)
            for place in places
        )

    def _data_left_out(self) -> Iterator[str]:
        sites = self.project.interpreter.site_packages
        packages = {name: path for name, path in self.copied.items() if "." not in name and "/__init__." in path}
        for name, path in packages.items():
            folder = f"{posixpath.dirname(path)}/"
            for file in self.project.committed or ():
                inner = f"{name}/{file.removeprefix(folder)}"
                is_data = file.startswith(folder) and not file.endswith(".py") and is_product(inner)
                if is_data and not any((site / inner).exists() for site in sites):
                    yield file


def _is_compiled(module: Path) -> bool:
    return any(module.parent.glob(f"{module.name}.*so"))


def _name_pattern(path: str) -> bytes:
    return re.escape(posixpath.basename(path).encode(errors="surrogateescape"))
