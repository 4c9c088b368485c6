"""Telling a case that could not reach the code from one that fails, or that waits for code not yet written."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from heldout.execution.layout import is_product
from heldout.execution.project import Project
from heldout.hidden.results import CaseResult, Obstacle, Outcome

# By the causes that a worker gives: see execution/worker/hidden_obstacles.py.
_OBSTACLES = {
    "service": Obstacle.SERVICE,
    "import": Obstacle.IMPORT,
    "program": Obstacle.IMPORT,
    "fixture": Obstacle.FIXTURE,
    "skip": Obstacle.SKIP,
}
# Where these come from the code or stand for a feature, a case that is tied to an issue may be waiting for its fix.
_MAY_BE_AWAITED = ("program", "skip")


@dataclass(frozen=True, repr=False)
class BaseNames:
    """The names that the base's files know of. They are read only once a case lacks one."""

    base: Project

    def has_module(self, name: str) -> bool:
        """Whether the base holds a module of this name, or imports one. Then it is not waiting to be written."""
        package = name.partition(".")[0]
        statement = re.compile(rb"(?m)^\s*(from|import)\s+%s\b" % re.escape(package.encode(errors="replace")))
        return any(
            package in path.removesuffix(".py").split("/") or statement.search(content)
            for path, content in self._files.items()
        )

    def mentions(self, name: str) -> bool:
        word = re.compile(rb"\b%s\b" % re.escape(name.encode(errors="replace")))
        product = ((path, content) for path, content in self._files.items() if is_product(path))
        return any(name in path.removesuffix(".py").split("/") or word.search(content) for path, content in product)

    @cached_property
    def _files(self) -> dict[str, bytes]:
        files = ((path, entry) for path, entry in self.base.files() if entry.is_file(follow_symlinks=False))
        return {path: Path(entry).read_bytes() for path, entry in files if path.endswith(".py")}


def with_obstacle(result: CaseResult, answer: Any, base: BaseNames, *, about: frozenset[str] | None) -> CaseResult:
    """`answer` is the worker's. `about` are the packages that the case is about; None: it names none of the base's.

    The code under test can shape the answer, and so turn its own failure into an error. A pass needs the base's word.
    """
    if result.passed or not isinstance(answer, dict):
        return result
    cause, name = str(answer.get("cause")), str(answer.get("name"))
    if result.outcome is Outcome.NOT_STARTED:
        return replace(result, obstacle=Obstacle.IMPORT)
    if cause == "name":
        return replace(result, unwritten=name.isidentifier() and not base.mentions(name))
    if cause == "module":
        is_subject = about is None or name in about
        if (is_subject or result.label.issue) and not base.has_module(name):
            return replace(result, unwritten=True)
        return replace(result, obstacle=Obstacle.IMPORT)
    if result.label.issue and (answer.get("entered") is True or cause in _MAY_BE_AWAITED):
        return result
    return replace(result, obstacle=_OBSTACLES.get(cause))
