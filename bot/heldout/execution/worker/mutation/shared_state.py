"""A digest of whatever one test can leave behind for the next.

A test that never runs a mutated line can only notice the mutant through something that an earlier test left: a
cache, a global, a fixture, a file. While the digest matches the baseline's, such tests need not run.
"""

import contextvars
import gc
import hashlib
import os
import sys
from _locale import LC_ALL, setlocale
from collections.abc import Iterable
from operator import is_
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from .effects import Effects
from .setting import Setting
from .swap import SUSPENDED

BLIND = ""  # in place of a digest: there is state that cannot be looked into
_MOST_OBJECTS = 200_000
_MOST_BYTES = 1 << 22
_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_UNSEEN = frozenset({CodeType, FrameType, BuiltinFunctionType})
# Kept up by Python itself, and no part of a program's behaviour.
_BOOKKEEPING = frozenset(
    {
        "__annotations__", "__builtins__", "__cached__", "__doc__", "__file__", "__loader__", "__path__",
        "__slotnames__", "__spec__", "__warningregistry__", "_abc_impl", "_class_cleanups", "pytestmark",
        "tearDown_exceptions",
    }
)  # fmt: skip
_HARNESS = (
    "_pytest",
    "pytest",
    "pluggy",
    "_heldout_worker",
    "typing",
    "logging",
    "_abc",
    "importlib",
    "_frozen_importlib",
)
# Handles on state that lives outside the interpreter's objects.
_OPAQUE = frozenset({"Connection", "Popen", "Process", "mmap", "socket", "BufferedWriter", "BufferedRandom"})
_CHANGING = frozenset({"count", "StringIO", "BytesIO", "bytearray", "array", "ndarray"})


class SharedState:
    def __init__(self, setting: Setting, effects: Effects) -> None:
        self._setting, self._effects = setting, effects
        self._environment = dict(os.environ)
        self._raw_environment: object = None
        self._libraries: dict[ModuleType, tuple[dict[str, Any], dict[str, Any]]] = {}  # now, and when first seen
        self._library_contents: list[Any] = []
        self._patched: list[object] = []
        self._containers: list[Any] = []
        self._changing: list[Any] = []
        self._contents: list[Any] = []
        self._counted = (0, 0)
        self._marks: object = None
        self._objects = BLIND
        self.digest([])

    def begin(self) -> None:
        """The worker's own changes to the environment end here."""
        self._environment = dict(os.environ)
        self._raw_environment = dict(os.environ._data)  # type: ignore[attr-defined]

    def digest(self, fixtures: list[Any]) -> str:
        """`fixtures` are the values of those that outlive a test."""
        roots = [*fixtures, *contextvars.copy_context().values()]
        # Walking every object is slow, so first see whether any container holds anything new.
        contents = [*gc.get_referents(*self._containers), *roots]
        marks = (self._module_count(), [_content(thing) for thing in self._changing])
        if marks != self._marks or not _identical(contents, self._contents):
            self._objects = self._walk(roots)
            self._contents = [*gc.get_referents(*self._containers), *roots]
            self._marks = (self._module_count(), [_content(thing) for thing in self._changing])
        return self._objects and self._hash([self._objects, self._patches(), *self._process(), *self._files()])

    def _module_count(self) -> int:
        """Of the project's. Looking through them all is slow, so only when some module has come or gone."""
        if self._counted[0] != len(sys.modules):
            self._counted = len(sys.modules), sum(map(self._is_ours, sys.modules.copy().values()))
        return self._counted[1]

    def _hash(self, parts: Iterable[object]) -> str:
        text = repr(parts).replace(self._setting.top, "")
        if self._setting.scratch in text:  # a temporary folder that tests share
            return BLIND
        return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()

    def _process(self) -> list[object]:
        changed: list[object] = []
        if getattr(os.environ, "_data", None) != self._raw_environment:
            changed += sorted(dict(os.environ).items() ^ self._environment.items())
        try:
            folder = os.getcwd()
        except OSError:
            folder = ""
        root = getattr(sys.modules.get("logging"), "root", None)
        logging = root and (root.level, root.manager.disable, len(root.handlers))
        return [changed, folder, setlocale(LC_ALL), sys.getrecursionlimit(), len(sys.path), logging]

    def _files(self) -> list[object]:
        found: list[object] = []
        for path in sorted(self._effects.written):
            name = path.replace(self._setting.scratch, "")
            try:
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            except OSError:
                if os.path.lexists(self._setting.pristine + path.removeprefix(self._setting.top)):
                    found.append((name, "removed"))
                continue
            try:
                found.append((name, os.fstat(descriptor).st_size, hash(os.read(descriptor, _MOST_BYTES))))
            except OSError:  # a folder
                found.append(name)
            finally:
                os.close(descriptor)
        return found

    def _is_ours(self, module: Any) -> bool:
        path = _attributes(module).get("__file__")
        inside = isinstance(path, str) and path.startswith(f"{self._setting.top}/")
        return inside and not str(path).startswith((f"{sys.prefix}/", f"{os.path.dirname(os.path.dirname(__file__))}/"))

    def _walk(self, roots: list[Any]) -> str:
        modules = dict(sorted(item for item in sys.modules.copy().items() if self._is_ours(item[1])))
        self._containers, self._changing = containers, changing = [], []
        parts: list[object] = []
        seen: dict[int, int] = {}
        kept = []  # so that no id is used twice
        pending: list[Any] = [*roots, *map(_attributes, modules.values())]
        while pending:
            thing = pending.pop()
            kind = type(thing)
            if kind in _ATOMS:
                parts.append(_number(thing) if kind is int else thing)
                continue
            if kind in _UNSEEN:
                continue
            identity = id(thing)
            if identity in seen:
                parts.append((seen[identity],))
                continue
            home = thing.__module__ if kind is FunctionType else getattr(kind, "__module__", "")
            if home not in modules and str(home).startswith(_HARNESS) and kind is not FunctionType:
                if kind.__name__ == "Logger":
                    containers.append(thing.__dict__)
                    parts.append((thing.level, thing.disabled, thing.propagate, len(thing.handlers)))
                continue
            if kind.__name__ == "Context" and home == "decimal":  # made on first use, and its flags are only a record
                if (thing.prec, thing.rounding) != (28, "ROUND_HALF_EVEN"):
                    parts.append((thing.prec, thing.rounding))
                changing.append(thing)
                continue
            seen[identity] = len(seen)
            kept.append(thing)
            opaque = kind.__name__ in _OPAQUE and home not in modules and _is_open(thing)
            # A paused generator carries on in the middle of a statement, where no probe sees it.
            paused = kind in SUSPENDED and getattr(thing, SUSPENDED[kind]).co_filename in self._setting.targets
            if opaque or paused or len(seen) > _MOST_OBJECTS:
                self._containers = []
                return BLIND
            parts.append(kind.__name__)
            if kind is FunctionType:
                parts.append(thing.__name__)
                # What a decorator keeps around a test is the harness's own, and changes with every run.
                if not thing.__name__.startswith("test"):
                    pending += (thing.__closure__, thing.__defaults__, thing.__kwdefaults__, thing.__dict__)
            elif kind is dict:
                containers.append(thing)
                for key, value in list(thing.items()):
                    if type(key) is not str or key not in _BOOKKEEPING:
                        pending += (key, value)
            elif kind is tuple:
                pending += thing
            elif issubclass(kind, type):
                parts.append(thing.__name__)
                if thing.__dict__.get("__module__") in modules:
                    pending += gc.get_referents(thing.__dict__)
            elif issubclass(kind, ModuleType):
                if self._is_ours(thing):
                    pending.append(_attributes(thing))
                else:
                    self._watch_library(thing)
            else:
                pending += self._inside(thing, parts)
        return self._hash(parts)

    def _inside(self, thing: Any, parts: list[object]) -> list[Any]:
        kind = type(thing)
        if kind.__name__ in _CHANGING:
            self._changing.append(thing)
            parts.append(_content(thing))
            return []
        attributes = _attributes(thing)  # first, because asking for them can change what the object refers to
        inside = [item for item in gc.get_referents(thing) if item is not kind]
        self._containers.append(thing)
        if issubclass(kind, (set, frozenset)):
            # The order of a set follows addresses, which differ from run to run.
            parts.append(sorted(repr(item) if type(item) in _ATOMS else type(item).__name__ for item in inside))
            return []
        if issubclass(kind, dict):
            inside += dict.keys(thing)
        if hasattr(kind, "__length_hint__") and kind.__module__ == "builtins":
            parts.append(thing.__length_hint__())  # how far an iterator has got
        for base in (int, float, str, bytes):
            if issubclass(kind, base):
                parts.append(base.__repr__(thing))
        if (not inside and not kind.__flags__ & 0x200) or kind.__module__ in ("datetime", "decimal", "_random"):
            text = repr(thing)  # a type written in C, whose value only it can tell
            parts.append(text.partition(" at 0x")[0])
        return [attributes, *inside] if attributes else inside

    def _watch_library(self, library: ModuleType) -> None:
        if library is not sys and library not in self._libraries:
            self._libraries[library] = _attributes(library), dict(_attributes(library))

    def _patches(self) -> list[object]:
        """The public names that have been bound anew, in the libraries that the project imports."""
        contents = gc.get_referents(*(now for now, _ in self._libraries.values()))
        if not _identical(contents, self._library_contents):
            self._library_contents = contents
            self._patched = [
                (name, value if type(value) in _ATOMS else type(value).__name__)
                for now, before in self._libraries.values()
                for name, value in list(now.items())
                if before.get(name) is not value and name[:1] != "_" and not issubclass(type(value), ModuleType)
            ]
        return self._patched


def _identical(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def _number(value: int) -> str:
    """An `id()` differs from one worker to the next."""
    return "address" if 1 << 46 < value < 1 << 48 and value % 8 == 0 else hex(value)


def _attributes(thing: Any) -> dict[str, Any]:
    """Without running any `__getattr__` of the project's."""
    try:
        attributes = object.__getattribute__(thing, "__dict__")
    except Exception:
        return {}
    return attributes if type(attributes) is dict else {}


def _is_open(handle: Any) -> bool:
    attributes = _attributes(handle)
    try:
        return attributes.get("returncode") is None and not getattr(handle, "closed", False) and handle is not None
    except Exception:
        return True


def _content(thing: Any) -> object:
    try:
        if type(thing).__name__ == "Context":
            return thing.prec, thing.rounding
        if hasattr(thing, "getvalue"):
            return hash(thing.getvalue())
        return hash(memoryview(thing).tobytes())
    except (TypeError, ValueError, BufferError):
        return repr(thing).partition(" at 0x")[0]
