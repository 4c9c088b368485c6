"""The head's file with one removal undone, and with whatever else that code needs and has gone with it."""

import ast
import builtins
import copy
from collections.abc import Iterable, Sequence

from heldout.mutation.removed.finding import Gap, Removed
from heldout.project.definitions import Definition, Function, lines_of

_TRIPWIRE = "__import__('os')._exit(1)"
_KNOWN = frozenset([*dir(builtins), "__file__", "__class__", "__path__"])


def restored(removed: Removed, *, tripwire: bool = False) -> str | None:
    """None if it uses a name that cannot come back, such as a parameter. A `tripwire` ends whoever runs it."""
    gap, tree = removed.gap, removed.file.new
    local = _needed(gap.nodes, _locals_before(removed), _bound_around(removed))
    at_top = _needed([*local, *gap.nodes], removed.source.old.body, _bound_around(removed) | _bound_in(local))
    if _free([*at_top, *local, *gap.nodes]) - _bound_around(removed) and not _imports_all(tree):
        return None
    nodes = [*local, *(map(_tripped, gap.nodes) if tripwire else gap.nodes)]
    line = removed.after.lineno if removed.after else removed.reach.start
    top = next((at for at, each in enumerate(tree.body) if line in lines_of(each)), len(tree.body))
    gaps = [Gap(gap.holder, gap.start, gap.stop, nodes), Gap(tree.body, top, top, at_top)]
    kept = [list(each.holder) for each in gaps]
    try:
        for each in gaps:
            each.holder[each.start : each.stop] = each.nodes
        return ast.unparse(tree) + "\n"
    finally:
        for each, content in zip(gaps, kept, strict=True):
            each.holder[:] = content


def _tripped(node: ast.AST) -> ast.AST:
    tripped = copy.copy(node)
    tripped.body = ast.parse(_TRIPWIRE).body + node.body  # type: ignore[attr-defined]
    return tripped


def _locals_before(removed: Removed) -> list[ast.stmt]:
    if not (isinstance(removed.before, Function) and removed.after and isinstance(removed.gap.nodes[0], ast.stmt)):
        return []
    simple = (
        each
        for each in ast.walk(removed.before)
        if isinstance(each, ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom)
    )
    return sorted((each for each in simple if each.lineno < removed.shown.start), key=lambda each: each.lineno)


def _needed(nodes: Sequence[ast.AST], offered: list[ast.stmt], bound: set[str]) -> list[ast.stmt]:
    """Those of the `offered` statements that bind what the nodes lack, or what one of those lacks in turn."""
    chosen: list[ast.stmt] = []
    while lacking := _free([*chosen, *nodes]) - bound:
        more = [each for each in offered if each not in chosen and _bound_at_top(each) & lacking]
        if not more:
            break
        chosen += more
    return [_only_new(each, bound) for each in offered if each in chosen]


def _only_new(statement: ast.stmt, bound: set[str]) -> ast.stmt:
    """An import without the names that the head has anyway."""
    if not isinstance(statement, ast.ImportFrom):
        return statement
    return ast.ImportFrom(
        statement.module, [each for each in statement.names if (each.asname or each.name) not in bound], statement.level
    )


def _free(nodes: Sequence[ast.AST]) -> set[str]:
    read = {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}
    return read - _bound_in(nodes) - _KNOWN


def _bound_around(removed: Removed) -> set[str]:
    tree, line = removed.file.new, removed.after.lineno if removed.after else 0
    around = [each for each in ast.walk(tree) if isinstance(each, Function) and line in lines_of(each)]
    return _bound_in(around).union(*map(_bound_at_top, tree.body))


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


def _imports_all(tree: ast.Module) -> bool:
    return "*" in _bound_in(each for each in tree.body if isinstance(each, ast.ImportFrom))
