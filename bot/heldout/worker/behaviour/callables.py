"""From a running frame to the function, method or class that a test would call, and what it takes."""

import collections.abc
import contextlib
import dataclasses
import datetime
import decimal
import enum
import fractions
import inspect
import sys
import types
import typing
from typing import Any

from .naming import Code

_ASYNCHRONOUS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_EXAMPLES: dict[Any, list[Any]] = {
    type(None): [None],
    bool: [False, True],
    int: [1],
    float: [1.5],
    str: ["a"],
    bytes: [b"a"],
    decimal.Decimal: [decimal.Decimal("1.5")],
    fractions.Fraction: [fractions.Fraction(1, 2)],
    datetime.timedelta: [datetime.timedelta(seconds=1)],
    datetime.date: [datetime.date(2020, 1, 15)],
}
_LISTS = (list, collections.abc.Sequence, collections.abc.Iterable, collections.abc.Collection)


@dataclasses.dataclass(frozen=True)
class Callee:
    owner: str  # "module:Name" of the function, or of the class
    form: str  # function, constructor, method, property or static
    attribute: str  # of the class
    function: Any
    parameters: list[inspect.Parameter]  # without self or cls

    def passed(self, frame: types.FrameType) -> dict[str, Any]:
        """The arguments of a call that is just starting, less those left at their defaults."""
        values, passed = frame.f_locals, {}
        for parameter in self.parameters:
            value = values[parameter.name]
            starred = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            given = bool(value) if starred else value is not parameter.default
            if given:
                passed[parameter.name] = value
        return passed

    def describe(self, code: Code) -> dict[str, Any]:
        source = self.function.__code__
        return {
            "owner": self.owner,
            "form": self.form,
            "attribute": self.attribute,
            "path": code.path_of(source.co_filename),
            "line": source.co_firstlineno,
            "parameters": [self._describe(parameter, code) for parameter in self.parameters],
        }

    def _describe(self, parameter: inspect.Parameter, code: Code) -> dict[str, Any]:
        described: dict[str, Any] = {"name": parameter.name, "kind": parameter.kind.name, "hinted": []}
        described["required"] = parameter.default is parameter.empty
        # A default that no test could write out, or a hint that only a type checker can resolve, is done without.
        with contextlib.suppress(Exception):
            if parameter.default is not parameter.empty:
                described["default"] = code.portable(parameter.default)
        with contextlib.suppress(Exception):
            hint = parameter.annotation
            if isinstance(hint, str):
                hint = eval(hint, {**vars(typing), **self.function.__globals__})
            described["hinted"] = [code.portable(example) for example in _examples(hint)]
            described["closed"] = typing.get_origin(hint) is typing.Literal
        return described


def _examples(hint: Any) -> list[Any]:
    """Values that stand for a type hint, so that hints and recorded calls are evidence of one kind."""
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return list(inner)
    if origin in (typing.Union, types.UnionType):
        return [example for each in inner for example in _examples(each)]
    if origin in _LISTS and inner:
        return [[example] for example in _examples(inner[0])]
    if origin in (dict, collections.abc.Mapping) and inner:
        return [{key: value} for key in _examples(inner[0])[:1] for value in _examples(inner[1])]
    if isinstance(hint, enum.EnumMeta):
        return list(hint)
    return _EXAMPLES.get(hint, [])


def _unwrapped(thing: Any, code: types.CodeType) -> Any:
    for _ in range(8):
        if type(thing) is types.FunctionType and thing.__code__ is code:
            return thing
        if isinstance(thing, property):
            thing = thing.fget
        elif isinstance(thing, (staticmethod, classmethod)):
            thing = thing.__func__
        elif (thing := inspect.getattr_static(thing, "__wrapped__", None)) is None:
            break
    return None


def first_argument(frame: types.FrameType) -> Any:
    return frame.f_locals.get(frame.f_code.co_varnames[0]) if frame.f_code.co_argcount else None


def identify(frame: types.FrameType, code: Code) -> Callee | None:
    running, name = frame.f_code, frame.f_code.co_name
    if running.co_flags & _ASYNCHRONOUS:
        return None
    exported = frame.f_globals.get(name)
    if function := _unwrapped(exported, running):
        owner = code.name_of(exported)
        return Callee(owner, "function", "", function, _parameters(function)) if owner else None
    first = first_argument(frame)
    module = sys.modules.get(frame.f_globals.get("__name__", ""))
    neighbours = [each for each in getattr(module, "__dict__", {}).values() if isinstance(each, type)]
    for kind in (type(first), *([first] if isinstance(first, type) else []), *neighbours):
        member = inspect.getattr_static(kind, name, None)
        function = _unwrapped(member, running)
        static = isinstance(member, (staticmethod, classmethod))
        if function and (static or kind is type(first)) and code.owns(kind) and (owner := code.name_of(kind)):
            parameters = _parameters(function)[0 if isinstance(member, staticmethod) else 1 :]
            return Callee(owner, _form(name, member), name, function, parameters)
    return None


def _form(name: str, member: Any) -> str:
    if name == "__init__":
        return "constructor"
    if isinstance(member, (staticmethod, classmethod)):
        return "static"
    return "property" if isinstance(member, property) else "method"


def _parameters(function: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(function, follow_wrapped=False).parameters.values())
