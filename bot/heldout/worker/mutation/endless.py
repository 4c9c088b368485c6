"""Proving that a slow trial will never end, which spares waiting out its limit.

A single thread that comes back to the same line with every variable as it was, having called nothing that can see a
clock or the outside world, will keep doing so. Anything less is no proof, and the trial goes on.
"""

import gc
import linecache
import signal
import sys
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

from .setting import Setting
from .supervise import PROBE
from .swap import RESUMABLE

_LAPS = 50  # between the two looks, so that a counter which moves only now and then is seen to move
_MOST_EVENTS, _MOST_OBJECTS = 50_000, 50_000
_PURE = frozenset(
    {"builtins", "re", "_sre", "collections", "_collections", "math", "_operator", "_heapq", "_bisect", "_abc"}
)
_IMPURE_BUILTINS = frozenset({"input", "open", "next"})
_ATOMS = (type(None), bool, int, float, complex, str, bytes)
_UNCHANGING = (
    CodeType,
    BuiltinFunctionType,
    FrameType,
    WrapperDescriptorType,
    MethodDescriptorType,
    MemberDescriptorType,
)
_ONLY_REFERENCES = (
    object, dict, list, tuple, set, frozenset, deque, defaultdict, OrderedDict,
    type, property, staticmethod, classmethod, CellType, FunctionType, MethodType, ModuleType,
)  # fmt: skip
_IMMUTABLE_TYPE = 1 << 8


class _NoProof(Exception):
    pass


class LoopProver:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        signal.signal(PROBE, self._start)

    def _start(self, number: int, frame: FrameType | None) -> None:
        if threading.active_count() > 1 or sys.gettrace() or sys.getprofile():
            return
        self._visits: Counter[tuple[FrameType, int]] = Counter()
        self._anchor: tuple[FrameType, int] | None = None
        self._used: dict[CodeType, dict[str, Any]] = {}  # the code that the loop runs, with its globals
        self._last_call: object = None
        self._events = 0
        # Only a frame that is already running can hold the loop.
        while frame:
            frame.f_trace = self._on_line
            frame = frame.f_back
        sys.settrace(lambda *arguments: None)
        sys.setprofile(self._on_call)

    def _give_up(self) -> None:
        sys.setprofile(None)
        sys.settrace(None)
        self._visits, self._anchor, self._last_call, self._first = Counter(), None, None, list[object]()

    def _on_call(self, frame: FrameType, event: str, function: Any) -> None:
        self._events += 1
        if frame.f_globals is globals():
            return
        self._used[frame.f_code] = frame.f_globals
        if self._events > _MOST_EVENTS:
            self._give_up()
        elif event == "c_call":
            owner = function.__self__ if isinstance(function.__self__, type) else type(function.__self__)
            takes_first = function is next and self._last_call == (frame, frame.f_lineno, iter)  # as `for` would
            self._last_call = frame, frame.f_lineno, function
            is_pure = (function.__module__ or owner.__module__) in _PURE
            if not is_pure or (function.__name__ in _IMPURE_BUILTINS and not takes_first):
                self._give_up()

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> None:
        if event != "line":
            return
        place, self._events = (frame, frame.f_lineno), self._events + 1
        self._visits[place] += 1
        self._used[frame.f_code] = frame.f_globals
        try:
            if self._events > _MOST_EVENTS:
                self._give_up()
            elif self._anchor is None and self._visits[place] == _LAPS and self._is_outermost_while(frame):
                self._anchor, self._first = place, self._state(frame)
            elif place == self._anchor and self._visits[place] > 2 * _LAPS:
                if self._is_outermost_while(frame) and self._first == self._state(frame):
                    self._setting.finish("endless")
                self._give_up()
        except Exception:
            self._give_up()

    def _is_outermost_while(self, frame: FrameType) -> bool:
        """How far a `for` loop or a generator's caller has got is in no variable."""
        text = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
        is_first = all(
            line >= frame.f_lineno for (other, line), laps in self._visits.items() if other is frame and laps > 1
        )
        return is_first and text.lstrip().startswith("while") and not frame.f_code.co_flags & RESUMABLE

    def _state(self, frame: FrameType) -> list[object]:
        """Describe all that the loop can reach. Of a module, a class or a function, that is what its code names."""
        names = sorted({name for code in self._used for name in code.co_names})
        pending = [*frame.f_locals.values(), *(space.get(name) for space in self._used.values() for name in names)]
        parts, seen = list[object](), dict[int, tuple[int, Any]]()
        while pending:
            thing = pending.pop()
            if type(thing) in _ATOMS:
                parts.append(thing)
            elif id(thing) in seen:
                parts.append((seen[id(thing)][0],))
            elif not isinstance(thing, _UNCHANGING):
                seen[id(thing)] = len(seen), thing
                parts.append((id(type(thing)), _own_value(thing)))
                pending += _inside(thing, names)
            if len(parts) + len(pending) > _MOST_OBJECTS:
                raise _NoProof
        return parts


def _inside(thing: Any, names: list[str]) -> list[Any]:
    if isinstance(thing, (ModuleType, type)):
        return [*(vars(thing).get(name) for name in names), *getattr(thing, "__bases__", ())]
    if isinstance(thing, FunctionType):
        return [thing.__closure__, thing.__defaults__, thing.__kwdefaults__, thing.__dict__]
    return [*gc.get_referents(thing), *(dict.keys(thing) if isinstance(thing, dict) else ())]


def _own_value(thing: Any) -> object:
    """What an object that is written in C holds beside its references."""
    if hasattr(type(thing), "__length_hint__"):  # how far an iterator has got
        return thing.__length_hint__()
    written_in_c = next(base for base in type(thing).__mro__ if base.__flags__ & _IMMUTABLE_TYPE)
    if written_in_c in _ONLY_REFERENCES or issubclass(written_in_c, BaseException):
        return None
    if gc.is_tracked(thing) and not isinstance(thing, _ATOMS):
        raise _NoProof
    return repr(thing).partition(" at 0x")[0]
