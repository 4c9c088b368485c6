"""Which importable names are the project's own, so that each version can be held to its own code.

On a maintainer's machine the base and the head share one environment, which may hold a copy of either.
"""

import json
import re
import sys
import tomllib
from pathlib import Path
from urllib.parse import unquote, urlsplit

from heldout.project.project import Project, packages_in

# pytest is started before the project is on the path, and has to stay what it is.
NEVER_OWN = frozenset({"pytest", "_pytest", "pluggy", "py", "__main__", "__init__"})


def provided_names(project: Project) -> frozenset[str]:
    """The top-level modules and packages in this version's import roots."""
    names = set()
    for root in project.import_roots:
        folder = project.tree / root
        if not folder.resolve().is_relative_to(project.tree.resolve()):
            continue
        names |= {module.stem for module in folder.glob("*.py")}
        names |= {package.name for package in packages_in(folder)}
    return frozenset(filter(str.isidentifier, names)) - NEVER_OWN - sys.stdlib_module_names


def copied_names(project: Project) -> frozenset[str]:
    """The top-level modules and packages of the environment's copy of the project, if it has one."""
    # An editable install copies only its own machinery.
    return frozenset(name for name in _recorded_names(project, own=True) if not name.startswith("_")) - NEVER_OWN


def dependency_names(project: Project) -> frozenset[str]:
    """The top-level modules and packages that other distributions have installed."""
    return _recorded_names(project, own=False)


def _recorded_names(project: Project, *, own: bool) -> frozenset[str]:
    declared, names = _declared_name(project.root), set()
    # A dependency's namespace package counts too. The project's own may share one with a dependency.
    pattern = r"(?m)^(\w+)(?:/__init__)?\.py," if own else r"(?m)^(\w+)(?:/|\.py,)"
    for site in project.interpreter.site_packages:
        for record in site.glob("*.dist-info/RECORD"):
            named = _normalised(record.parent.name.partition("-")[0]) == declared
            if own == (named or _built_from(record.parent, project.top)):
                names |= set(re.findall(pattern, record.read_text(errors="replace")))
    return frozenset(names)


def absent_names(project: Project, other: Project) -> frozenset[str]:
    """What only `other` has. The environment may well offer it, but this version must not find it there."""
    sites = project.interpreter.site_packages
    only_there = provided_names(other) - provided_names(project)
    installed = {name for name in only_there for site in sites if (site / name).exists() or any(site.glob(f"{name}.*"))}
    # A dependency of that name, which takes the place of a vendored copy, is no one's own code.
    dependencies = installed - copied_names(project)
    namespaces = {name for name in only_there for root in project.import_roots if (project.tree / root / name).is_dir()}
    return only_there - dependencies - namespaces


def _declared_name(root: Path) -> str | None:
    try:
        tables = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8-sig"))
        return _normalised((tables.get("project") or tables["tool"]["poetry"])["name"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _built_from(distribution: Path, top: Path) -> bool:
    """Whether it was built from a folder of the checkout. A wheel that the repository carries is a dependency."""
    try:
        origin = json.loads((distribution / "direct_url.json").read_bytes())
        return "dir_info" in origin and Path(unquote(urlsplit(origin["url"]).path)).resolve().is_relative_to(top)
    except (OSError, ValueError, LookupError, TypeError):
        return False
