"""A Python file's syntax tree: where each node lies in the text, and what each name was imported as."""

import ast
import tokenize
import warnings
from collections import ChainMap, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from heldout.hidden.rename.edits import Edits, Span
from heldout.mutation.generate.source import SourceText

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
Located = ast.expr | ast.stmt | ast.alias | ast.keyword


@dataclass(frozen=True)
class Import:
    statement: ast.Import | ast.ImportFrom
    alias: ast.alias

    @property
    def imported(self) -> str:
        if isinstance(self.statement, ast.Import):
            return self.alias.name
        return f"{'.' * self.statement.level}{self.statement.module or ''}.{self.alias.name}"

    @property
    def name(self) -> str:
        """The name that it binds."""
        return self.alias.asname or self.alias.name.partition(".")[0]

    @property
    def path(self) -> str:
        """What that name stands for: `shop`, after `import shop.post`."""
        return self.name if isinstance(self.statement, ast.Import) and not self.alias.asname else self.imported


Binding = Import | ast.AST  # a name's import, the value that it is assigned, or whatever else binds it
Scope = ChainMap[str, list[Binding]]


class PythonFile:
    def __init__(self, content: bytes) -> None:
        encoding = tokenize.detect_encoding(iter(content.splitlines(keepends=True)).__next__)[0]
        self.edits = Edits(SourceText.decode_as(content, encoding))
        with warnings.catch_warnings(action="ignore"):  # a warning would print a hidden line
            self.nodes = list(ast.walk(ast.parse(content)))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self._scopes: dict[ast.AST, Scope] = {}
        self._read_scope(self.nodes[0], ChainMap())

    def span(self, node: Located) -> Span:
        assert node.end_lineno is not None
        assert node.end_col_offset is not None
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int, column: int) -> int:
        """Python counts a column in bytes of UTF-8."""
        start = self.edits.source.line_start(line)
        before = self.edits.text[start : start + column].encode(errors="surrogateescape")[:column]
        return start + len(before.decode(errors="surrogateescape"))

    def bindings(self, name: str, where: ast.AST) -> list[Binding]:
        return self._scopes[where].get(name, [])

    def imports_of(self, name: ast.Name) -> list[Import]:
        return [binding for binding in self.bindings(name.id, name) if isinstance(binding, Import)]

    def binds(self, name: str) -> bool:
        """Whether the name is bound in any scope."""
        return any(name in scope for scope in self._scopes.values())

    def _read_scope(self, owner: ast.AST, around: Scope) -> None:
        inside = list(_within(_own_parts(owner)))
        bound: dict[str, list[Binding]] = defaultdict(list)
        for node in inside:
            for name, binding in self._bound_by(node):
                bound[name].append(binding)
        if isinstance(owner, _FUNCTIONS):
            bound |= {node.arg: [node] for node in ast.iter_child_nodes(owner.args) if isinstance(node, ast.arg)}
        outer = {name for node in inside if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        scope = around.new_child(
            {name: found for name, found in bound.items() if name not in outer or name not in around}
        )
        for node in inside:
            self._scopes[node] = scope
            if _own_parts(node):
                self._read_scope(node, around if isinstance(owner, ast.ClassDef) else scope)

    def _bound_by(self, node: ast.AST) -> Iterator[tuple[str, Binding]]:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from ((each.name, each) for each in (Import(node, alias) for alias in node.names))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            parent = self.parents[node]
            yield node.id, (parent.value or node) if isinstance(parent, ast.Assign | ast.AnnAssign) else node
        elif isinstance(name := getattr(node, "name", None), str) and not isinstance(node, ast.alias):
            yield name, node  # a function, a class, a caught exception or a pattern


def _own_parts(node: ast.AST) -> list[ast.AST]:
    """The parts of a node that run in a scope of its own. Defaults, decorators and a first iterable do not."""
    if isinstance(node, ast.Lambda):
        return [node.body]
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        return list(node.body)
    if isinstance(node, _COMPREHENSIONS):
        first = node.generators[0]
        return [*(child for child in ast.iter_child_nodes(node) if child is not first), first.target, *first.ifs]
    return []


def _within(parts: list[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of one scope."""
    pending = list(parts)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, _COMPREHENSIONS):
            pending.append(node.generators[0].iter)
        else:
            inner = _own_parts(node)
            pending += [child for child in ast.iter_child_nodes(node) if child not in inner]
