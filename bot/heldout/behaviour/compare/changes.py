"""The functions whose behaviour a change may alter, with the lines that differ on each side."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from heldout.behaviour.reading import first_line, literals_in
from heldout.behaviour.subjects import Place
from heldout.mutation.generate.changed import Statement
from heldout.project.definitions import Function, assigned, mentioned
from heldout.worker.behaviour.conditions import Span, span_of

BASE, HEAD = SIDES = (0, 1)


@dataclass(eq=False)
class Hunk:
    """Neighbouring statements that differ, or one that uses a value which does."""

    line: int  # on the head
    statements: tuple[list[Statement], list[Statement]]


@dataclass(eq=False)
class Changed:
    """A function. Or else a class or a constant that has changed, and that no function names."""

    paths: tuple[str, str]  # on each side
    name: str
    definitions: tuple[list[Function], list[Function]]  # on each side; a property has two
    hunks: list[Hunk] = field(default_factory=list)
    literals: list[Any] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)  # that the change brings in or drops, such as an enum's member
    names: list[str] = field(default_factory=list)  # on its changed lines: those that only one side has come first
    fields: dict[str, list[Any]] = field(default_factory=dict)  # or parameters that it edits, each with its literals
    is_near: bool = (
        False  # it is edited itself, or is a route that takes a changed class; else it only uses a changed name
    )
    acts_at_import: bool = False  # through a class or a value, which a framework may use without running any line

    def note(self, gone: Sequence[Statement], come: Sequence[Statement]) -> None:
        old, new = (
            {node.attr for each in side for node in parts_in(each) if isinstance(node, ast.Attribute)}
            for side in (gone, come)
        )
        keys = _changed_keys([*gone, *come])
        self.literals += _literals(gone, come, [key.value for key in keys if isinstance(key, ast.Constant)])
        self.attributes |= (old ^ new) | {key.attr for key in keys if isinstance(key, ast.Attribute)}
        old, new = ({name for each in side for name in _names(each)} for side in (gone, come))
        self.names += [*sorted(old ^ new), *sorted(old & new)]
        for each in (*gone, *come):
            parameters = {node.arg for node in parts_in(each) if isinstance(node, ast.arg)} & (old ^ new)
            is_in_class = each.owner and not each.in_function
            own = assigned(each.node) if is_in_class and isinstance(each.node, ast.stmt) else set()
            for name in sorted(parameters | own):
                self.fields.setdefault(name, []).extend(_literals([each], [], []))

    @property
    def options(self) -> list[str]:
        """Its parameters that have a plain default, which for a route are those of the query."""
        pairs = (
            pair
            for each in self.definitions[HEAD]
            for pair in zip(each.args.args[::-1], each.args.defaults[::-1], strict=False)
        )
        return [
            each.arg for each, default in pairs if isinstance(default, ast.Constant) or "Query(" in ast.unparse(default)
        ]

    def stored_at(self, lines: frozenset[Place]) -> set[str]:
        """The attributes that it sets on these lines of the merge."""
        nodes = (node for each in self.definitions[HEAD] for node in ast.walk(each) if isinstance(node, ast.Attribute))
        return {
            node.attr for node in nodes if isinstance(node.ctx, ast.Store) and (self.paths[HEAD], node.lineno) in lines
        }

    @property
    def words(self) -> set[str]:
        """Those of its name, its file's and the fields that it sets, as they may stand in a request."""
        own = re.findall(r"[A-Z]?[a-z]{3,}", f"{self.name} {PurePosixPath(self.paths[HEAD]).stem}")
        return {word.lower().removesuffix("s") for word in own} | {f"'{name}'" for name in self.fields}

    def conditions(self, side: int) -> list[Span]:
        """Those within its changed statements that the other side does not have."""
        own = (node for hunk in self.hunks for each in hunk.statements[side] for node in _conditions(each))
        known = {ast.dump(node) for hunk in self.hunks for each in hunk.statements[1 - side] for node in parts_in(each)}
        return [span_of(node) for node in own if ast.dump(node) not in known]

    def lines(self, side: int) -> dict[Place, Hunk]:
        path = self.paths[side]
        return {(path, line): hunk for hunk in self.hunks for each in hunk.statements[side] for line in each.lines}

    def around(self, side: int) -> frozenset[Place]:
        spans = (range(first_line(node), (node.end_lineno or 0) + 1) for node in self.definitions[side])
        return frozenset((self.paths[side], line) for span in spans for line in span)

    def places(self, side: int) -> frozenset[Place]:
        return frozenset((self.paths[side], first_line(node)) for node in self.definitions[side])

    @property
    def is_function(self) -> bool:
        return any(self.definitions)


def _header(statement: Statement) -> Iterator[ast.AST]:
    """Its parts, without its blocks."""
    return (
        part
        for part in ast.iter_child_nodes(statement.node)
        if not isinstance(part, ast.stmt | ast.ExceptHandler | ast.match_case)
    )


def parts_in(statement: Statement) -> Iterator[ast.AST]:
    return (node for part in _header(statement) for node in ast.walk(part))


def _conditions(statement: Statement) -> Iterator[ast.expr]:
    for node in parts_in(statement):
        yield from node.values if isinstance(node, ast.BoolOp) else [node.test] if isinstance(node, ast.IfExp) else []


def names_used(statement: Statement) -> set[str]:
    return {name for part in _header(statement) for name in mentioned(part)}


def _names(statement: Statement) -> set[str]:
    """With those of its parameters and keywords."""
    given = (node.arg for node in parts_in(statement) if isinstance(node, ast.arg | ast.keyword))
    return (names_used(statement) | set(filter(None, given))) - {"self"}


def _literals(gone: Sequence[Statement], come: Sequence[Statement], keys: Sequence[Any]) -> list[Any]:
    """Those that only one side has, if there are any."""
    sides = (
        {
            repr(value): value
            for each in side
            if not isinstance(each.node, ast.Raise)
            for part in _header(each)
            for value in literals_in(part)
        }
        for side in (gone, come)
    )
    old, new = sides
    every = old | new
    return [*([every[text] for text in every if (text in old) != (text in new)] or every.values()), *keys][:40]


def _changed_keys(statements: Sequence[Statement]) -> list[ast.expr]:
    """The keys of the entries that differ between their tables, since such a key is the input that shows it."""
    tables = [
        [
            pair
            for node in parts_in(each)
            if isinstance(node, ast.Dict)
            for pair in zip(node.keys, node.values, strict=True)
        ]
        for each in statements
    ]
    texts = [{ast.dump(key): ast.dump(value) for key, value in pairs if key} for pairs in tables]
    keys = (key for pairs in tables for key, _ in pairs if key)
    return [key for key in keys if len({each.get(ast.dump(key)) for each in texts}) > 1]
