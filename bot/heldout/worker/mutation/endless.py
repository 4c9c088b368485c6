"""Proving that a slow trial will never end, which spares waiting out its limit.

A single thread that comes back to the same line with every variable as it was, having called nothing that can see a
clock or the outside world, will keep doing so. Anything less is no proof, and the trial gets its full time.
"""

import gc
import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any

from .observe.shared_state import BLIND
from .setting import Setting

PROBE = signal.SIGXCPU  # sent by the server when a test passes its limit
_LAPS = 50  # between the two looks, so that a counter which moves only now and then is seen to move
_PURE = frozenset(
    {"builtins", "re", "_sre", "collections", "_collections", "math", "_operator", "_heapq", "_bisect", "_abc"}
)
_IMPURE_BUILTINS = frozenset({"input", "open", "next"})


class Prover:
    def __init__(self, setting: Setting, digest: Callable[[list[Any]], str]) -> None:
        self._setting, self._digest = setting, digest
        self._visits: Counter[tuple[FrameType, int]] = Counter()
        self._anchor: tuple[FrameType, int] | None = None
        self._first = BLIND
        self._last_call: object = None

    def stand_by(self) -> None:
        signal.signal(PROBE, self._start)

    def _start(self, number: int, frame: FrameType | None) -> None:
        if threading.active_count() > 1:
            self._setting.finish("slow")
        gc.disable()  # the loop may have made a great many objects by now
        # Only a frame that is already running can hold the loop.
        while frame:
            frame.f_trace = self._on_line
            frame = frame.f_back
        sys.settrace(lambda *arguments: None)
        sys.setprofile(self._on_call)

    def _on_call(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call":
            home = function.__module__ or type(function.__self__).__module__
            if isinstance(function.__self__, type):
                home = function.__self__.__module__
            takes_first = function is next and self._last_call == (frame, frame.f_lineno, iter)  # as `for` would
            if home not in _PURE or (function.__name__ in _IMPURE_BUILTINS and not takes_first):
                self._setting.finish("slow")
            self._last_call = frame, frame.f_lineno, function

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> None:
        if event != "line":
            return
        place = (frame, frame.f_lineno)
        self._visits[place] += 1
        if self._anchor is None and self._visits[place] == _LAPS:
            self._anchor, self._first = place, self._state(frame)
        elif place == self._anchor and self._visits[place] > 2 * _LAPS:
            self._setting.finish("endless" if self._first != BLIND and self._first == self._state(frame) else "slow")

    def _state(self, frame: FrameType | None) -> str:
        variables: list[Any] = []
        while frame and not frame.f_globals.get("__name__", "").startswith(("_pytest", "pluggy")):
            variables.append(dict(frame.f_locals))
            frame = frame.f_back
        try:
            return self._digest(variables)
        except Exception:
            return BLIND
