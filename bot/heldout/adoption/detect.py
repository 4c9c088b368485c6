"""How a project is laid out and installed, as far as its files say."""

import re
import shlex
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from heldout.errors import UsageError
from heldout.model.text import as_text

_RUNNERS_PYTHON = 12  # the minor version on ubuntu-latest
_LIKELIEST_FIRST = ("test", "tests", "testing", "dev")
_REQUIREMENTS = (
    "requirements*.txt",
    "*-requirements.txt",
    "*_requirements.txt",
    "requirements/*.txt",
    "tests/req*.txt",
)
# Those that tests cannot be written without. The likes of pytest-cov and pytest-xdist only change how they run.
_FIXTURE_PLUGINS = ("pytest-asyncio", "pytest-django", "pytest-mock", "pytest-trio")

Groups = Mapping[str, frozenset[str]]  # the names of the packages in each


@dataclass(frozen=True)
class Setup:
    layout: str  # "src" or "flat"
    installer: str  # "pip", "uv" or "Poetry"
    install: str
    plugins: tuple[str, ...]
    python: str | None  # where the runner's own will not do


def detect(root: Path) -> Setup:
    tables = _pyproject(root)
    tool = tables.get("tool", {})
    try:
        if (root / "uv.lock").exists() or ("uv" in tool and "project" in tables and "poetry" not in tool):
            installer, (install, packages) = "uv", _with_uv(root, tables)
        elif (root / "poetry.lock").exists() or "poetry" in tool:
            installer, (install, packages) = "Poetry", _with_poetry(tables)
        else:
            installer, (install, packages) = "pip", _with_pip(root, tables)
        python = _python(root, tables)
    except (AttributeError, TypeError):
        raise UsageError("pyproject.toml lists its dependencies in a form that no installer reads. Mend it.") from None
    layout = "src" if any(root.glob("src/**/*.py")) else "flat"
    return Setup(layout, installer, install, tuple(name for name in _FIXTURE_PLUGINS if name in packages), python)


def _text(file: Path) -> str:
    return as_text(file.read_bytes()) if file.is_file() else ""


def _pyproject(root: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(root / "pyproject.toml"))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"pyproject.toml is not valid TOML: {error}.") from None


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


def _with_uv(root: Path, tables: dict[str, Any]) -> tuple[str, frozenset[str]]:
    sync = "uv sync --locked" if (root / "uv.lock").exists() else "uv sync"
    groups, extras = dict(_groups(tables)), _extras(tables)
    if older := tables.get("tool", {}).get("uv", {}).get("dev-dependencies"):
        groups["dev"] = groups.get("dev", frozenset()) | _names(older)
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


def _with_pip(root: Path, tables: dict[str, Any]) -> tuple[str, frozenset[str]]:
    installable = "project" in tables or "build-system" in tables or (root / "setup.py").exists()
    found = (path for pattern in _REQUIREMENTS for path in sorted(root.glob(pattern)))
    files = {str(path.relative_to(root)): _names(_text(path).splitlines()) for path in found}
    extras, groups, file = _extras(tables), _groups(tables), _with_pytest(files)
    words = ["pip", "install", *(["-e", "."] if installable else [])]
    if extra := _with_pytest(extras):
        return shlex.join(["pip", "install", "-e", f".[{extra}]"]), extras[extra]
    if group := _with_pytest(groups):  # --group came with pip 25.1
        return f"pip install -U pip && {shlex.join([*words, '--group', group])}", groups[group]
    for name in dict.fromkeys(("requirements.txt", file)):
        if name in files:
            words += ["-r", name]
    return (shlex.join(words), files[file]) if file else (shlex.join([*words, "pytest"]), frozenset())


def _python(root: Path, tables: dict[str, Any]) -> str | None:
    if pinned := re.match(r"\s*(3\.\d+)", _text(root / ".python-version")):
        return pinned[1]
    wanted = tables.get("project", {}).get("requires-python")
    wanted = wanted or tables.get("tool", {}).get("poetry", {}).get("dependencies", {}).get("python", "")
    try:
        choices = [_specifiers(choice) for choice in wanted.split("||")]
    except InvalidSpecifier:
        return None
    for minor in sorted(range(30), key=lambda minor: abs(minor - _RUNNERS_PYTHON)):
        if any(f"3.{minor}.{patch}" in choice for choice in choices for patch in range(30)):
            return None if minor == _RUNNERS_PYTHON else f"3.{minor}"
    return None


def _specifiers(text: str) -> SpecifierSet:
    """Also read Poetry's `^3.9` for `~=3.9`, its `~3.9` and `3.9` for `==3.9.*`, and its spaces for commas."""
    text = re.sub(r"\^\s*(\d\.\d+)[.\d]*", r"~=\1", text)
    text = re.sub(r"^\s*~?\s*(\d\.\d+)[.\d*]*\s*$", r"==\1.*", text)
    return SpecifierSet(re.sub(r"(?<=[\d*])\s+(?=[<>=!~])", ",", text))
