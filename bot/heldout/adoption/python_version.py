"""Which Python a project asks for, and which one its workflows should set up."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from heldout.model.text import read_text
from heldout.project.interpreter import OLDEST

_USUAL = 12  # the minor version for a project that allows it and names no other
_NEWEST = 14  # a matrix may list a later one before its release
_LAST_PATCH = 30  # stands for a series' latest release, which is what setup-python installs
_VERSION = re.compile(r"\s*(?:cpython[-@]|python)?3\.(\d\d?)(?:\.(?:\d+|x))?(?:[-\s]*$|-(?!dev)|\s)", re.ASCII)


@dataclass(frozen=True)
class Allowed:
    """The versions that a project's metadata allows: those that meet one alternative of each requirement."""

    requirements: tuple[tuple[SpecifierSet, ...], ...] = ()

    def __contains__(self, version: str) -> bool:
        """Whether it allows a version. `3.12` is the latest of that series."""
        full = version if version.count(".") > 1 else f"{version}.{_LAST_PATCH}"
        return all(any(full in choice for choice in choices) for choices in self.requirements)

    def within(self, minor: int) -> str | None:
        """A series, or its last allowed release if the latest is not allowed."""
        versions = (f"3.{minor}", *(f"3.{minor}.{patch}" for patch in reversed(range(_LAST_PATCH))))
        return next((version for version in versions if version in self), None)


def allowed_pythons(root: Path, tables: dict[str, Any]) -> Allowed:
    """What pyproject.toml (as `tables`), setup.cfg, setup.py and uv.lock allow. A workspace's lock speaks for all."""
    poetry = tables.get("tool", {}).get("poetry", {}).get("dependencies", {})
    written = [tables.get("project", {}).get("requires-python", ""), poetry.get("python", "")]
    written += re.findall(r"(?m)^python_requires *= *(.*)", read_text(root / "setup.cfg"))
    written += re.findall(r"python_requires *= *[\"']([^\"']*)", read_text(root / "setup.py"))
    written += re.findall(r'(?m)^requires-python = "(.*)"', read_text(root / "uv.lock"))[:1]
    return Allowed(tuple(_requirements(written)))


def _requirements(written: Iterable[str]) -> Iterator[tuple[SpecifierSet, ...]]:
    for text in written:
        try:
            yield tuple(_specifiers(choice) for choice in re.split(r"\|\|?", text))
        except InvalidSpecifier:
            continue


def _specifiers(text: str) -> SpecifierSet:
    """Also read Poetry's `^3.9` for `~=3.9`, its `~3.9` and `3.9` for `==3.9.*`, and its spaces for commas."""
    text = re.sub(r"\^\s*(\d\.\d+)[.\d]*", r"~=\1", text)
    text = re.sub(r"^\s*(\d\.\d+\.\d+)\s*$", r"==\1", text)
    text = re.sub(r"^\s*~?\s*(\d\.\d+)[.\d*]*\s*$", r"==\1.*", text)
    return SpecifierSet(re.sub(r"(?<=[\d*])\s+(?=[<>=!~])", ",", text.strip()))


def choose_python(allowed: Allowed, folders: Iterable[Path], tested: Iterable[str]) -> str | None:
    """The version to set up, or None if the project allows none that heldout can run.

    That is the first allowed of: a `.python-version` in `folders`, the newest `tested`, and the nearest to the usual.
    """
    pinned = _minors(line for folder in folders for line in read_text(folder / ".python-version").splitlines())
    released = sorted((minor for minor in _minors(tested) if minor <= _NEWEST), reverse=True)
    others = sorted(range(30), key=lambda minor: (f"3.{minor}" not in allowed, abs(minor - _USUAL)))
    versions = (allowed.within(minor) for minor in (*pinned, *released, *others) if (3, minor) >= OLDEST)
    return next(filter(None, versions), None)


def _minors(versions: Iterable[str]) -> list[int]:
    return [int(found[1]) for found in map(_VERSION.match, versions) if found]
