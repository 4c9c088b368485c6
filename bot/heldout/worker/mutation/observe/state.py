"""What some values hold, as flat facts that two forks can compare. None of the values' own code runs."""

import collections
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

Fact = tuple[str, str]  # the way to a part, and what is there

UNREAD = "unread"  # said of a part that holds more than can be seen, such as an iterator or a function

_MOST_PARTS, _MOST_ITEMS = 300, 100
_ATOMS = (type(None), bool, int, float, complex, str, bytes)
_NAMED = (type, FunctionType, MethodType, ModuleType)
_HOLDERS = (dict, list, tuple, collections.deque, set, frozenset)
_WRITTEN_OUT = ("datetime", "decimal", "fractions", "pathlib", "re", "uuid")


def facts(named: Iterable[tuple[str, Any]], is_own: Callable[[type], bool]) -> Iterator[Fact]:
    """The nearest parts first. Of a class that is not the project's own, only a variable's own object is opened."""
    parts = collections.deque((name, value, True) for name, value in named)
    seen: set[int] = set()
    for _ in range(_MOST_PARTS):
        if not parts:
            return
        way, value, is_variable = parts.popleft()
        with contextlib.suppress(Exception):
            yield way, _said(value)
            yield from [(way, UNREAD)] * _is_unread(value)
            if type(value) not in _ATOMS and id(value) not in seen:
                seen.add(id(value))
                inner = [*_items(value), *(_attributes(value) if is_variable or is_own(type(value)) else ())]
                parts += ((f"{way}/{key}", each, False) for key, each in inner)
    yield "", UNREAD


def _base_among(bases: Iterable[type], value: Any) -> Any:
    """The built-in type whose methods read a value, in place of its own."""
    return next((each for each in bases if issubclass(type(value), each)), None)


def _is_unread(value: Any) -> bool:
    holder = _base_among(_HOLDERS, value)
    is_lazy = hasattr(type(value), "__next__") or hasattr(type(value), "__await__") or callable(value)
    return is_lazy or bool(holder and holder.__len__(value) > _MOST_ITEMS)


def _said(value: Any) -> str:
    kind = type(value)
    if atom := _base_among(_ATOMS, value):
        # A text may be long, and keeps its hash. Forks of one process hash it alike.
        return str((atom.__hash__ if atom in (str, bytes) else atom.__repr__)(value))
    if holder := _base_among(_HOLDERS, value):
        return f"{kind.__name__} of {holder.__len__(value)}"
    if issubclass(kind, _NAMED):
        return str(value.__name__)
    if _is_written_out(kind):
        return re.sub(" at 0x.*", "", repr(value))
    return kind.__name__


def _items(value: Any) -> Iterable[tuple[object, Any]]:
    holder = _base_among(_HOLDERS, value)
    if holder is dict:
        return ((_said(key), each) for key, each in islice(dict.items(value), _MOST_ITEMS))
    return enumerate(islice(holder.__iter__(value), _MOST_ITEMS)) if holder else ()


def _attributes(value: Any) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    if issubclass(kind, _NAMED) or _is_written_out(kind):
        return
    with contextlib.suppress(AttributeError):
        yield from object.__getattribute__(value, "__dict__").items()
    for name, slot in (each for base in kind.__mro__ for each in vars(base).items()):
        if type(slot) is MemberDescriptorType:
            with contextlib.suppress(AttributeError):
                yield name, slot.__get__(value)


def _is_written_out(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _WRITTEN_OUT
