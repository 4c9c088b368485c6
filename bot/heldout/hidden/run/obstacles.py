"""What a failure says: that the case never reached the code, that the code is at fault, or nothing for sure."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from heldout.hidden.cases.intent import Intent
from heldout.hidden.results import CaseResult, Obstacle, Outcome
from heldout.hidden.run.failures import SHOWN
from heldout.project.layout import is_product
from heldout.project.project import Project

# By the causes that a worker gives: see worker/hidden/obstacles.py.
_OBSTACLES = {
    "service": Obstacle.SERVICE,
    "import": Obstacle.IMPORT,
    "program": Obstacle.IMPORT,
    "fixture": Obstacle.FIXTURE,
    "skip": Obstacle.SKIP,
}


@dataclass(frozen=True, repr=False)
class BaseNames:
    """The names that the base's files know of. They are read only once a case lacks one."""

    base: Project

    def holds_module(self, name: str) -> bool:
        """Whether a module of this name is the base's own."""
        package = name.partition(".")[0]
        return any(is_product(path) and package in path.removesuffix(".py").split("/") for path in self._files)

    def has_module(self, name: str) -> bool:
        """Whether the base holds a module of this name, or imports one. Then it is not waiting to be written."""
        package = name.partition(".")[0]
        statement = re.compile(rb"(?m)^\s*(from|import)\s+%s\b" % re.escape(package.encode(errors="replace")))
        return self.holds_module(name) or any(map(statement.search, self._files.values()))

    def mentions(self, name: str) -> bool:
        word = re.compile(rb"\b%s\b" % re.escape(name.encode(errors="replace")))
        product = ((path, content) for path, content in self._files.items() if is_product(path))
        return any(name in path.removesuffix(".py").split("/") or word.search(content) for path, content in product)

    @cached_property
    def _files(self) -> dict[str, bytes]:
        files = ((path, entry) for path, entry in self.base.files() if entry.is_file(follow_symlinks=False))
        return {path: Path(entry).read_bytes() for path, entry in files if path.endswith(".py")}


def diagnosed(result: CaseResult, answer: Any, base: BaseNames, intent: Callable[[], Intent]) -> CaseResult:
    """Add what the worker's `answer` blames. The code under test can shape it, turning its failure into an error."""
    if result.passed or not isinstance(answer, dict):
        return result
    result = _with_cause(result, answer, base, intent)
    if not isinstance(outside := answer.get("outside"), str):
        return result
    return replace(result, excusable=False, detail=f"{result.detail}\nMeanwhile: {outside[:SHOWN]}")


def _with_cause(
    result: CaseResult, answer: dict[str, Any], base: BaseNames, intent: Callable[[], Intent]
) -> CaseResult:
    if result.outcome is Outcome.NOT_STARTED:
        return replace(result, obstacle=Obstacle.IMPORT, missing=None)
    is_own = answer.get("own") is True
    if "cause" not in answer:
        return replace(result, excusable=is_own)
    cause, name, tied = str(answer["cause"]), str(answer.get("name")), result.label.issue is not None
    if answer.get("inside") is True:  # a name that the code itself lacks is the code's own error
        return replace(result, excusable=is_own, obstacle=None if cause == "name" else Obstacle.IMPORT)
    asked_for = name if name.isidentifier() else None
    if cause == "name":
        unwritten = name.isidentifier() and not base.mentions(name)
        return replace(result, excusable=True, unwritten=unwritten, missing=asked_for or result.missing)
    if cause == "module":
        if name in (intent().uses if tied else intent().about) and not base.has_module(name):
            return replace(result, excusable=True, unwritten=True, missing=name)
        return replace(result, obstacle=Obstacle.IMPORT, missing=asked_for if base.holds_module(name) else None)
    if cause == "skip" and name in intent().planned_skips:
        return replace(result, excusable=True)
    # The issue's fix may be the very thing that lets a fixture through the code, or adds a program.
    if tied and (cause == "program" or (cause == "fixture" and answer.get("entered") is True)):
        return result
    return replace(result, obstacle=_OBSTACLES.get(cause))
