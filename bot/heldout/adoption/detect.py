"""How a project is laid out and installed, as far as its files say."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from heldout.adoption.python_version import Allowed, allowed_pythons, choose_python
from heldout.adoption.requirements import declared_needs, requirement_files
from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.model.text import read_text
from heldout.project.django import PLUGIN, django_advice, django_variables
from heldout.project.interpreter import OLDEST
from heldout.project.pyproject import read_pyproject, workspace_members

_LIKELIEST_FIRST = ("test", "tests", "testing", "dev")
# Those that tests cannot be written without. The likes of pytest-cov and pytest-xdist only change how they run.
_FIXTURE_PLUGINS = ("pytest-asyncio", "pytest-django", "pytest-mock", "pytest-trio")

Groups = Mapping[str, frozenset[str]]  # the names of the packages in each


@dataclass(frozen=True)
class Setup:
    layout: str  # "src", "flat" or "workspace"
    installer: str  # "pip", "uv" or "Poetry"
    install: str
    plugins: tuple[str, ...]
    python: str  # the version for the workflows to set up
    allowed: Allowed  # holds `python`, unless the project is too old for heldout
    django: str  # the lines that pytest needs for a Django project, if it lacks any


def detect(repo: Repo, tested_pythons: Iterable[str] = (), commands: Sequence[str] = ()) -> Setup:
    """`commands` are those of the job that runs the project's tests."""
    root, tables = repo.root, read_pyproject(repo.root)
    try:
        installer, (install, packages) = _installer(repo, tables, commands)
        allowed, members = allowed_pythons(root, tables), workspace_members(root)
    except (AttributeError, TypeError):
        raise UsageError("pyproject.toml lists its dependencies in a form that no installer reads. Mend it.") from None
    django = django_advice(root)
    if (django or django_variables(root)) and PLUGIN not in packages:
        install += f" && {'uv ' if installer == 'uv' else ''}pip install {PLUGIN}"
        packages |= {PLUGIN}
    layout = "workspace" if members else "src" if any(root.glob("src/**/*.py")) else "flat"
    python = choose_python(allowed, _folders(repo), tested_pythons) or "{}.{}".format(*OLDEST)
    plugins = tuple(name for name in _FIXTURE_PLUGINS if name in packages)
    return Setup(layout, installer, install, plugins, python, allowed, django)


def _folders(repo: Repo) -> list[Path]:
    """The project's root, and each folder around it in the repository."""
    return [folder for folder in (repo.root, *repo.root.parents) if folder.is_relative_to(repo.top)]


def _installer(repo: Repo, tables: dict[str, Any], commands: Sequence[str]) -> tuple[str, tuple[str, frozenset[str]]]:
    root, tool = repo.root, tables.get("tool", {})
    for folder in _folders(repo):
        members = workspace_members(folder)
        if members and root in (folder, *members):
            return "uv", _with_uv(folder, members)
    if (root / "uv.lock").exists() or ("uv" in tool and "project" in tables and "poetry" not in tool):
        return "uv", _with_uv(root, [])
    if (root / "poetry.lock").exists() or "poetry" in tool:
        return "Poetry", _with_poetry(tables)
    return "pip", _with_pip(root, tables, commands)


def _names(requirements: Iterable[Any]) -> frozenset[str]:
    found = (re.match(r"\s*(\w[\w.-]*)", line) for line in requirements if isinstance(line, str))
    return frozenset(canonicalize_name(name[1]) for name in found if name)


def _has_pytest(names: frozenset[str]) -> bool:
    """Whether these packages bring pytest. Every plugin depends on it."""
    return any(name == "pytest" or name.startswith("pytest-") for name in names)


def _with_pytest(groups: Groups) -> str | None:
    holding = [name for name, names in groups.items() if _has_pytest(names)]
    return next((name for name in _LIKELIEST_FIRST if name in holding), holding[0] if holding else None)


def _extras(tables: dict[str, Any]) -> Groups:
    return {name: _names(lines) for name, lines in tables.get("project", {}).get("optional-dependencies", {}).items()}


def _groups(tables: dict[str, Any]) -> Groups:
    return {name: _names(lines) for name, lines in tables.get("dependency-groups", {}).items()}


def _uv_groups(tables: dict[str, Any]) -> Groups:
    older = tables.get("tool", {}).get("uv", {}).get("dev-dependencies")
    return _joined([_groups(tables), {"dev": _names(older)} if older else {}])


def _joined(several: Iterable[Groups]) -> Groups:
    joined: dict[str, frozenset[str]] = {}
    for groups in several:
        joined |= {name: names | joined.get(name, frozenset()) for name, names in groups.items()}
    return joined


def _with_uv(root: Path, members: list[Path]) -> tuple[str, frozenset[str]]:
    sync = "uv sync --locked" if (root / "uv.lock").exists() else "uv sync"
    if members:  # or uv installs only those that the root depends on
        sync += " --all-packages"
    projects = [read_pyproject(folder) for folder in (root, *members)]
    groups, extras = _joined(map(_uv_groups, projects)), _joined(map(_extras, projects))
    if group := _with_pytest(groups):
        return f"{sync} --group {shlex.quote(group)}", groups[group]
    if extra := _with_pytest(extras):
        return f"{sync} --extra {shlex.quote(extra)}", extras[extra]
    return f"{sync} && uv pip install pytest", frozenset()


def _with_poetry(tables: dict[str, Any]) -> tuple[str, frozenset[str]]:
    poetry, extras = tables.get("tool", {}).get("poetry", {}), _extras(tables)
    groups = {
        **_groups(tables),
        **{
            name: _names(table.get("dependencies", ()))
            for name, table in poetry.get("group", {}).items()
            if "dependencies" in table
        },
    }
    if "dev-dependencies" in poetry:
        groups["dev"] = _names(poetry["dev-dependencies"])
    if group := _with_pytest(groups):
        optional = poetry.get("group", {}).get(group, {}).get("optional")
        return f"poetry install --with {shlex.quote(group)}" if optional else "poetry install", groups[group]
    if extra := _with_pytest(extras):
        return f"poetry install --extras {shlex.quote(extra)}", extras[extra]
    return "poetry install && pip install pytest", frozenset()


def _with_pip(root: Path, tables: dict[str, Any], commands: Sequence[str]) -> tuple[str, frozenset[str]]:
    installable = "project" in tables or "build-system" in tables or (root / "setup.py").exists()
    found, wanted = requirement_files(root, commands)
    files = {name: _names(read_text(root / name).splitlines()) for name in found}
    extras, groups, file = _extras(tables), _groups(tables), _with_pytest(files)
    words = ["pip", "install", *(["-e", "."] if installable else [])]
    if extra := _with_pytest(extras):
        return shlex.join(["pip", "install", "-e", f".[{extra}]"]), extras[extra]
    if group := _with_pytest(groups):  # --group came with pip 25.1
        return f"pip install -U pip && {shlex.join([*words, '--group', group])}", groups[group]
    needs = declared_needs(root, tables)
    if needs.extras and installable:
        words[-1] = f".[{','.join(needs.extras)}]"
    # A file that has pytest is taken to be the tests' own, so the likes of requirements-dev.txt need not be guessed.
    chosen = [
        "requirements.txt",
        file,
        *(name for name, is_sure in wanted.items() if is_sure or not file),
        *needs.files,
    ]
    for name in filter(None, dict.fromkeys(chosen)):
        words += ["-r", name] if name in files or name in needs.files else []
    packages = _names(needs.packages).union(*(files[name] for name in chosen if name in files))
    words += needs.packages if not file else []
    return shlex.join(words if _has_pytest(packages) else [*words, "pytest"]), packages
