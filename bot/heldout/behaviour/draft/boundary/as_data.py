"""A drafted pytest case as the steps of a data case, which the code under test cannot fool. Only plain ones can be."""

import ast
import builtins
import keyword
from collections import ChainMap
from dataclasses import dataclass
from typing import Any

from heldout.behaviour.boundary.respelling import Unwritable
from heldout.behaviour.draft.boundary.files import PytestCase
from heldout.behaviour.draft.boundary.set_up import bound_by, fixture_mark, fixture_option
from heldout.behaviour.draft.writing import item_access, unused
from heldout.project.layout import is_test_code
from heldout.worker.values import Formatted, Partial, Record, Ref, parts_of

Scope = ChainMap[str, Any]
_MOST_STEPS = 25


@dataclass(frozen=True)
class _Helper:
    function: ast.FunctionDef
    scope: Scope


@dataclass(frozen=True)
class _Imported:
    dotted: str


class _Returned(Exception):
    """With the value."""


def steps_of(case: PytestCase) -> list[dict[str, Any]]:
    """Raises `Unwritable` for all but calls and assignments, and for a fixture of pytest's or with a teardown."""
    test = ast.parse(case.text).body[0]
    if case.holder or not isinstance(test, ast.FunctionDef) or len(test.decorator_list) > 1:
        raise Unwritable
    translator = _Translator()
    for piece in case.set_up:
        translator.define(ast.parse(piece.text).body[0])
    for name, fixture in translator.fixtures.items():
        if fixture_option(fixture, "autouse"):
            translator.fixture(name)
    translator.block(
        test.body, translator.scope.new_child({each.arg: translator.fixture(each.arg) for each in test.args.args})
    )
    used = {part.target.partition(".")[0].partition("[")[0] for step in translator.steps for part in _refs(step)}
    return [{key: value for key, value in step.items() if key != "as" or value in used} for step in translator.steps]


def _refs(step: dict[str, Any]) -> list[Ref]:
    parts = parts_of([step.get("args"), step.get("kwargs"), step.get("to")])
    return [*(part for part in parts if isinstance(part, Ref)), Ref(step.get("call") or step.get("get") or step["set"])]


class _Translator:
    def __init__(self) -> None:
        self.steps: list[dict[str, Any]] = []
        self.scope: Scope = ChainMap()
        self.fixtures: dict[str, ast.FunctionDef] = {}
        self._given: dict[str, Any] = {}  # by fixtures

    def define(self, statement: ast.stmt) -> None:
        match statement:
            case ast.ImportFrom(str(module), [alias]) if not is_test_code(module.replace(".", "/") + ".py"):
                self.scope[alias.asname or alias.name] = Ref(f"{module}:{alias.name}")
            case ast.Import([alias]) if not is_test_code(alias.name.replace(".", "/") + ".py"):
                self.scope[bound_by(statement).pop()] = _Imported(
                    alias.name if alias.asname else alias.name.partition(".")[0]
                )
            case ast.FunctionDef() if fixture_mark(statement):
                self.fixtures[statement.name] = statement
            case _:
                self.block([statement], self.scope)

    def fixture(self, name: str) -> Any:
        if name not in self._given:
            function = self.fixtures.get(name)
            if not function or name in (each.arg for each in function.args.args) or len(function.decorator_list) > 1:
                raise Unwritable
            last = function.body[-1]
            while isinstance(last, ast.With):
                last = last.body[-1]
            if any(
                isinstance(each, ast.Yield) and each is not getattr(last, "value", None) for each in ast.walk(function)
            ):
                raise Unwritable
            self._given[name] = self._run(
                function, self.scope, {each.arg: self.fixture(each.arg) for each in function.args.args}, name
            )
        return self._given[name]

    def _run(self, function: ast.FunctionDef, scope: Scope, arguments: dict[str, Any], name: str) -> Any:
        try:
            self.block(function.body, scope.new_child(arguments), name)
        except _Returned as returned:
            return returned.args[0]
        return None

    def block(self, statements: list[ast.stmt], scope: Scope, name: str = "value") -> None:
        for statement in statements:
            match statement:
                case ast.Assign([ast.Name(target)], value) | ast.AnnAssign(ast.Name(target), _, ast.expr() as value):
                    scope[target] = self._value(value, scope, target)
                case ast.Assign([ast.Attribute() | ast.Subscript() as place], value):
                    self._add({"set": self._target(place, scope), "to": self._plain(value, scope)})
                case ast.Return(ast.expr() as value) | ast.Expr(ast.Yield(ast.expr() as value)):
                    raise _Returned(self._value(value, scope, name))
                case ast.Expr(ast.Yield()):
                    raise _Returned(None)
                case ast.Expr(value):
                    self._value(value, scope, "value")
                case ast.FunctionDef(decorator_list=[]):
                    scope[statement.name] = _Helper(statement, scope)
                case ast.With([ast.withitem(ast.Call() as manager, ast.Name() | None as bound)], body) if _yields(
                    statement
                ):
                    value = self._call(manager, scope, name, enter=True)
                    self.block(body, scope.new_child({bound.id: value} if bound else {}), name)
                case ast.Assert(ast.Compare(left, [operator], [right])):
                    self._assert(left, operator, right, scope)
                case _:
                    raise Unwritable

    def _assert(self, left: ast.expr, operator: ast.cmpop, right: ast.expr, scope: Scope) -> None:
        if isinstance(operator, ast.In | ast.NotIn) and isinstance(left, ast.Constant):
            given = [self._plain(right, scope), left.value]
            return self._add({"call": "operator:contains", "args": given, "expect": isinstance(operator, ast.In)})
        expected = self._expected(right, scope)
        if not isinstance(operator, ast.Eq) or any(isinstance(each, Ref | Formatted) for each in parts_of(expected)):
            raise Unwritable
        target, last = self._target(left, scope), self.steps[-1]
        holder, _, attribute = target.partition(".")
        if last.get("as") == holder and "expect" not in last and (not attribute or attribute.isidentifier()):
            last["expect"] = Record("", {attribute: expected}) if attribute else expected
            return None
        return self._add({"get": target, "expect": expected})

    def _expected(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.Call(ast.Name("Has"), [ast.Dict(keys, values)]):
                pairs = zip(keys, values, strict=True)
                entries = {key and ast.literal_eval(key): value for key, value in pairs}
                # A step cannot expect what the code gave earlier, and the other fields tell whose id it is.
                entries = {key: value for key, value in entries.items() if key != "id" or len(entries) == 1}
                return Partial({key: self._expected(value, scope) for key, value in entries.items()})
            case ast.List(items):
                return [self._expected(each, scope) for each in items]
        return self._plain(node, scope)

    def _add(self, step: dict[str, Any]) -> None:
        self.steps.append(step)
        if len(self.steps) > _MOST_STEPS:
            raise Unwritable

    def _target(self, node: ast.expr, scope: Scope) -> str:
        if not isinstance(value := self._value(node, scope, "value"), Ref):
            raise Unwritable
        return value.target

    def _plain(self, node: ast.expr, scope: Scope) -> Any:
        if isinstance(value := self._value(node, scope, "value"), _Helper | _Imported):
            raise Unwritable
        return value

    def _value(self, node: ast.expr, scope: Scope, name: str) -> Any:
        match node:
            case ast.Constant(value) if value is not ...:
                return value
            case ast.Name(word) if word in scope or hasattr(builtins, word):
                return scope.get(word, Ref(f"builtins:{word}"))
            case ast.List(items) | ast.Tuple(items):
                return (list if isinstance(node, ast.List) else tuple)(self._plain(each, scope) for each in items)
            case ast.Dict():
                return self._mapping(list(zip(node.keys, node.values, strict=True)), scope)
            case ast.JoinedStr(parts):
                return _joined([self._plain(each, scope) for each in parts])
            case ast.FormattedValue(value, -1, None):
                return self._plain(value, scope)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return -number
            case ast.BinOp(ast.Constant(str(text)), ast.Mult(), ast.Constant(int(times))) if times <= 300:
                return text * times
            case ast.Call():
                return self._call(node, scope, name)
            case ast.Attribute(value, attribute):
                holder = self._value(value, scope, "value")
                if isinstance(holder, Ref | _Imported):
                    return Ref(
                        f"{holder.target}.{attribute}" if isinstance(holder, Ref) else f"{holder.dotted}:{attribute}"
                    )
            case ast.Subscript(value, ast.Constant(key)):
                holder = self._value(value, scope, "body")
                if isinstance(holder, dict) and key in holder:
                    return holder[key]
                if isinstance(holder, Ref) and (access := item_access(key)):
                    return Ref(holder.target + access)
        raise Unwritable

    def _mapping(self, pairs: list[tuple[ast.expr | None, ast.expr]], scope: Scope) -> dict[Any, Any]:
        mapping: dict[Any, Any] = {}
        for key, value in pairs:
            given = (
                {key.value: self._plain(value, scope)} if isinstance(key, ast.Constant) else self._plain(value, scope)
            )
            if not isinstance(given, dict) or not isinstance(key, ast.Constant | None):
                raise Unwritable
            mapping |= given
        return mapping

    def _call(self, call: ast.Call, scope: Scope, name: str, *, enter: bool = False) -> Any:
        called = self._value(call.func, scope, "value")
        args = [self._plain(each, scope) for each in call.args]
        kwargs = self._mapping(
            [(ast.Constant(each.arg) if each.arg else None, each.value) for each in call.keywords], scope
        )
        if isinstance(called, _Helper) and not (enter or called.function.args.vararg or called.function.args.kwarg):
            names, defaults = [each.arg for each in called.function.args.args], called.function.args.defaults
            given = dict(zip(reversed(names), (self._plain(each, scope) for each in reversed(defaults)), strict=False))
            return self._run(called.function, called.scope, given | dict(zip(names, args, strict=False)) | kwargs, name)
        if not isinstance(called, Ref):
            raise Unwritable
        name = "body" if name == "value" and called.target.endswith("json") else name.strip("_") or "value"
        name = unused(name, [*keyword.kwlist, *(step.get("as", "") for step in self.steps)], "_{}")
        given = {"args": args, "kwargs": kwargs, "enter": enter}
        self._add({"call": called.target, **{key: value for key, value in given.items() if value}, "as": name})
        return Ref(name)


def _yields(statement: ast.stmt) -> bool:
    """Whether it stays open to the end of the case, as a step that enters does."""
    return any(isinstance(each, ast.Yield) for each in ast.walk(statement))


def _joined(values: list[Any]) -> str | Formatted:
    parts = [part for each in values for part in (each.parts if isinstance(each, Formatted) else [each])]
    if not all(isinstance(each, str | int | Ref) for each in parts):
        raise Unwritable
    parts = [each if isinstance(each, Ref) else str(each) for each in parts]
    return Formatted(tuple(parts)) if any(isinstance(each, Ref) for each in parts) else "".join(map(str, parts))
