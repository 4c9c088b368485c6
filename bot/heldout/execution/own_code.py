"""Which importable names are the project's own, so that each version can be held to its own code.

On a maintainer's machine the base and the head share one environment, which may hold a copy of either.
"""

import csv
import json
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

from heldout.execution.project import Project

# pytest is started before the project is on the path, and has to stay what it is.
_NEVER_OWN = frozenset({"pytest", "_pytest", "pluggy", "py", "__main__", "__init__"})


def provided_names(project: Project) -> frozenset[str]:
    """The top-level modules and packages in this version's import roots."""
    names = set()
    for root in project.import_roots:
        folder = project.tree / root
        names |= {module.stem for module in folder.glob("*.py")}
        names |= {package.parent.name for package in folder.glob("*/__init__.py")}
    return frozenset(filter(str.isidentifier, names)) - _NEVER_OWN - sys.stdlib_module_names


def copied_names(project: Project) -> frozenset[str]:
    """The top-level modules and packages that were copied into the environment from this checkout."""
    names = set()
    for site in project.interpreter.site_packages:
        for origin in site.glob("*.dist-info/direct_url.json"):
            for path in _copied_files(origin, project.top):
                name = path.removesuffix("/__init__.py").removesuffix(".py")
                if name != path and name.isidentifier():
                    names.add(name)
    return frozenset(names) - _NEVER_OWN


def absent_names(project: Project, other: Project) -> frozenset[str]:
    """What only `other` has. The environment may well offer it, but this version must not find it there."""
    sites = project.interpreter.site_packages
    only_there = provided_names(other) - provided_names(project)
    installed = {name for name in only_there for site in sites if (site / name).exists() or any(site.glob(f"{name}.*"))}
    # A dependency of that name, which takes the place of a vendored copy, is no one's own code.
    dependencies = installed - copied_names(project)
    namespaces = {name for name in only_there for root in project.import_roots if (project.tree / root / name).is_dir()}
    return only_there - dependencies - namespaces


def _copied_files(origin: Path, top: Path) -> list[str]:
    try:
        record = json.loads(origin.read_bytes())
        url = urlsplit(record["url"])
        here = url.scheme == "file" and Path(unquote(url.path)).resolve().is_relative_to(top)
        # A wheel that the repository carries is a dependency; one that it builds is compared by name elsewhere.
        if not here or "dir_info" not in record or record["dir_info"].get("editable"):
            return []
        return [row[0] for row in csv.reader(origin.with_name("RECORD").read_text().splitlines()) if row]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return []
