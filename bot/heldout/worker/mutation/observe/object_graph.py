"""A description of every object that the project's modules can reach, made without running any of its code."""

import gc
import os
import random
from collections.abc import Callable
from operator import is_
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from ..swap import SUSPENDED

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_MOST_OBJECTS = 200_000
_UNSEEN = frozenset({CodeType, FrameType, BuiltinFunctionType, type(os.environ)})
# Kept up by Python or the test runner, and no part of a program's behaviour.
_BOOKKEEPING = frozenset(
    {
        "__annotations__", "__builtins__", "__cached__", "__doc__", "__file__", "__loader__", "__path__",
        "__slotnames__", "__spec__", "__warningregistry__", "_abc_impl", "_class_cleanups", "pytestmark",
        "tearDown_exceptions",
    }
)  # fmt: skip
_HARNESS = ("_pytest", "pytest", "pluggy", "_heldout_worker", "typing", "logging", "_abc", "importlib", "_frozen_")
# Handles on state that lives outside the interpreter's objects.
_OPAQUE = frozenset({"Connection", "Popen", "Process", "mmap", "socket", "BufferedWriter", "BufferedRandom"})
# Types whose content changes without any reference changing.
_CHANGING = frozenset({"count", "StringIO", "BytesIO", "bytearray", "array", "ndarray", "Random"})
_GLOBAL_RANDOM = vars(random)["_inst"]  # different in every process, unless it is seeded
_HEAP_TYPE = 1 << 9


class Unseeable(Exception):
    """There is state that cannot be looked into."""


def attributes(thing: Any) -> dict[str, Any]:
    """An object's `__dict__`, got without running any `__getattr__` of the project's."""
    try:
        found = object.__getattribute__(thing, "__dict__")
    except Exception:
        return {}
    return found if type(found) is dict else {}


def identical(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


class Graph:
    def __init__(self, modules: dict[str, Any], is_ours: Callable[[Any], bool], targets: list[str]) -> None:
        self._modules, self._is_ours, self._targets = modules, is_ours, targets
        self.parts: list[object] = []  # equal for equal graphs, in any process
        self.libraries: list[ModuleType] = []
        self._seen: dict[int, int] = {}
        self._kept: list[Any] = []  # so that no id is used twice
        self._containers: list[Any] = []
        self._changing: list[Any] = []
        self._weak: list[Any] = []
        self._then: tuple[list[Any], list[object]] = [], []

    def walk(self, roots: list[Any]) -> None:
        self._visit([*roots, *map(attributes, self._modules.values())])
        for mapping in self._weak:
            self._visit(self._lasting_entries(mapping))
        self._then = self._now()

    def has_changed(self) -> bool:
        """Whether any container holds anything new, which is far quicker to find than walking again."""
        contents, values = self._now()
        return values != self._then[1] or not identical(contents, self._then[0])

    def _now(self) -> tuple[list[Any], list[object]]:
        contents = gc.get_referents(*self._containers)
        for mapping in self._weak:
            contents += self._lasting_entries(mapping)
        return contents, [_content(thing) for thing in self._changing]

    def _lasting_entries(self, mapping: Any) -> list[Any]:
        """The entries of a weak cache that later tests can reach, which are those whose keys they can reach."""
        entries = [(reference(), value) for reference, value in list(mapping.data.items())]
        lasting = (type, FunctionType, ModuleType)
        return [
            part
            for entry in entries
            if issubclass(type(entry[0]), lasting) or id(entry[0]) in self._seen
            for part in entry
        ]

    def _visit(self, pending: list[Any]) -> None:
        parts, seen = self.parts, self._seen
        while pending:
            thing = pending.pop()
            kind = type(thing)
            if kind in ATOMS:
                parts.append(_number(thing) if kind is int else thing)
            elif kind in _UNSEEN:
                continue
            elif (identity := id(thing)) in seen:
                parts.append((seen[identity],))
            elif kind is FunctionType or not self._is_harness(thing, kind):
                seen[identity] = len(seen)
                if len(seen) > _MOST_OBJECTS:
                    raise Unseeable
                self._kept.append(thing)
                parts.append(kind.__name__)
                pending += self._inside(thing, kind)

    def _is_harness(self, thing: Any, kind: type) -> bool:
        """Whether an object is the test runner's or Python's own. Of the few that matter, it notes the settings."""
        home = str(kind.__module__)
        if home == "decimal" and kind.__name__ == "Context":  # made on first use, and its flags are only a record
            self._changing.append(thing)
            if _content(thing) != (28, "ROUND_HALF_EVEN"):
                self.parts.append(_content(thing))
            return True
        if thing is _GLOBAL_RANDOM:
            return True
        if not home.startswith(_HARNESS) or home in self._modules:
            return False
        if kind.__name__ == "Logger":
            self._containers += (thing.__dict__, thing.handlers)
            self.parts.append((thing.level, thing.disabled, thing.propagate, len(thing.handlers)))
        return True

    def _inside(self, thing: Any, kind: type) -> Any:
        if kind is dict:
            self._containers.append(thing)
            items = list(thing.items())
            return [part for item in items if type(item[0]) is not str or item[0] not in _BOOKKEEPING for part in item]
        if kind is tuple:
            return thing
        if kind is FunctionType:
            self.parts.append(thing.__name__)
            # What a decorator keeps around a test is the harness's own, and changes with every run.
            is_test = thing.__name__.startswith("test")
            return () if is_test else (thing.__closure__, thing.__defaults__, thing.__kwdefaults__, thing.__dict__)
        if issubclass(kind, type):
            self.parts.append(thing.__name__)
            return gc.get_referents(thing.__dict__) if thing.__dict__.get("__module__") in self._modules else ()
        if issubclass(kind, ModuleType):
            if self._is_ours(thing):
                return [attributes(thing)]
            self.libraries.append(thing)
        elif kind is WeakKeyDictionary:
            self._weak.append(thing)
        elif kind.__name__ in _CHANGING and kind.__module__ not in self._modules:
            self._changing.append(thing)
            self.parts.append(_content(thing))
        else:
            return self._inside_instance(thing, kind)
        return ()

    def _inside_instance(self, thing: Any, kind: type) -> list[Any]:
        own = attributes(thing)  # first, because asking for them can change what the object refers to
        if kind.__name__ in _OPAQUE and kind.__module__ not in self._modules and _is_open(thing):
            raise Unseeable
        if kind in SUSPENDED and getattr(thing, SUSPENDED[kind]).co_filename in self._targets:
            raise Unseeable  # it carries on in the middle of a statement, where no probe sees it
        inside = [item for item in gc.get_referents(thing) if item is not kind]
        self._containers.append(thing)
        if issubclass(kind, (set, frozenset)):
            # The order of a set follows addresses, which differ from run to run.
            self.parts.append(sorted(repr(item) if type(item) in ATOMS else type(item).__name__ for item in inside))
            return []
        if issubclass(kind, dict):
            inside += dict.keys(thing)
        self.parts += [base.__repr__(thing) for base in (int, float, str, bytes) if issubclass(kind, base)]
        if kind.__module__ == "builtins" and hasattr(kind, "__length_hint__"):
            self._changing.append(thing)
            self.parts.append(_content(thing))
        elif not (inside or kind.__flags__ & _HEAP_TYPE) or kind.__module__ in ("datetime", "decimal"):
            self.parts.append(repr(thing).partition(" at 0x")[0])  # written in C, so only it can tell its value
        return [own, *inside] if own else inside


def _number(value: int) -> str:
    """An int as text, or "address" if it looks like an `id()`, which differs from one worker to the next."""
    return "address" if 1 << 46 < value < 1 << 48 and value % 8 == 0 else hex(value)


def _is_open(handle: Any) -> bool:
    return attributes(handle).get("returncode") is None and getattr(handle, "closed", False) is not True


def _content(thing: Any) -> object:
    try:
        if type(thing).__name__ == "Context":
            return thing.prec, thing.rounding
        if hasattr(thing, "__length_hint__"):  # how far an iterator has got
            return thing.__length_hint__()
        if hasattr(thing, "getstate"):
            return hash(thing.getstate()[1])
        return hash(thing.getvalue() if hasattr(thing, "getvalue") else memoryview(thing).tobytes())
    except (TypeError, ValueError, BufferError):
        return repr(thing).partition(" at 0x")[0]
