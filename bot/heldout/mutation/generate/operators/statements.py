"""Operators for whole statements, so that a line with no value to alter can still be wrong."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import libcst as cst

from heldout.mutation.generate.operators import Proposal
from heldout.mutation.generate.syntax import Node, Syntax

Touched = Callable[[int, int], bool]
_MOST_TYPES = 4  # a longer list is a table, which nobody tests entry by entry


def propose(syntax: Syntax, touched: Touched) -> Iterator[Proposal]:
    for node in syntax.nodes:
        if touched(node.start, node.end):
            yield from _edits(node, syntax, touched)
            yield from _without_one_type(node, syntax)


def _edits(node: Node, syntax: Syntax, touched: Touched) -> Iterator[Proposal]:
    def replaced(part: cst.CSTNode, text: str, operator: str) -> Proposal:
        start = syntax[part].start
        follows_a_word = syntax.source.text[start - 1 : start].isalpha()  # as in `if(a)`
        return Proposal(start, syntax[part].end, f" {text}" if follows_a_word else text, operator)

    match node.cst:
        case cst.BaseSmallStatement() as statement if _is_removable(node):
            end = syntax[statement.semicolon].start if isinstance(statement.semicolon, cst.Semicolon) else node.end
            yield Proposal(node.start, end, "pass", "statement")
        case cst.Return(value=cst.BaseExpression() as value) | cst.Yield(value=cst.BaseExpression() as value):
            if not _is_literal(value):
                yield replaced(value, "None", "return")
        case cst.Yield(value=cst.From(item=item)):
            yield replaced(item, "[]", "loop")
        case cst.If(test=test) if not _is_literal(test):
            yield replaced(test, "True", "branch")
            if not _is_same_as_removal(node.cst, syntax, touched):
                yield replaced(test, "False", "branch")
        case cst.While(test=test) if not _is_literal(test):
            yield replaced(test, "False", "loop")  # never `True`, which nearly always only hangs
        case cst.For(asynchronous=None, iter=items):
            yield replaced(items, "[]", "loop")
        case cst.For(asynchronous=cst.Asynchronous() as first, target=target, iter=items):
            yield Proposal(syntax[first].start, syntax[items].end, f"for {syntax.text(target)} in []", "loop")
        case cst.ExceptHandler() | cst.ExceptStarHandler() if not _only_raises_again(node.cst):
            if node.cst.type:
                yield replaced(node.cst.type, "()", "handler")
            else:
                start = syntax.source.text.index("except", syntax.code_start(node))
                yield Proposal(start, start + len("except"), "except ()", "handler")
        case cst.With():
            yield from _without_contexts(node, node.cst, syntax)
        case cst.FormattedString(start=opening) if _has_text(node.cst) and not _is_part_of_longer_text(node):
            yield replaced(node.cst, f"{opening}XX{syntax.text(node.cst).partition(opening)[2]}", "f-string")


def _without_one_type(node: Node, syntax: Syntax) -> Iterator[Proposal]:
    """Drop each of the types that `isinstance`, `issubclass` or a handler accepts."""
    match node.cst:
        case cst.Call(func=cst.Name(value="isinstance" | "issubclass"), args=[_, cst.Arg(value=accepted)]):
            types = _alternatives(accepted)
        case cst.ExceptHandler(type=cst.Tuple() as accepted) if not _only_raises_again(node.cst):
            types = _alternatives(accepted)
        case _:
            return
    if 2 <= len(types) <= _MOST_TYPES:
        spans = [syntax[each] for each in types]
        for dropped, following in pairwise(spans):
            yield Proposal(dropped.start, following.start, "", "type")
        yield Proposal(spans[-2].end, spans[-1].end, "", "type")


def _alternatives(types: cst.BaseExpression) -> list[cst.BaseExpression]:
    match types:
        case cst.Tuple(elements=elements) if all(isinstance(each, cst.Element) for each in elements):
            return [each.value for each in elements]
        case cst.BinaryOperation(left=left, operator=cst.BitOr(), right=right):
            return [*([left] if left.lpar else _alternatives(left)), right]
    return [types]


def _is_removable(node: Node) -> bool:
    match node.cst:
        case cst.Expr(value=cst.Call() | cst.Await()) | cst.Raise() | cst.Del():
            return True
        case cst.Assign(targets=targets):
            return all(_is_stored_outside(each.target) for each in targets)
        case cst.AugAssign(target=target) | cst.AnnAssign(target=target, value=cst.BaseExpression()):
            return _is_stored_outside(target)
        case cst.Return(value=None | cst.Name(value="None")):
            return not _ends_its_function(node)
    return False


def _is_stored_outside(target: cst.BaseExpression) -> bool:
    """Whether it is an attribute or an item. Without a variable's assignment, the code would only crash."""
    if isinstance(target, cst.Tuple | cst.List):
        return all(_is_stored_outside(element.value) for element in target.elements)
    return isinstance(target, cst.Attribute | cst.Subscript)


def _ends_its_function(node: Node) -> bool:
    """Whether nothing could run after it anyway."""
    for inner in node.ancestors():
        outer = inner.parent.cst if inner.parent else None
        if isinstance(inner.cst, cst.FunctionDef):
            break
        if isinstance(outer, cst.For | cst.While) or (
            isinstance(outer, cst.Try) and outer.orelse and inner.cst is outer.body
        ):
            return False
        if isinstance(outer, cst.BaseSuite | cst.SimpleStatementLine) and inner.cst is not outer.body[-1]:
            return False
    return True


def _is_literal(value: cst.BaseExpression) -> bool:
    """Whether it is one that mutmut alters already, or that None would be much the same as."""
    is_constant = isinstance(value, cst.Name) and value.value in ("True", "False", "None")
    return is_constant or isinstance(value, cst.BaseNumber | cst.SimpleString) or _has_text(value)


def _has_text(value: cst.CSTNode) -> bool:
    """Whether it is an f-string that does more than put spaces between values."""
    parts = value.parts if isinstance(value, cst.FormattedString) else ()
    return any(isinstance(part, cst.FormattedStringText) and part.value.strip() for part in parts)


def _only_statement(block: cst.BaseSuite) -> cst.CSTNode | None:
    first = block.body[0] if len(block.body) == 1 else None
    return first.body[0] if isinstance(first, cst.SimpleStatementLine) and len(first.body) == 1 else first


def _is_same_as_removal(branch: cst.If, syntax: Syntax, touched: Touched) -> bool:
    only = _only_statement(branch.body)
    if only is None or branch.orelse:
        return False
    return _is_removable(syntax[only]) and touched(syntax[only].start, syntax[only].end)


def _only_raises_again(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> bool:
    only = _only_statement(handler.body)
    return isinstance(only, cst.Raise) and only.exc is None


def _without_contexts(node: Node, statement: cst.With, syntax: Syntax) -> Iterator[Proposal]:
    """Drop each context that binds no name. The body would only crash without one that does."""
    start, items = syntax.code_start(node) + len("".join(node.indents)), statement.items
    end = syntax.source.text.rindex(":", start, syntax[statement.body].start)
    for dropped in (item for item in items if not item.asname):
        kept = (
            syntax.text(item.item) + (syntax.text(item.asname) if item.asname else "")
            for item in items
            if item is not dropped
        )
        header = f"{'async ' if statement.asynchronous else ''}with {', '.join(kept)}" if items[1:] else "if True"
        yield Proposal(start, end, header, "context")


def _is_part_of_longer_text(node: Node) -> bool:
    """Whether an f-string before it or around it has the mutant for them all."""
    for inner in node.ancestors():
        outer = inner.parent.cst if inner.parent else None
        if isinstance(outer, cst.FormattedStringExpression):
            return True
        if isinstance(outer, cst.ConcatenatedString) and inner.cst is outer.right and _has_text(outer.left):
            return True
    return False
