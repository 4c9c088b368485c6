"""Taking statements apart, and pairing those of two versions."""

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from heldout.project.definitions import Definition, lines_of

ALIKE = 0.6  # the share that a function or a statement keeps when it is edited, and not replaced


def blocks(statement: ast.AST) -> dict[object, list[ast.stmt]]:
    """By a key that is the same in another version of the statement."""
    found: dict[object, list[ast.stmt]] = {}
    for name in ("body", "orelse", "finalbody"):
        if isinstance(block := getattr(statement, name, None), list):
            found[name] = block
    for clause in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        caught = clause.type if isinstance(clause, ast.ExceptHandler) else clause.pattern
        found[caught and (ast.dump(caught),)] = clause.body
    return found


def header(statement: ast.stmt) -> list[ast.stmt | ast.expr]:
    """Its parts that are in no block."""
    if not blocks(statement):
        return [statement]
    parts = (node.context_expr if isinstance(node, ast.withitem) else node for node in ast.iter_child_nodes(statement))
    return [part for part in parts if isinstance(part, ast.expr)]


def header_lines(statement: ast.stmt) -> range:
    return range(
        statement.lineno, max((lines_of(part).stop for part in header(statement)), default=statement.lineno + 1)
    )


def statements_in(node: ast.AST) -> list[ast.stmt]:
    return [each for each in ast.walk(node) if isinstance(each, ast.stmt) and each is not node]


def key_of(statement: ast.stmt) -> str:
    """Equal for two statements with the same header."""
    name = statement.name if isinstance(statement, Definition) else "".join(map(ast.dump, header(statement)))
    return type(statement).__name__ + name


def shape(node: ast.AST) -> str:
    """Equal for two that differ only in the names of variables."""
    return re.sub(r"Name\(id='[a-z_]\w*'", "Name(", ast.dump(node))


def gained(old: Definition | None, new: Definition) -> list[ast.stmt]:
    """The statements that are new in a function, or stand under another header."""

    def placed(node: ast.AST, under: str = "") -> Iterator[tuple[str, ast.stmt]]:
        for statement in (each for block in blocks(node).values() for each in block):
            key = key_of(statement)
            yield under + key, statement
            yield from placed(statement, key)

    before, after = list(placed(old)) if old else [], list(placed(new))
    matcher = SequenceMatcher(None, [key for key, _ in before], [key for key, _ in after], autojunk=False)
    return [each for tag, _, _, start, stop in matcher.get_opcodes() if tag != "equal" for _, each in after[start:stop]]


def likeness(old: list[str], new: list[str]) -> float:
    return SequenceMatcher(None, old, new, autojunk=False).ratio() if old and new else 0


def unwrapped(old: ast.stmt, block: list[ast.stmt], starts: list[int]) -> range | None:
    """Where the work of an `if` or a `with` now stands by itself."""
    for work in blocks(old).values() if isinstance(old, ast.If | ast.With | ast.AsyncWith) else ():
        wanted = list(map(ast.dump, work))
        for start in starts if work else ():
            if list(map(ast.dump, block[start : start + len(work)])) == wanted:
                return range(start, start + len(work))
    return None
