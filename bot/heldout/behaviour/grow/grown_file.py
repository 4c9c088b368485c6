"""The file that grown tests are written to."""

import ast
import itertools
from collections.abc import Sequence

from heldout.behaviour.listing import import_block
from heldout.errors import UsageError
from heldout.model.grow import GrownTest

FIRST_LINE = '"""Tests grown by heldout. Read them before you keep them.'
_HEADER = f'''{FIRST_LINE}

A test marked "Property" states something that held on every generated input. A test marked "Pins" records what the
code does today, right or wrong: check it against the requirement. Each fails on a mutant that the suite missed.
"""
'''


class GrownFile:
    """A file of grown tests. New ones are added to it, and nothing in it is ever replaced."""

    def __init__(self, content: bytes = b"", name: str = "") -> None:
        try:
            text = content.decode("utf-8-sig").replace("\r\n", "\n")
            text = text if text.strip() else _HEADER
            body = ast.parse(text).body if text.lstrip().startswith(FIRST_LINE) else None
        except (SyntaxError, ValueError) as error:
            raise UsageError(f"{name} is not valid Python ({error}). Mend it, or give --out a new file.") from None
        if body is None:
            raise UsageError(f"{name} exists, and heldout did not grow it. Give --out a new file.")
        self._newline = "\r\n" if b"\r\n" in content else "\n"
        self._names = {node.name for node in body if isinstance(node, ast.FunctionDef)}
        self._sources = {ast.dump(node) for node in body}
        imports = list(itertools.takewhile(lambda node: isinstance(node, (ast.Import, ast.ImportFrom)), body[1:]))
        self._imported = {statement for node in imports for statement in _single_imports(node)}
        lines = (text.rstrip("\n") + "\n").split("\n")
        start, end = body[0].end_lineno, [body[0], *imports][-1].end_lineno
        self._top, self._imports, self._rest = (
            "\n".join(part) for part in (lines[:start], lines[start:end], lines[end:])
        )

    def holds(self, test: GrownTest) -> bool:
        return ast.dump(ast.parse(test.source).body[0]) in self._sources

    def is_taken(self, name: str) -> bool:
        return name in self._names

    def extended(self, tests: Sequence[GrownTest]) -> bytes:
        new = [test for test in tests if not self.holds(test)]
        needed = {line for test in new for line in test.imports}
        if self._imports.strip() == import_block(self._imported).strip():
            imports = import_block(self._imported | needed)
            imports = f"\n{imports}" if imports else ""
        else:  # as the user arranged them
            imports = f"{self._imports}\n{import_block(needed - self._imported)}"
        text = f"{self._top}\n{imports}{self._rest}" + "".join(f"\n\n{test.source}" for test in new)
        return text.replace("\n", self._newline).encode()


def _single_imports(node: ast.stmt) -> list[str]:
    assert isinstance(node, (ast.Import, ast.ImportFrom))
    start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
    return [f"{start}import {ast.unparse(alias)}" for alias in node.names]
