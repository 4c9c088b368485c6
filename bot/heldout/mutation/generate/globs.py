"""Paths and globs from the config."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath


def matches(path: str, patterns: Iterable[str]) -> bool:
    """A pattern names the file or a folder above it. `*` crosses slashes, and `**/` may stand for nothing."""
    names = [path, *map(str, PurePosixPath(path).parents)]
    cleaned = (str(PurePosixPath(pattern.replace("\\", "/"))) for pattern in patterns)
    return any(
        name == pattern or fnmatchcase(name, pattern) or fnmatchcase(name, pattern.replace("**/", ""))
        for pattern in cleaned
        for name in names
    )
