"""cosmic-ray's operators, which edit parso trees in place."""

import re
from collections.abc import Iterator
from typing import Any

import parso
from cosmic_ray.operators.provider import OperatorProvider

from heldout.model.mutants import Position
from heldout.mutation.generate.operators import Proposal
from heldout.mutation.generate.source import SourceText
from heldout.mutation.generate.syntax import Unreadable

_NAMES = {
    "ReplaceBinaryOperator": "arithmetic",
    "ReplaceComparisonOperator": "comparison",
    "ReplaceUnaryOperator": "negation",
    "AddNot": "condition",
    "ReplaceTrueWithFalse": "constant",
    "ReplaceFalseWithTrue": "constant",
    "ReplaceAndWithOr": "boolean",
    "ReplaceOrWithAnd": "boolean",
    "ReplaceBreakWithContinue": "keyword",
    "ReplaceContinueWithBreak": "keyword",
    "ExceptionReplacer": "exception",
    "NumberReplacer": "number",
    "RemoveDecorator": "decorator",
    "ZeroIterationForLoop": "loop",
}
_WORDS = re.compile(r"[\w.]+|[-+*/%<>=!&|^~]+|\s+|.", re.DOTALL)


def _walk(node: Any) -> Iterator[Any]:
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(getattr(node, "children", ()))


def propose(source: SourceText, lines: frozenset[int] | None) -> list[Proposal]:
    try:
        tree = parso.parse(source.text, error_recovery=False)
    except (parso.ParserSyntaxError, RecursionError) as error:
        line = getattr(getattr(error, "error_leaf", None), "line", "?")
        raise Unreadable(f"cosmic-ray cannot parse line {line}, so only mutmut's operators were used") from None
    provider = OperatorProvider()
    # The others need arguments that only a cosmic-ray config can give.
    operators = [(provider[name](), _NAMES[kind]) for name in provider if (kind := name.partition("_")[0]) in _NAMES]
    proposals = []
    for node in list(_walk(tree)):
        if node.parent is None or (
            lines is not None and lines.isdisjoint(range(node.start_pos[0], node.end_pos[0] + 1))
        ):
            continue
        for operator, name in operators:
            for index, _ in enumerate(list(operator.mutation_positions(node))):
                proposals.append(_proposal(source, node, _mutated_code(operator, node, index), name))
    return proposals


def _mutated_code(operator: Any, node: Any, index: int) -> str | None:
    """The node's new text, with the tree left as it was."""
    parts = list(_walk(node))
    values = [(part, part.value) for part in parts if hasattr(part, "value")]
    children = [(part, list(part.children)) for part in parts if hasattr(part, "children")]
    prefix = node.get_first_leaf().prefix
    try:
        mutated = operator.mutate(node, index)
        return None if mutated is None else str(mutated.get_code()).removeprefix(prefix).lstrip(" ")
    finally:
        for part, value in values:
            part.value = value
        for part, original in children:
            part.children[:] = original


def _proposal(source: SourceText, node: Any, code: str | None, name: str) -> Proposal:
    start = source.offset(Position(node.start_pos[0], node.start_pos[1] + 1))
    original = node.get_code(include_prefix=False)
    if code is None:  # a decorator: its line stays, empty, so that no other line moves
        return Proposal(start, start + len(original.rstrip("\r\n")), "", name)
    old, new = _WORDS.findall(original), _WORDS.findall(code)
    while len(old) > 1 and new and old[0] == new[0]:
        start += len(old.pop(0))
        del new[0]
    while len(old) > 1 and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return Proposal(start, start + len("".join(old)), "".join(new), name)
