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
    """An instance of a dataclass."""

    type: str  # "module:QualifiedName"
    fields: dict[str, Any]

    def __repr__(self) -> str:
        return f"{short_name(self.type)}({', '.join(f'{name}={value!r}' for name, value in self.fields.items())})"


@dataclasses.dataclass(frozen=True, eq=False)
class Member:
    """A member of an enum."""

    type: str
    name: str
    equals: str | int | None = None  # for an enum that is also a str or an int

    def __repr__(self) -> str:
        return f"{short_name(self.type)}.{self.name}"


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


def encode(value: Any, depth: int = 0) -> Any:
    """JSON data for `value`. An iterator is used up, and whatever it raises is raised."""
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
    for name, base in _COLLECTIONS.items():
        if issubclass(kind, base):
            items = [encode(item, depth) for item in base.__iter__(value)]
            return [name, sorted(items, key=json.dumps) if name.endswith("set") else items]
    if issubclass(kind, dict):
        return ["dict", [[encode(key, depth), encode(item, depth)] for key, item in dict.items(value)]]
    if kind is Yielded or issubclass(kind, Iterator):
        items = list(itertools.islice(value.items if kind is Yielded else value, MAX_YIELDED + 1))
        if len(items) > MAX_YIELDED:
            raise NotPlain(f"an iterator of more than {MAX_YIELDED:,} items")
        return ["iterator", [encode(item, depth) for item in items]]
    if kind is not Record and dataclasses.is_dataclass(kind):
        compared = (field.name for field in dataclasses.fields(value) if field.compare)
        value = Record(_type_name(kind), {name: getattr(value, name) for name in compared})
    if type(value) is Record:
        return ["record", [value.type, {name: encode(item, depth) for name, item in value.fields.items()}]]
    raise NotPlain(f"an object of type {kind.__qualname__}, which is not plain data")


def _type_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def decode(data: Any, find_type: Callable[[str], Any] | None = None) -> Any:
    """The value that `data` stands for.

    With `find_type`, which only the sandbox may give, stand-ins become the real objects.
    """
    try:
        return _decode(data, find_type, 0)
    except (TypeError, ValueError, KeyError, AttributeError, ArithmeticError) as error:
        raise NotPlain(f"data that cannot be read ({error})") from error


def _decode(data: Any, find_type: Callable[[str], Any] | None, depth: int) -> Any:
    if data is None or type(data) in (bool, int, str):
        return data
    if depth > MAX_DEPTH:
        raise ValueError("nested too deep")
    name, body = data

    def inner(item: Any) -> Any:
        return _decode(item, find_type, depth + 1)

    if name in _COLLECTIONS:
        return _COLLECTIONS[name](map(inner, body))
    if name == "dict":
        return {inner(key): inner(item) for key, item in body}
    if name == "iterator":
        items = [inner(item) for item in body]
        return iter(items) if find_type else Yielded(items)
    if name == "member":
        type_name, member, equals = body
        if find_type:
            return find_type(type_name)[member]
        return Member(str(type_name), str(member), equals if type(equals) in (str, int) else None)
    if name == "record":
        type_name, fields = body[0], {key: inner(item) for key, item in body[1].items()}
        if find_type:
            kind = find_type(type_name)
            derived = {field.name for field in dataclasses.fields(kind) if not field.init}
            return kind(**{key: item for key, item in fields.items() if key not in derived})
        return Record(str(type_name), fields)
    if type(body) is not str or (name == "fraction" and len(body) > _LONGEST_FRACTION):
        raise ValueError(f"not a {name}")
    return _READERS[name](body)
