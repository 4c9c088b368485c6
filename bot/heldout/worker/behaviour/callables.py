"""From a running frame to the function, method or class that a test would call, and what it takes."""

import collections.abc
import contextlib
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import sys
import types
import typing
from collections.abc import Iterator
from typing import Any

from .naming import Code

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


@dataclasses.dataclass(frozen=True, eq=False)
class Callee:
    owner: str  # "module:Name" of the function, or of the class
    form: str  # function, constructor, static, method, property or setter
    attribute: str  # of the class
    function: Any  # None: it is not the project's
    parameters: list[inspect.Parameter]  # without self or cls
    decorated: bool = False
    keywords: str = ""  # the `**` parameter that really takes them all, as a pydantic model's does

    @property
    def has_receiver(self) -> bool:
        return self.form in ("method", "property", "setter")

    def passed(self, frame: types.FrameType) -> dict[str, Any]:
        """The arguments of a call that is just starting, less those left at their defaults."""
        values, passed = frame.f_locals, {}
        if self.keywords:
            return dict(values[self.keywords])
        for parameter in self.parameters:
            value = values[parameter.name]
            starred = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            given = bool(value) if starred else value is not parameter.default
            if given:
                passed[parameter.name] = value
        return passed

    def describe(self, code: Code) -> dict[str, Any]:
        source = self.function and self.function.__code__
        flags = source.co_flags if source else 0
        return {
            "owner": self.owner,
            "form": self.form,
            "attribute": self.attribute,
            "path": source and code.path_of(source.co_filename),
            "line": source.co_firstlineno if source else 0,
            "awaits": bool(flags & inspect.CO_COROUTINE),
            "unlisted": self._is_unlisted(),
            "parameters": [self._describe(parameter, code) for parameter in self.parameters],
        }

    def _is_unlisted(self) -> bool:
        module, _, name = self.owner.partition(":")
        return name not in getattr(sys.modules.get(module), "__dict__", {}).get("__all__", [name])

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
    if origin is typing.Annotated:
        return _examples(inner[0])
    if origin in (typing.Union, types.UnionType):
        return [example for each in inner for example in _examples(each)]
    if origin in _LISTS and inner:
        return [[example] for example in _examples(inner[0])]
    if origin in (dict, collections.abc.Mapping) and inner:
        return [{key: value} for key in _examples(inner[0])[:1] for value in _examples(inner[1])]
    if isinstance(hint, enum.EnumMeta):
        return list(hint)
    return _EXAMPLES.get(hint, [])


def _layers(thing: Any) -> Iterator[tuple[str, types.FunctionType]]:
    """The functions behind a module's or a class's attribute, each with the form in which a class's would be used."""
    if isinstance(thing, property):
        parts = [("property", thing.fget), ("setter", thing.fset)]
    elif isinstance(thing, functools.cached_property):
        parts = [("property", thing.func)]
    elif isinstance(thing, (staticmethod, classmethod)):
        parts = [("static", thing.__func__)]
    else:
        parts = [("method", thing)]
    for form, part in parts:
        for _ in range(8):
            if type(part) is types.FunctionType:
                yield form, part
            if (part := inspect.getattr_static(part, "__wrapped__", None)) is None:
                break


def first_argument(frame: types.FrameType) -> Any:
    return frame.f_locals.get(frame.f_code.co_varnames[0]) if frame.f_code.co_argcount else None


def _function(exported: Any, function: types.FunctionType, code: Code) -> Callee | None:
    owner = code.name_of(exported)
    return Callee(owner, "function", "", function, parameters_of(function), exported is not function) if owner else None


def _member(kind: type, name: str, form: str, function: types.FunctionType, code: Code) -> Callee | None:
    member = inspect.getattr_static(kind, name)
    form = "constructor" if name in ("__init__", "__new__") else form
    if form in ("constructor", "static") and not code.name_of(kind):
        return None
    parameters = parameters_of(function)[0 if isinstance(member, staticmethod) and name != "__new__" else 1 :]
    if form == "constructor" and [each.kind for each in parameters] == [inspect.Parameter.VAR_KEYWORD]:
        declared = list(getattr(getattr(kind, "__signature__", None), "parameters", {}).values())
        if fields := [each for each in declared if each.kind is each.KEYWORD_ONLY]:
            return Callee(code.class_name(kind), form, name, function, fields, keywords=parameters[0].name)
    return Callee(code.class_name(kind), form, name, function, parameters, next(_layers(member))[1] is not function)


def identify(frame: types.FrameType, code: Code) -> Callee | None:
    running, name = frame.f_code, frame.f_code.co_name
    exported = frame.f_globals.get(name)
    for _, function in _layers(exported):
        if function.__code__ is running:
            return _function(exported, function, code)
    first = first_argument(frame)
    receivers = [code.own_class(type(first)), code.own_class(first) if isinstance(first, type) else None]
    neighbours = [each for each in frame.f_globals.values() if issubclass(type(each), type) and code.owns(each)]
    for kind in filter(None, (*receivers, *neighbours)):
        for form, function in _layers(inspect.getattr_static(kind, name, None)):
            if function.__code__ is running and (form == "static" or kind is receivers[0]):
                return _member(kind, name, form, function, code)
    return None


def offered_by(module: types.ModuleType, code: Code) -> Iterator[Callee | None]:
    """A module's functions and its classes' members, whether or not a test calls them."""
    for name, thing in list(vars(module).items()):
        if name.startswith("_") or getattr(thing, "__module__", None) != module.__name__:
            continue
        if not isinstance(thing, type):
            yield from (_function(thing, function, code) for _, function in list(_layers(thing))[-1:])
            continue
        for attribute in (each for each in dir(thing) if each != "__new__"):
            innermost = dict(_layers(inspect.getattr_static(thing, attribute, None)))
            for form, function in innermost.items():
                if code.owns(function) or function.__module__ == "collections.abc":
                    yield _member(thing, attribute, form, function, code)


def parameters_of(function: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(function, follow_wrapped=False).parameters.values())
