"""Values that nothing uses, or that only a message does. It goes by the names in one file."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

import libcst as cst

from heldout.mutation.generate.syntax import Node, Syntax

_ONLY_DESCRIBES = re.compile(r"str|repr|len|type|sorted|list|map|round|.*\.(join|format)", re.DOTALL)


class Uses:
    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._names: defaultdict[str, list[Node]] = defaultdict(list)
        for node in syntax.nodes:
            if isinstance(node.cst, cst.Name):
                self._names[node.cst.value].append(node)
        self._functions = [node.cst for node in syntax.nodes if isinstance(node.cst, cst.FunctionDef)]

    def thrown_away(self) -> Iterator[cst.CSTNode]:
        """Assignments to `_`, unless the file reads that, as it may for translations."""
        for name in self._names["_"]:
            if (assignment := _assignment_of(name)) and not self._reads(
                "_", _function_of(name) or self._syntax.nodes[0].cst
            ):
                yield assignment

    def defaults(self) -> Iterator[cst.CSTNode]:
        """Defaults that the function never reads, or that every call of a private function overrides."""
        for function in self._functions:
            calls = self._calls(function) if _is_private(self._syntax[function]) else None
            for parameter in (*function.params.posonly_params, *function.params.params, *function.params.kwonly_params):
                overridden = calls and all(self._argument(call, function, parameter) for call in calls)
                is_unread = not (function.decorators or self._reads(parameter.name.value, function.body))
                if parameter.default and (overridden or is_unread or _is_stub(function)):
                    yield parameter.default

    def for_messages(self, in_a_message: Callable[[Node], bool]) -> Iterator[cst.CSTNode]:
        """Variables, and arguments of this file's functions, that go nowhere but into a message or a log."""
        for function in self._functions:
            inside = self._syntax[function.body]

            def only_shown(name: str, body: cst.CSTNode = function.body) -> bool:
                reads = self._reads(name, body)
                return bool(reads) and all(map(in_a_message, reads))

            for node in inside.descendants():
                assignment = _assignment_of(node) if isinstance(node.cst, cst.Name) else None
                if assignment and self._only_describes(assignment) and only_shown(self._syntax.text(node.cst)):
                    yield assignment
            for parameter in (*function.params.params, *function.params.kwonly_params):
                if only_shown(parameter.name.value):
                    given = (self._argument(call, function, parameter) for call in self._calls(function) or ())
                    yield from (part for part in (parameter.default, *given) if part and self._only_describes(part))

    def _reads(self, name: str, within: cst.CSTNode) -> list[Node]:
        holder = self._syntax[within]
        names = (*self._names[name], *self._names["locals"])
        return [node for node in names if holder.start <= node.start < holder.end and _is_read(node)]

    def _only_describes(self, part: cst.CSTNode) -> bool:
        """Whether working it out does nothing else."""
        inner = [node.cst for node in self._syntax[part].descendants()]
        calls = (self._syntax.text(node.func) for node in inner if isinstance(node, cst.Call))
        return all(map(_ONLY_DESCRIBES.fullmatch, calls)) and not any(
            isinstance(n, cst.Await | cst.Yield) for n in inner
        )

    def _calls(self, function: cst.FunctionDef) -> list[cst.Call] | None:
        """Its calls. None: its name has another use too, so there may be more."""
        calls = []
        for node in self._names[function.name.value]:
            if node.cst is not function.name:
                called = node.parent if node.parent and isinstance(node.parent.cst, cst.Attribute) else node
                call = called.parent.cst if called.parent else None
                is_own = re.fullmatch(r"(self\.|cls\.)?\w+", self._syntax.text(called.cst))
                if not (is_own and isinstance(call, cst.Call) and call.func is called.cst):
                    return None
                calls.append(call)
        return calls

    def _argument(self, call: cst.Call, function: cst.FunctionDef, parameter: cst.Param) -> cst.Arg | None:
        if any(argument.star for argument in call.args):
            return None
        names = [each.name.value for each in (*function.params.posonly_params, *function.params.params)]
        names = names[1:] if names[:1] in (["self"], ["cls"]) else names
        given = dict(zip(names, (each for each in call.args if not each.keyword), strict=False))
        return (given | {each.keyword.value: each for each in call.args if each.keyword}).get(parameter.name.value)


def _function_of(node: Node) -> cst.FunctionDef | None:
    return next((outer.cst for outer in node.ancestors() if isinstance(outer.cst, cst.FunctionDef)), None)


def _assignment_of(name: Node) -> cst.Assign | cst.AugAssign | None:
    """The statement that assigns to this name alone, if it is its target."""
    parent = name.parent
    if parent and isinstance(parent.cst, cst.AugAssign) and parent.cst.target is name.cst:
        return parent.cst
    statement = parent.parent.cst if parent and parent.parent and isinstance(parent.cst, cst.AssignTarget) else None
    return statement if isinstance(statement, cst.Assign) and len(statement.targets) == 1 else None


def _is_read(name: Node) -> bool:
    parent = name.parent.cst if name.parent else None
    is_label = (isinstance(parent, cst.Attribute) and parent.attr is name.cst) or (
        isinstance(parent, cst.Arg) and parent.keyword is name.cst
    )
    return not (is_label or _assignment_of(name))


def _is_private(function: Node) -> bool:
    assert isinstance(function.cst, cst.FunctionDef)
    name = function.cst.name.value
    is_nested = function.parent is not None and _function_of(function.parent) is not None
    return not function.cst.decorators and (is_nested or (name.startswith("_") and not name.endswith("__")))


def _is_stub(function: cst.FunctionDef) -> bool:
    lines = function.body.body
    last = lines[-1].body[-1] if isinstance(lines[-1], cst.SimpleStatementLine) else lines[-1]
    is_bare = len(lines) == 1 + (function.get_docstring() is not None)
    return is_bare and isinstance(last, cst.Expr) and isinstance(last.value, cst.Ellipsis)
