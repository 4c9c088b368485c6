"""Values as JSON, with their types kept. Both sides of the sandbox use it.

Decoding builds only standard types and the stand-ins below, so it is safe on untrusted data. A subclass of a standard
type travels as that type, read with that type's own methods: an `__eq__` that always agrees stays behind.
"""

import base64
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import itertools
import json
import pathlib
import uuid
from collections.abc import Callable, Iterator
from typing import Any

MAX_DEPTH = 100
MAX_YIELDED = 100_000
_SMALL_INT = 2**63  # larger ones go as hexadecimal, which Python converts at any length


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """An object, by its class and some of its attributes. Of a dataclass, those are its fields.

    As an argument it is the call that makes the object. A field that is named by a number goes by position.
    """

    type: str  # "module:QualifiedName"; empty in an expectation that takes any class
    fields: dict[str, Any]

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.fields.items())
        return f"{short_name(self.type) or 'object'}({fields})"


@dataclasses.dataclass(frozen=True, eq=False)
class Held(Record):
    """An object that the sandbox still holds, so that more of its attributes, or its items, can be read."""

    number: int
    items: dict[Any, Any] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        if self.items:
            return f"{short_name(self.type)}({Partial(self.items)!r})"
        return super().__repr__() if self.fields else f"<{short_name(self.type)} object>"


class Named(tuple[Any, ...]):
    """A named tuple, which is both a tuple and an object."""

    held: Held


@dataclasses.dataclass(frozen=True, eq=False)
class Partial:
    """Some of a mapping's entries."""

    entries: dict[Any, Any]

    def __repr__(self) -> str:
        return f"{repr(self.entries)[:-1]}, ...}}"


@dataclasses.dataclass(frozen=True)
class Ref:
    """In an argument of a step: whatever a target names."""

    target: str


@dataclasses.dataclass(frozen=True)
class Formatted:
    """In an argument of a step: text with the values of some targets in it."""

    parts: tuple[str | Ref, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Member:
    """A member of an enum. If the type is only `module:`, a class or a function of that module."""

    type: str
    name: str
    equals: str | int | None = None  # for an enum that is also a str or an int

    def __repr__(self) -> str:
        return f"{short_name(self.type)}.{self.name}".lstrip(".")


@dataclasses.dataclass(frozen=True, eq=False)
class Yielded:
    """What an iterator gave."""

    items: list[Any]

    def __repr__(self) -> str:
        return f"iter({self.items!r})"


class NotPlain(ValueError):
    """The value has no plain form, or the data is not one."""


def short_name(type_name: str) -> str:
    return type_name.rpartition(":")[2].rpartition(".")[2]


def parts_of(value: Any) -> Iterator[Any]:
    """A value, and every value inside it."""
    pending = [value]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, dict):
            pending += [*part, *part.values()][::-1]
        elif isinstance(part, (list, tuple, set, frozenset, collections.deque)):
            pending += list(part)[::-1]
        elif isinstance(part, (Record, Partial, Formatted, Yielded)):
            pending += [inner for inner in vars(part).values() if not isinstance(inner, (str, int))]


def _base64(value: bytes | bytearray) -> str:
    return base64.b64encode(value).decode()


def _numbers(kind: type, *names: str) -> Callable[[Any], str]:
    return lambda value: " ".join(hex(getattr(kind, name).__get__(value)) for name in names)


def _from_numbers(kind: Callable[..., Any]) -> Callable[[str], Any]:
    return lambda text: kind(*(int(word, 16) for word in text.split()))


# Name, type, to text, from text. A subclass comes before its base.
_SCALARS: tuple[tuple[str, Any, Callable[[Any], str], Callable[[str], Any]], ...] = (
    ("int", int, lambda value: hex(int.__index__(value)), lambda text: int(text, 16)),
    ("float", float, float.__repr__, float),
    ("complex", complex, complex.__repr__, complex),
    ("bytes", bytes, _base64, base64.b64decode),
    ("bytearray", bytearray, _base64, lambda text: bytearray(base64.b64decode(text))),
    ("decimal", decimal.Decimal, decimal.Decimal.__str__, decimal.Decimal),
    (
        "fraction",
        fractions.Fraction,
        _numbers(fractions.Fraction, "numerator", "denominator"),
        _from_numbers(fractions.Fraction),
    ),
    ("datetime", datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    ("date", datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    ("time", datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    (
        "timedelta",
        datetime.timedelta,
        _numbers(datetime.timedelta, "days", "seconds", "microseconds"),
        _from_numbers(datetime.timedelta),
    ),
    ("range", range, _numbers(range, "start", "stop", "step"), _from_numbers(range)),
    ("uuid", uuid.UUID, uuid.UUID.__str__, uuid.UUID),
    ("path", pathlib.PurePath, pathlib.PurePath.__str__, pathlib.Path),
)
_READERS = {name: read for name, _, _, read in _SCALARS}
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, collections.deque)}
_LONGEST_FRACTION = 20_000  # characters; reducing one takes quadratic time


def encode(value: Any, held: dict[int, Any] | None = None, depth: int = 0) -> Any:
    """JSON data for `value`. An iterator is used up, and whatever it raises is raised.

    With `held`, an object that is not plain data is put there and sent as its number.
    """
    if depth > MAX_DEPTH:
        raise NotPlain(f"a value nested more than {MAX_DEPTH} deep")
    kind, depth = type(value), depth + 1
    if value is None or kind in (bool, str) or (kind is int and abs(value) < _SMALL_INT):
        return value
    if issubclass(kind, enum.Enum):
        equals: str | int | None = int.__index__(value) if issubclass(kind, int) else None
        if issubclass(kind, str):
            equals = str.__str__(value)
        value = Member(_type_name(kind), value.name or str(value.value), equals)
    if type(value) is Member:
        return ["member", [value.type, value.name, value.equals]]
    if issubclass(kind, str):
        return str.__str__(value)
    for name, base, write, _ in _SCALARS:
        if issubclass(kind, base):
            return [name, write(value)]
    inner = functools.partial(encode, held=held, depth=depth)
    if held is not None and issubclass(kind, tuple) and kind is not tuple:
        held[id(value)] = value
        return ["named", [_type_name(kind), list(map(inner, tuple.__iter__(value))), id(value)]]
    for name, base in _COLLECTIONS.items():
        if issubclass(kind, base):
            items = list(map(inner, base.__iter__(value)))
            return [name, sorted(items, key=json.dumps) if name.endswith("set") else items]
    if issubclass(kind, dict):
        return ["dict", [[inner(key), inner(item)] for key, item in dict.items(value)]]
    if kind is Yielded or issubclass(kind, Iterator):
        items = list(itertools.islice(value.items if kind is Yielded else value, MAX_YIELDED + 1))
        if len(items) > MAX_YIELDED:
            raise NotPlain(f"an iterator of more than {MAX_YIELDED:,} items")
        return ["iterator", list(map(inner, items))]
    return _encode_object(value, held, inner)


def _encode_object(value: Any, held: dict[int, Any] | None, inner: Callable[[Any], Any]) -> Any:
    kind = type(value)
    if kind is Record:
        return ["record", [value.type, {name: inner(item) for name, item in value.fields.items()}]]
    if kind is Ref:
        return ["ref", value.target]
    if kind is Formatted:
        return ["formatted", list(map(inner, value.parts))]
    if kind is Partial:
        return ["partial", inner(value.entries)]
    is_dataclass = dataclasses.is_dataclass(kind)
    names = [field.name for field in dataclasses.fields(value) if field.compare] if is_dataclass else []
    if held is None:
        if not is_dataclass:
            raise NotPlain(f"an object of type {kind.__qualname__}, which is not plain data")
        return ["record", [_type_name(kind), {name: inner(getattr(value, name)) for name in names}]]
    # Fields are sent once, since the models of an ORM refer to each other.
    names, held[id(value)] = [] if id(value) in held else names, value
    return ["held", [_type_name(kind), {name: inner(getattr(value, name)) for name in names}, id(value)]]


def _type_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def decode(data: Any, find: Callable[[str], Any] | None = None) -> Any:
    """The value that `data` stands for.

    With `find`, which only the sandbox may give, stand-ins become the real objects.
    """
    try:
        return _decode(data, find, 0)
    except (TypeError, ValueError, KeyError, AttributeError, ArithmeticError) as error:
        raise NotPlain(f"data that cannot be read ({error})") from error


def _decode(data: Any, find: Callable[[str], Any] | None, depth: int) -> Any:
    if data is None or type(data) in (bool, int, str):
        return data
    if depth > MAX_DEPTH:
        raise ValueError("nested too deep")
    name, body = data

    def inner(item: Any) -> Any:
        return _decode(item, find, depth + 1)

    if name in _COLLECTIONS:
        return _COLLECTIONS[name](map(inner, body))
    if name == "dict":
        return {inner(key): inner(item) for key, item in body}
    if name == "iterator":
        items = [inner(item) for item in body]
        return iter(items) if find else Yielded(items)
    if name == "member":
        type_name, member, equals = body
        if find and type_name.endswith(":"):
            return find(type_name + member)
        if find:
            members = find(type_name).__members__
            return members[member] if member in members else find(f"{type_name}.{member}")
        return Member(str(type_name), str(member), equals if type(equals) in (str, int) else None)
    if name in ("record", "held"):
        type_name, fields = str(body[0]), {key: inner(item) for key, item in body[1].items()}
        if find:
            return _built(find(type_name), fields)
        return Record(type_name, fields) if name == "record" else Held(type_name, fields, int(body[2]))
    if name == "named":
        named = Named(map(inner, body[1]))
        named.held = Held(str(body[0]), {}, int(body[2]))
        return named
    if name == "ref":
        return find(body) if find else Ref(str(body))
    if name == "formatted":
        return "".join(format(inner(part)) for part in body) if find else Formatted(tuple(map(inner, body)))
    if name == "partial":
        return Partial(dict(inner(body)))
    if type(body) is not str or (name == "fraction" and len(body) > _LONGEST_FRACTION):
        raise ValueError(f"not a {name}")
    return _READERS[name](body)


def _built(kind: Any, fields: dict[str, Any]) -> Any:
    own = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    derived = {field.name for field in own if not field.init}
    by_position = [item for name, item in fields.items() if name.isdigit()]
    return kind(
        *by_position, **{name: item for name, item in fields.items() if name not in derived and not name.isdigit()}
    )
