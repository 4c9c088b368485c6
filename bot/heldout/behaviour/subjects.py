"""A subject is what a grown test calls: a function, a method or a class, with the calls that the suite made of it."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import Any

from heldout.spelling import Names, checked_name
from heldout.worker.values import NotPlain, Record, decode

SELF = "self"
_MUTABLE = (list, dict, set, bytearray, Record)
_OPERATORS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "add": "+", "sub": "-", "mul": "*"}
# How special methods are called. The others, such as `__repr__` and `__hash__`, promise no particular result.
_SPECIAL = {
    "__getitem__": "{0}[{1}]",
    "__setitem__": "{0}[{1}] = {2}",
    "__delitem__": "del {0}[{1}]",
    "__contains__": "({1} in {0})",
    "__iadd__": "{0} += {1}",
    **{f"__{name}__": f"{name}({{0}})" for name in ("len", "bool", "iter", "bytes", "str", "int", "float", "abs")},
    **{f"__{name}__": f"({{0}} {sign} {{1}})" for name, sign in _OPERATORS.items()},
}
_STATEMENTS = ("__setitem__", "__delitem__", "__iadd__")
_UNREADABLE = (NotPlain, KeyError, TypeError, ValueError, IndexError, AttributeError)


class Form(StrEnum):
    FUNCTION = "function"
    CONSTRUCTOR = "constructor"
    METHOD = "method"
    PROPERTY = "property"
    STATIC = "static"


class Passing(Enum):
    POSITIONAL_ONLY = 0
    POSITIONAL_OR_KEYWORD = 1
    VAR_POSITIONAL = 2
    KEYWORD_ONLY = 3
    VAR_KEYWORD = 4


@dataclass(frozen=True)
class Parameter:
    name: str
    passing: Passing = Passing.POSITIONAL_ONLY
    required: bool = True
    default: tuple[Any, ...] = ()  # holds it, if there is one that a test can write
    hinted: tuple[Any, ...] = ()  # values that stand for its type hint
    closed: bool = False  # the hint lists every value

    @property
    def starred(self) -> bool:
        return self.passing in (Passing.VAR_POSITIONAL, Passing.VAR_KEYWORD)


@dataclass(frozen=True)
class Step:
    """A method called on an argument before the call itself."""

    parameter: str
    method: str
    fields: Mapping[str, Any]


@dataclass(frozen=True)
class Call:
    arguments: Mapping[str, Any]  # those passed; a method's object is under SELF
    steps: tuple[Step, ...] = ()

    def but(self, name: str, value: Any) -> "Call":
        return Call({**self.arguments, name: value}, self.steps)

    def without(self, name: str) -> "Call":
        kept = {key: value for key, value in self.arguments.items() if key != name}
        return Call(kept, tuple(step for step in self.steps if step.parameter != name))


@dataclass(frozen=True, eq=False)
class Subject:
    names: Names
    owner: str  # "module:Name" of the function, or of the class
    form: Form
    attribute: str
    path: str | None  # None: its code was generated, as a dataclass's constructor is
    line: int
    parameters: tuple[Parameter, ...]
    calls: tuple[Call, ...]
    reaches: frozenset[tuple[str, int]]  # path and first line of each function that it was seen to run
    direct: bool  # the suite calls it itself

    @property
    def title(self) -> str:
        name = self.owner.partition(":")[2]
        return name if self.form in (Form.FUNCTION, Form.CONSTRUCTOR) else f"{name}.{self.attribute}"

    @property
    def key(self) -> str:
        return f"{self.owner.partition(':')[0]}:{self.title}"

    @property
    def callable_from_tests(self) -> bool:
        """Whether a test may call it. Renaming a private helper is correct, so only if the suite already does."""
        special = self.form is Form.METHOD and self.attribute.endswith("__")
        if special and self.attribute not in (*_SPECIAL, "__call__"):
            return False
        return self.direct or is_public(self.owner if special else self.key)

    @property
    def defaults(self) -> dict[str, Any]:
        return {each.name: each.default[0] for each in self.parameters if each.default}

    @property
    def is_statement(self) -> bool:
        return self.attribute in _STATEMENTS

    def variable(self, parameter: str) -> str:
        if parameter != SELF:
            return self.names.variable(parameter)
        name = snake_case(re.split("[.:]", self.owner)[-1])
        return f"the_{name}" if any(each.name == name for each in self.parameters) else self.names.variable(name)

    def call_text(self, texts: Mapping[str, str]) -> str:
        """The source of a call, given in `texts` the source of each argument that is passed."""
        words: list[str] = []
        by_position = True
        crowded = any(each.passing is Passing.VAR_POSITIONAL and each.name in texts for each in self.parameters)
        for each in self.parameters:
            text = texts.get(each.name)
            if text is None and crowded and each.default and each.passing is not Passing.KEYWORD_ONLY:
                text = self.names.spell(each.default[0])
            if text is None:
                by_position = False
            elif each.passing is Passing.VAR_POSITIONAL:
                words += filter(None, [text[1:-1].rstrip(",") if text.startswith("(") else f"*{text}"])
            elif each.passing is Passing.VAR_KEYWORD:
                words.append(f"**{text}")
            elif each.passing is Passing.POSITIONAL_ONLY or (
                each.passing is Passing.POSITIONAL_OR_KEYWORD and by_position and (each.required or crowded)
            ):
                words.append(text)
            else:
                words.append(f"{each.name}={text}")
                by_position = False
        if self.form is Form.PROPERTY:
            return f"{words[0]}.{self.attribute}"
        if self.form is Form.METHOD:
            values = [texts[each.name] for each in self.parameters if each.name in texts]
            return _method_text(self.attribute, words, values)
        return f"{self.names.refer(self.key)}({', '.join(words)})"

    def step_text(self, step: Step) -> str:
        receiver = self.variable(step.parameter)
        values = [receiver, *map(self.names.spell, step.fields.values())]
        return _method_text(step.method, [receiver, *self.names.arguments(step.fields)], values)

    def script(self, call: Call) -> dict[str, Any]:
        """A call as the input runner takes it. Every parameter gets a variable, for a property to refer to."""
        values = self.defaults | dict(call.arguments)
        setup = [f"{self.variable(name)} = {self.names.spell(value)}" for name, value in values.items()]
        text = self.call_text({name: self.variable(name) for name in call.arguments})
        return {
            "setup": "\n".join([*setup, *map(self.step_text, call.steps)]),
            "call": text if self.is_statement else f"result = {text}",
            "mutable": [self.variable(name) for name, value in call.arguments.items() if type(value) in _MUTABLE],
        }


def is_public(name: str) -> bool:
    """Whether no part of a dotted name, or of an import statement, starts with an underscore."""
    return not re.search(r"\b_", name)


def snake_case(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+", name)).lower() or "subject"


def _method_text(method: str, words: list[str], values: list[str]) -> str:
    if method in _SPECIAL:
        return _SPECIAL[method].format(*values)
    if method != "__call__" and checked_name(method).startswith("__"):
        raise NotPlain(method)
    called = words[0] if method == "__call__" else f"{words[0]}.{method}"
    return f"{called}({', '.join(words[1:])})"


def read_subjects(described: Any, names: Names) -> list[Subject]:
    """Read the subjects that the recorder described, leaving out whatever makes no sense."""
    subjects = []
    for each in described if isinstance(described, list) else ():
        with contextlib.suppress(*_UNREADABLE):
            subject = _read_subject(each, names)
            names.refer(subject.owner)  # before any variable is named, so that none hides it
            subjects.append(subject)
    return subjects


def _read_subject(data: Mapping[str, Any], names: Names) -> Subject:
    form = Form(data["form"])
    parameters = [Parameter(SELF)] if form in (Form.METHOD, Form.PROPERTY) else []
    parameters += [
        Parameter(
            checked_name(each["name"]),
            Passing[each["kind"]],
            bool(each["required"]) and not each["kind"].startswith("VAR"),
            _writable([each["default"]] if "default" in each else [], names),
            _writable(each["hinted"], names),
            bool(each.get("closed")),
        )
        for each in data["parameters"]
    ]
    calls = []
    for call in data["calls"]:
        with contextlib.suppress(*_UNREADABLE):
            calls.append(_read_call(call, parameters, names))
    return Subject(
        names,
        data["owner"],
        form,
        data["attribute"] and checked_name(data["attribute"]),
        data["path"] and str(data["path"]),
        int(data["line"]),
        tuple(parameters),
        tuple(calls),
        frozenset((str(path), int(line)) for path, line in data["reaches"]),
        bool(data["direct"]),
    )


def _writable(encoded: list[Any], names: Names) -> tuple[Any, ...]:
    values = []
    for data in encoded:
        with contextlib.suppress(NotPlain):
            names.spell(value := decode(data))
            values.append(value)
    return tuple(values)


def _read_call(data: Mapping[str, Any], parameters: list[Parameter], names: Names) -> Call:
    passed = [each.name for each in parameters if each.required or each.name in data["arguments"]]
    arguments = {name: decode(data["arguments"][name]) for name in passed}
    steps = tuple(Step(name, method, decode(fields)) for name, method, fields in data["steps"] if name in arguments)
    names.arguments(arguments)
    for step in steps:
        words = ["x", *names.arguments(step.fields)]
        _method_text(step.method, words, words)
    return Call(arguments, steps)
