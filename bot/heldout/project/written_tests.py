"""The source of the tests that pytest collected."""

import ast
import functools
import re
from dataclasses import dataclass
from pathlib import Path

from heldout.project.definitions import Definition, Function, definitions, lines_of, meaning_of, text_of
from heldout.project.syntax_trees import parsed

_EXAMPLE = re.compile(r"^ *>>> .*(?:\n *\S.*)*", re.MULTILINE)
_LARGEST = 5_000_000


def examples_in(node: Definition | ast.Module) -> list[str]:
    """The doctests of a docstring."""
    return _EXAMPLE.findall(ast.get_docstring(node) or "")


@dataclass(frozen=True)
class WrittenTest:
    path: str
    text: str
    meaning: str  # equal for two that do the same
    lines: range
    node: Function | None = None  # None: a doctest, or a test of some plugin's own kind


class WrittenTests:
    """Reads each file of one version once."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self.content = functools.cache(self._content)
        self.tree = functools.cache(lambda path: parsed(self.content(path) if path.endswith(".py") else b""))
        self.definitions = functools.cache(lambda path: definitions(self.tree(path)))

    def _content(self, path: str) -> bytes:
        """Nothing for a path that leads out of the project: the tests say where they are written."""
        file = (self._root / path.replace("\0", "")).resolve()
        is_readable = file.is_relative_to(self._root) and file.is_file() and file.stat().st_size < _LARGEST
        return file.read_bytes() if is_readable else b""

    def find(self, function: str, file: str) -> WrittenTest | None:
        """`function` is a node id without parameters, and `file` is where its code was found to be."""
        collected_in, *names = function.split("::")
        for path in dict.fromkeys((file, collected_in)):
            if found := self._function(path, names):
                return found
        return self._doctest(file, names[-1]) if names and self.content(file) else None

    def _function(self, path: str, names: list[str]) -> WrittenTest | None:
        known = self.definitions(path)
        inherited = (node for name, node in known.items() if names and name.endswith(f".{names[-1]}"))
        node = known.get(".".join(names)) or (next(inherited, None) if names[1:] else None)
        return self.written(path, node) if isinstance(node, Function) else None

    def written(self, path: str, node: Function) -> WrittenTest:
        return WrittenTest(path, text_of(self.content(path), lines_of(node)), meaning_of(node), lines_of(node), node)

    def _doctest(self, path: str, name: str) -> WrittenTest | None:
        if not path.endswith(".py"):
            text = self.content(path).decode(errors="replace")
            return WrittenTest(path, text, text, range(1, text.count("\n") + 2))
        holders = [node for dotted, node in self.definitions(path).items() if name.endswith(f".{dotted}")]
        holder = holders[-1] if holders else self.tree(path)
        text = "\n".join(examples_in(holder))
        return WrittenTest(path, text, text, lines_of(holder.body[0])) if text else None
