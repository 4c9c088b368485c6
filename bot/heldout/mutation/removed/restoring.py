"""The head's file with one removal undone, and with whatever else that code needs and has gone with it."""

import ast
import builtins
import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from heldout.model.public_tests import Lost
from heldout.mutation.removed.gaps import EditedFile, Gap, Removed
from heldout.project.definitions import Definition, Function, definitions, lines_of, mentioned

_TRIPWIRE = "__import__('os')._exit(1)"
_KNOWN = frozenset([*dir(builtins), "__file__", "__class__", "__path__"])


@dataclass(frozen=True)
class Restoration:
    removed: Removed
    files: Sequence[EditedFile]  # all that the change edits

    @property
    def is_of_a_lost_feature(self) -> bool:
        """Whether the parameter that it read, or the variable that it wrote to, has gone with it."""
        nodes, tree = self.removed.gap.nodes, self.removed.file.new
        if self.removed.kind is Lost.WRITE and _bound_in(self._locals) & _holders(nodes):
            return True
        imports_all = "*" in _bound_in(each for each in tree.body if isinstance(each, ast.ImportFrom))
        return bool(_free(self._all) - self._bound) and not imports_all

    @property
    def is_whole(self) -> bool:
        """False if it calls on something that the change deletes from another module or class."""
        used = {each.attr for node in self._all for each in ast.walk(node) if isinstance(each, ast.Attribute)}
        return used.isdisjoint(self._deleted - _bound_in(self._all))

    def text(self, *, tripwire: bool = False) -> str:
        """A `tripwire` ends the process that runs the restored code."""
        removed, tree = self.removed, self.removed.file.new
        nodes = [*self._locals, *(map(_tripped, removed.gap.nodes) if tripwire else removed.gap.nodes)]
        line = removed.after.lineno if removed.after else removed.reach.start
        top = next((at for at, each in enumerate(tree.body) if line in lines_of(each)), len(tree.body))
        gaps = [
            Gap(removed.gap.holder, removed.gap.start, removed.gap.stop, nodes),
            Gap(tree.body, top, top, self._globals),
        ]
        if self._methods and (holder := self._class(tree)):
            gaps.append(Gap(holder.body, 0, 0, self._methods))
        kept = [list(each.holder) for each in gaps]
        try:
            for each in gaps:
                each.holder[each.start : each.stop] = each.nodes
            return ast.unparse(tree) + "\n"
        finally:
            for each, content in zip(gaps, kept, strict=True):
                each.holder[:] = content

    @property
    def _all(self) -> list[ast.AST]:
        return [*self._globals, *self._methods, *self._locals, *self.removed.gap.nodes]

    @cached_property
    def _deleted(self) -> set[str]:
        """The names of the functions and classes that no changed file defines any more."""
        had = {node.name for file in self.files for node in definitions(file.old).values()}
        return had - {node.name for file in self.files for node in definitions(file.new).values()}

    @cached_property
    def _bound(self) -> set[str]:
        tree, line = self.removed.file.new, self.removed.after.lineno if self.removed.after else 0
        around = [each for each in definitions(tree).values() if isinstance(each, Function) and line in lines_of(each)]
        return _bound_in(around).union(*map(_bound_at_top, tree.body))

    def _class(self, tree: ast.Module) -> ast.ClassDef | None:
        holder = definitions(tree).get(self.removed.function.rpartition(".")[0])
        return holder if isinstance(holder, ast.ClassDef) else None

    @cached_property
    def _locals(self) -> list[ast.stmt]:
        removed = self.removed
        if not (isinstance(removed.after, Function) and isinstance(removed.gap.nodes[0], ast.stmt)):
            return []
        binding = ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom
        earlier = [
            each for each in ast.walk(removed.before) if isinstance(each, binding) and each.lineno < removed.shown.start
        ]
        return _needed(removed.gap.nodes, sorted(earlier, key=lambda each: each.lineno), self._bound)

    @cached_property
    def _methods(self) -> list[Function]:
        holder, nodes = self._class(self.removed.source.old), [*self._locals, *self.removed.gap.nodes]
        gone = [
            each
            for each in (holder.body if holder else ())
            if isinstance(each, Function) and each.name in self._deleted
        ]
        while more := [
            each for each in gone if each not in nodes and any(each.name in mentioned(node) for node in nodes)
        ]:
            nodes += more
        return [each for each in gone if each in nodes and each not in self.removed.gap.nodes]

    @cached_property
    def _globals(self) -> list[ast.stmt]:
        """A helper that is deleted from another file comes back as this one's own."""
        nodes, bound = [*self._methods, *self._locals, *self.removed.gap.nodes], self._bound | _bound_in(self._locals)
        own = _needed(nodes, [_without(each, self._deleted) for each in self.removed.source.old.body], bound)
        borrowed: list[ast.stmt] = []
        for file in self.files:
            lacking = (_free([*borrowed, *own, *nodes]) - bound) & self._deleted
            if any(isinstance(each, Definition) and each.name in lacking for each in file.old.body):
                borrowed += _needed([*borrowed, *own, *nodes], file.old.body, bound)
        return [*borrowed, *own]


def _tripped(node: ast.AST) -> ast.AST:
    tripped = copy.copy(node)
    for name in ("body", "orelse"):
        if block := getattr(node, name, None):
            setattr(tripped, name, ast.parse(_TRIPWIRE).body + block)
    return tripped


def _needed(nodes: Sequence[ast.AST], offered: Sequence[ast.stmt], bound: set[str]) -> list[ast.stmt]:
    """Those of the `offered` statements that bind what the nodes lack, or what one of those lacks in turn."""
    chosen: list[ast.stmt] = []
    while lacking := _free([*chosen, *nodes]) - bound:
        more = [each for each in offered if each not in chosen and _bound_at_top(each) & lacking]
        if not more:
            break
        chosen += more
    used = set().union(*map(mentioned, [*chosen, *nodes])) - bound
    return [_without(each, _bound_at_top(each) - used) for each in offered if each in chosen]


def _without(statement: ast.stmt, names: set[str]) -> ast.stmt:
    """An import without some of its names."""
    if not isinstance(statement, ast.ImportFrom):
        return statement
    kept = [each for each in statement.names if (each.asname or each.name) not in names]
    return ast.ImportFrom(statement.module, kept, statement.level) if kept else ast.Pass()


def _holders(nodes: Sequence[ast.AST]) -> set[str]:
    holders = (
        each.value for node in nodes for each in ast.walk(node) if isinstance(each, ast.Attribute | ast.Subscript)
    )
    return {each.id for each in holders if isinstance(each, ast.Name)}


def _free(nodes: Sequence[ast.AST]) -> set[str]:
    read = {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}
    return read - _bound_in(nodes) - _KNOWN


def _bound_at_top(statement: ast.stmt) -> set[str]:
    return {statement.name} if isinstance(statement, Definition) else _bound_in([statement])


def _bound_in(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in (each for top in nodes for each in ast.walk(top)):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.add(name)
            case ast.alias(name, other):
                names.add(other or name.partition(".")[0])
            case _ if isinstance(bound := getattr(node, "name", None), str):
                names.add(bound)
    return names
