"""One removal, and the place in the head's syntax tree where it stood."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from heldout.model.public_tests import Lost
from heldout.project.definitions import Definition

Place = tuple[str, range]  # a file of the head, and lines of it


@dataclass(frozen=True)
class EditedFile:
    """One changed file. A deleted or added one is empty on the other side."""

    path: str
    old: ast.Module
    new: ast.Module


@dataclass(frozen=True)
class Gap:
    """Putting `nodes` in the place of `holder[start:stop]`, a list in the head's tree, undoes a removal."""

    holder: list[Any]
    start: int
    stop: int
    nodes: Sequence[ast.AST]


@dataclass(frozen=True)
class Removed:
    kind: Lost
    file: EditedFile  # of the head
    source: EditedFile  # of the base, which differs if the function has moved
    function: str
    before: Definition  # the function or class on the base
    after: Definition | None
    shown: range  # the base's lines
    gap: Gap
    reach: range  # lines of the head that run wherever it would
    is_sure_to_run: bool = True  # when those do
    stand_ins: Sequence[Place] = ()  # where it may have moved to
