"""A subject is what a test calls: a function, a method or a class. A call of one is a step of a scenario."""

import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from functools import cached_property
from typing import Any

from heldout.worker.replay import request_for
from heldout.worker.scenario import DRAIN, Action, Step, parse_target
from heldout.worker.values import Member, Record, Ref, parts_of

SELF = "self"
Place = tuple[str, int]  # a path and a line; for a function, its first
_OPERATORS = (
    "getitem", "setitem", "delitem", "contains", "eq", "ne", "lt", "le", "gt", "ge", "add", "sub", "mul", "truediv",
    "floordiv", "mod", "and", "or", "xor", "lshift", "rshift", "neg", "invert", "iadd", "isub", "ior", "iand", "ixor",
)  # fmt: skip
_BUILTINS = ("len", "bool", "iter", "next", "reversed", "bytes", "str", "repr", "format", "int", "float", "abs")
# What calls each special method. The others, such as `__hash__` and `__reduce__`, promise no particular result.
_SPECIAL = {
    **{f"__{name}__": f"operator:{name}{'_' * (name in ('and', 'or'))}" for name in _OPERATORS},
    **{f"__{name}__": f"builtins:{name}" for name in (*_BUILTINS, "anext")},
    "__getattr__": "builtins:getattr",
    "__setattr__": "builtins:setattr",
    "__copy__": "copy:copy",
}
_ENTERS, _EXITS = ("__enter__", "__aenter__"), ("__exit__", "__aexit__")


class Form(StrEnum):
    FUNCTION = "function"
    CONSTRUCTOR = "constructor"
    STATIC = "static"
    METHOD = "method"
    PROPERTY = "property"
    SETTER = "setter"

    @property
    def has_receiver(self) -> bool:
        return self in (Form.METHOD, Form.PROPERTY, Form.SETTER)


class Passing(Enum):
    POSITIONAL_ONLY = 0
    POSITIONAL_OR_KEYWORD = 1
    VAR_POSITIONAL = 2
    KEYWORD_ONLY = 3
    VAR_KEYWORD = 4


@dataclass(frozen=True)
class SubjectParameter:
    name: str
    passing: Passing = Passing.POSITIONAL_ONLY
    required: bool = True
    default: tuple[Any, ...] = ()  # holds it, if there is one that a test can write
    hinted: tuple[Any, ...] = ()  # values that stand for its type hint
    closed: bool = False  # the hint lists every value

    @property
    def starred(self) -> bool:
        return self.passing in (Passing.VAR_POSITIONAL, Passing.VAR_KEYWORD)


@dataclass(eq=False)
class Subject:
    owner: str  # "module:Name" of the function, or of the class
    form: Form
    attribute: str = ""
    parameters: tuple[SubjectParameter, ...] = ()  # a method's object is the first, as SELF
    path: str | None = None  # None: its code is generated, as a dataclass's constructor is, or not the project's
    line: int = 0
    direct: bool = False  # the suite calls it itself
    unlisted: bool = False  # its module has an `__all__` that leaves it out
    awaits: bool = False
    enters: bool = False  # it gives a context manager that does nothing until it is entered
    unordered: bool = False  # its result lists a set
    calls: list["SubjectCall"] = field(default_factory=list)  # as recorded
    reaches: set[Place] = field(default_factory=set)  # the functions that it was seen to run

    @property
    def title(self) -> str:
        name = self.owner.partition(":")[2]
        return name if self.form in (Form.FUNCTION, Form.CONSTRUCTOR) else f"{name}.{self.attribute}"

    @property
    def key(self) -> str:
        return f"{self.owner.partition(':')[0]}:{self.title}"

    @property
    def is_special(self) -> bool:
        return self.form is Form.METHOD and self.attribute.startswith("__") and self.attribute.endswith("__")

    @property
    def is_callable(self) -> bool:
        """Whether a scenario can hold a call of it."""
        return not self.is_special or self.attribute in (*_SPECIAL, *_ENTERS, *_EXITS, "__call__")

    @property
    def is_public(self) -> bool:
        """A method's class may be private, if a public call gave the object."""
        return self.is_special or is_public(self.attribute if self.form.has_receiver else self.key)

    @property
    def defaults(self) -> dict[str, Any]:
        return {each.name: each.default[0] for each in self.parameters if each.default}

    def laid_out(self, passed: Iterable[str]) -> Iterator[tuple[SubjectParameter, bool]]:
        """The parameters that a call gives, each with whether it goes by position. One may be there as a filler."""
        passed = set(passed)
        last = max(
            (at for at, each in enumerate(self.parameters) if each.name in passed and _is_placed(each)), default=-1
        )
        by_position = True
        for at, each in enumerate(self.parameters):
            if each.name not in passed and not (at < last and each.default):
                by_position = False
                continue
            is_bare = each.passing is Passing.POSITIONAL_OR_KEYWORD and each.required
            by_position = at <= last or (by_position and is_bare)
            yield each, by_position


def _is_placed(parameter: SubjectParameter) -> bool:
    return parameter.passing in (Passing.POSITIONAL_ONLY, Passing.VAR_POSITIONAL)


@dataclass(frozen=True, eq=False)
class SubjectCall:
    subject: Subject
    arguments: Mapping[str, Any]  # those passed; a `Ref` stands for an earlier call's result
    name: str = "v"  # of its own result
    recorded: bool = False  # the suite passed these very values

    def but(self, name: str, value: Any) -> "SubjectCall":
        return SubjectCall(self.subject, {**self.arguments, name: value}, self.name)

    def without(self, name: str) -> "SubjectCall":
        kept = {key: value for key, value in self.arguments.items() if key != name}
        return SubjectCall(self.subject, kept, self.name, self.recorded)

    @cached_property
    def uses(self) -> frozenset[str]:
        """The names of the earlier results that it needs."""
        return frozenset().union(*map(bound_names, self.arguments.values()))

    @cached_property
    def plain_arguments(self) -> Mapping[str, Any]:
        return {name: value for name, value in self.arguments.items() if not (self.uses and bound_names(value))}

    @cached_property
    def is_public(self) -> bool:
        parts = parts_of(list(self.arguments.values()))
        named = [f"{part.type}.{getattr(part, 'name', '')}" for part in parts if type(part) in (Record, Member)]
        return self.subject.is_public and all(map(is_public, named))

    @property
    def is_in_interface(self) -> bool:
        """Whether it goes through the public interface: tests make such calls, or no `__all__` leaves it out."""
        subject = self.subject
        return self.is_public and (subject.direct or subject.form.has_receiver or not subject.unlisted)

    @cached_property
    def step(self) -> Step:
        subject, args, kwargs = self.subject, list[Any](), dict[str, Any]()
        values = subject.defaults | dict(self.arguments)
        for parameter, by_position in subject.laid_out(self.arguments):
            value = values[parameter.name]
            if by_position:
                args += value if parameter.starred else [value]
            else:
                kwargs |= value if parameter.starred else {parameter.name: value}
        if not subject.form.has_receiver:
            return Step(Action.CALL, subject.key, args, kwargs, subject.enters, self.name)
        receiver, attribute = args[0].target, subject.attribute
        if attribute in _SPECIAL:
            return Step(Action.CALL, _SPECIAL[attribute], [*args, *kwargs.values()], name=self.name)
        if attribute in _EXITS:
            return Step(Action.EXIT)
        if attribute in _ENTERS:
            return Step(Action.GET, receiver, enter=True, name=self.name)
        target = receiver if attribute in ("__call__", "") else f"{receiver}.{attribute}"
        if subject.form is Form.SETTER:
            return Step(Action.SET, target, args[1:])
        action = Action.GET if subject.form is Form.PROPERTY else Action.CALL
        return Step(action, target, args[1:], kwargs, subject.enters, self.name)

    @cached_property
    def request(self) -> str:
        """The step as the input runner takes it, as JSON."""
        return json.dumps(request_for(self.step) | {"name": self.step.name})

    @property
    def key(self) -> str:
        """Equal for calls that differ only in the names of their results."""
        return self.request.rpartition('"name"')[0]


Calls = tuple[SubjectCall, ...]


def standard(target: str, name: str, *args: Any) -> SubjectCall:
    """A call of a function of the standard library's."""
    return SubjectCall(
        _standard_subject(target, len(args)), {str(at): value for at, value in enumerate(args)}, name, True
    )


@functools.cache
def _standard_subject(target: str, count: int) -> Subject:
    parameters = tuple(SubjectParameter(str(at)) for at in range(count))
    return Subject(target, Form.FUNCTION, "", parameters, awaits=target == DRAIN)


def member(form: Form, receiver: str, attribute: str, name: str, *args: Any) -> SubjectCall:
    """Reading, setting or calling an attribute of an earlier result."""
    arguments = {SELF: Ref(receiver)} | {str(at): value for at, value in enumerate(args)}
    return SubjectCall(
        Subject("builtins:object", form, attribute, tuple(map(SubjectParameter, arguments))), arguments, name, True
    )


def bound_names(value: Any) -> frozenset[str]:
    """The names of earlier results that a value refers to."""
    if value is None or type(value) in (int, str, float, bytes, bool):
        return frozenset()
    targets = (parse_target(part.target) for part in parts_of(value) if type(part) is Ref)
    return frozenset(target.name for target in targets if target.module is None)


def whole(calls: Iterable[SubjectCall]) -> Calls:
    """The calls that can still be made after some were removed or moved."""
    kept, names, depth = [], set[str](), 0
    for call in calls:
        if not call.uses <= names or (call.subject.attribute in _EXITS and not depth):
            continue
        depth += call.step.enter - (call.step.action is Action.EXIT)
        names.add(call.name)
        kept.append(call)
    return tuple(kept)


def is_public(name: str) -> bool:
    """Whether no part of a dotted name, or of an import statement, starts with an underscore."""
    return name == DRAIN or not re.search(r"\b_", name)


def snake_case(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+", name)).lower() or "subject"
