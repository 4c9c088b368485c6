"""mutmut's operators. Their table is internal to mutmut, so pyproject.toml bounds its version."""

from collections.abc import Callable, Iterator

import libcst as cst
from mutmut.mutation.mutators import mutation_operators

from heldout.mutation.generate.operators import Proposal
from heldout.mutation.generate.syntax import Node, Syntax

_NAMES = {
    "name": "constant",
    "operator.unary": "negation",
    "if_expression": "condition",
    "string.method.swap": "method",
    "assignment.augmented": "assignment",
}
_SWAPS = {cst.ComparisonTarget: "comparison", cst.BooleanOperation: "boolean"}
# mutmut leaves these calls alone: with an argument missing or None, they only ever raise.
_PLAIN_CALLS = ("len", "isinstance")


def _applies(kind: str, node: cst.CSTNode) -> bool:
    """Whether an operator may apply to a node. Some take long to find that out themselves."""
    if kind == "operator":
        return hasattr(node, "operator")
    if isinstance(node, cst.Call):
        if kind == "string.method.swap":
            return isinstance(node.func, cst.Attribute) and any(
                stem in node.func.attr.value
                for stem in ("lower", "upper", "strip", "find", "just", "index", "remove", "partition", "split")
            )
        return not (isinstance(node.func, cst.Name) and node.func.value in _PLAIN_CALLS)
    return True


def _name(kind: str, node: cst.CSTNode) -> str:
    if kind == "operator":
        return _SWAPS.get(type(node), "arithmetic")
    if kind == "keyword" and isinstance(node, cst.BaseCompOp):
        return "comparison"
    return _NAMES.get(kind, kind.partition(".")[0])


def propose(syntax: Syntax, wanted: Callable[[Node], bool]) -> Iterator[Proposal]:
    by_type: dict[type, list[tuple[str, Callable[..., Iterator[cst.CSTNode]]]]] = {}
    for node in filter(wanted, syntax.nodes):
        if type(node.cst) not in by_type:
            rows = [(kind, operator) for base, kind, operator in mutation_operators if isinstance(node.cst, base)]
            by_type[type(node.cst)] = rows  # type: ignore[assignment]
        for kind, operator in by_type[type(node.cst)]:
            if _applies(kind, node.cst):
                for replacement in _until_invalid(operator(node.cst)):
                    if difference := syntax.difference(node, replacement):
                        yield Proposal(*difference, _name(kind, node.cst))


def _until_invalid(replacements: Iterator[cst.CSTNode]) -> Iterator[cst.CSTNode]:
    """An operator's results, up to a node that libcst refuses to build, such as `1e+16` as an integer."""
    try:
        yield from replacements
    except (cst.CSTValidationError, ValueError):
        return
