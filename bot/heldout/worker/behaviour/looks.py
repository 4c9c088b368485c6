"""What a caller can see of a result: plain data whole, and an object by reading it in the ways that it offers.

An outcome is `["is", data, class]`, `["object", class, lazy]` or `["raised", classes, blame]`.
"""

import dis
import functools
import inspect
import itertools
import operator
import traceback
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Set, Sized
from types import FunctionType
from typing import Any

from ..awaiting import listed
from ..values import NotPlain
from .naming import Code, closure_name, fields_of

DELIBERATE, ACCIDENT, MISFIT = "deliberate", "accident", "misfit"
FIRST_ITEMS = 25  # of an iterator that has more than `_MOST_ITEMS`
_MOST_ITEMS = 400
_MOST_PARTS = 3000
_MOST_LOOKS = 40  # at one result
_DEEPEST = 4
_RAISE = dis.opmap["RAISE_VARARGS"]
_SCALARS: dict[type, Callable[[Any], Any]] = {
    str: str.__str__, int: int.__index__, float: float.__float__, bytes: lambda value: b"".join([value]),
}  # fmt: skip
# A way of reading is one of these words, ".attribute", or [key].
_READERS: dict[str, Callable[[Any], Any]] = {
    "list": list, "dict": dict, "set": set, "len": len, "str": str, "type": type,
    "items": lambda value: list(value.items()), "tolist": lambda value: value.tolist(),
    "isoformat": lambda value: value.isoformat(),
}  # fmt: skip
Way = str | list[Any]
Outcome = list[Any]


def _as_standard(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A subclass of a standard type as that type, which it compares equal to."""
    for kind, plain in _SCALARS.items():
        if issubclass(type(value), kind):
            return convert(plain(value))
    return convert(tuple(tuple.__iter__(value))) if issubclass(type(value), tuple) else None


class Looks:
    def __init__(self, code: Code, attributes: Iterable[str], ordered: bool) -> None:
        self._of_mapping = "items" if ordered else "dict"
        self._code, self._attributes = code, frozenset(attributes)
        self._ways_of: Callable[[type], list[Way]] = functools.lru_cache(1024)(self._ways_of_class)
        self._class_name: Callable[[type], str] = functools.lru_cache(1024)(code.class_name)

    def returned(self, value: Any) -> Outcome:
        kind = type(value)
        if value is None or kind is bool:
            return ["is", value, ""]
        try:
            data = self._code.portable(value, _as_standard, _MOST_PARTS)
        except (NotPlain, TypeError):
            if kind is FunctionType:  # each closure takes arguments of its own
                return ["object", closure_name(value), False]
            return ["object", self._class_name(kind), issubclass(kind, (Iterator, AsyncIterator))]
        return ["is", data, "" if kind.__module__ == "builtins" else self._class_name(kind)]

    def raised(self, error: BaseException, *, assigning: bool = False) -> Outcome:
        """Deliberate: by a `raise` of the project's, but no failed `assert`. Misfit: the call fits no signature."""
        kinds = list(filter(None, map(self._code.name_of, type(error).__mro__)))
        if assigning and type(error).__name__ == "FrozenInstanceError":  # the project asked dataclasses or attrs for it
            return ["raised", kinds, DELIBERATE]
        last, entered = error.__traceback__, False
        while last:
            entered = entered or bool(self._code.path_of(last.tb_frame.f_code.co_filename))
            if not last.tb_next:
                break
            last = last.tb_next
        if not entered and isinstance(error, (TypeError, AttributeError)):
            return ["raised", kinds, MISFIT]
        running = last and last.tb_frame.f_code
        by_raise = (
            last and running and self._code.path_of(running.co_filename) and running.co_code[last.tb_lasti] == _RAISE
        )
        # A missing key or index is how a container answers, however it comes about.
        is_answer = (by_raise or _is_lookup(error)) and not isinstance(error, (AssertionError, NotImplementedError))
        return ["raised", kinds, DELIBERATE if is_answer else ACCIDENT]

    async def at(self, value: Any, is_stopped: Callable[[], bool]) -> list[tuple[list[Way], Outcome]]:
        """Each way of reading a value, with what it gives, the nearest first. `is_stopped` rejects the last look."""
        seen: list[tuple[list[Way], Outcome]] = []
        pending: list[tuple[list[Way], Any]] = [([], value)]
        visited = {id(value)}
        for path, owner in pending:
            for way in self._ways(owner):
                if len(seen) >= _MOST_LOOKS:
                    return seen
                try:
                    way, part = await _read(owner, way)
                    if callable(part) and not isinstance(part, type):
                        continue
                    outcome = self.returned(part)
                except Exception as error:
                    part, outcome = None, self.raised(error)
                if not is_stopped():
                    seen.append(([*path, way], outcome))
                    if outcome[0] == "object" and len(path) < _DEEPEST - 1 and id(part) not in visited:
                        visited.add(id(part))
                        pending.append(([*path, way], part))
        return seen

    def _ways(self, value: Any) -> list[Way]:
        kind = type(value)
        if kind in (list, tuple):
            return ["len", *([place] for place in range(min(len(value), 4)))]
        if kind is dict:
            return ["list", *([key] for key in itertools.islice(value, 6) if type(key) in (str, int))]
        own = getattr(value, "__dict__", ()) if self._code.owns(kind) else ()
        return [*(f".{name}" for name in own if name in self._attributes), *self._ways_of(kind)]

    def _ways_of_class(self, kind: type) -> list[Way]:
        ways: list[Way] = []
        if own := self._code.own_class(kind):
            # Any other attribute without an underscore is public only in name.
            fields = {*fields_of(kind), *(each.name for each in getattr(kind, "__attrs_attrs__", ()))}
            fields.update(getattr(kind, "__pydantic_fields__", ()))
            for name in (name for name in dir(kind) if not name.startswith(("_", "model_fields", "model_extra"))):
                member = inspect.getattr_static(kind, name, None)
                is_property = isinstance(member, (property, functools.cached_property))
                if is_property or (name in self._attributes and inspect.isdatadescriptor(member)):
                    fields.add(name)
            ways += [f".{name}" for name in sorted(fields) if not name.startswith("_")]
            ways += ["str"] * self._code.owns(kind.__str__) + ["type"] * bool(self._code.name_of(own))
        ways += [name for name in ("tolist", "isoformat") if hasattr(kind, name)]
        if issubclass(kind, (Iterator, AsyncIterator)):
            return [*ways, "drain"]
        is_set = issubclass(kind, Set) and not hasattr(kind, "__getitem__")  # or it has an order
        # Reading a cache's items may reorder them, so they come last.
        if issubclass(kind, Sized) and issubclass(kind, Iterable) and not issubclass(kind, (str, bytes)):
            ways += ["len", self._of_mapping if issubclass(kind, Mapping) else "set" if is_set else "list"]
        return ways


async def _read(owner: Any, way: Way) -> tuple[Way, Any]:
    if isinstance(way, list):
        return way, operator.getitem(owner, way[0])
    if way.startswith("."):
        return way, getattr(owner, way[1:])
    if way != "drain":
        return way, _READERS[way](owner)
    items = await listed(owner, _MOST_ITEMS)
    if not isinstance(owner, Iterator):
        return "alist", items if len(items) < _MOST_ITEMS else owner
    return ("drain", items) if len(items) < _MOST_ITEMS else ("first", items[:FIRST_ITEMS])


def _is_lookup(error: BaseException) -> bool:
    frames = (each.f_code.co_name for each, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, LookupError) and any(name in ("__getitem__", "__delitem__", "pop") for name in frames)
