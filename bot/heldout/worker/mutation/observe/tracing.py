"""Recording which lines of the target files run, as the (from, to) arcs that coverage.py analyses.

It imports nothing of the worker's, because the processes that tests start load it alone.
"""

import contextlib
import functools
import os
import sys
import threading
import zlib
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

Arc = tuple[int, int, int]  # target, from line, to line; a negative line enters or leaves the code that starts there
# As an arc's start, from a probe: its line ran. The second also says that no branch from that line is to be missed.
ANY_LINE, ANY_BRANCH = 1 << 30, 1 << 31


@functools.cache
def attribute_line(name: str) -> int:
    """A made-up line for a module's attribute. A read of the attribute is recorded as an arc from line 0 to it."""
    return -1 - zlib.crc32(name.encode(errors="replace"))


class _Reported(set[Arc]):
    """Writes each new arc out at once: a child process may end without warning."""

    def __init__(self, path: str) -> None:
        self._path = path

    def add(self, arc: Arc) -> None:
        if arc not in self:
            super().add(arc)
            with contextlib.suppress(OSError):
                descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
                os.write(descriptor, b"%d %d %d\n" % arc)
                os.close(descriptor)


class Tracer:
    def __init__(self, targets: list[str], child_lines: str) -> None:
        self.arcs: set[Arc] = set()
        self._targets = {os.path.realpath(path): number for number, path in enumerate(targets)}
        self._names = {os.path.basename(path) for path in targets}
        self._child_lines, self._read = child_lines, 0
        self.events_left = -1  # in target files, until `on_overflow` is called
        self.on_overflow: Callable[[], None] = self.stop
        self._modules: dict[ModuleType, type[ModuleType]] = {}
        self._on_call = self._trace_function()

    def watch_modules(self) -> None:
        for module, watched in self._modules.items():
            if type(module) is ModuleType:
                module.__class__ = watched

    def start(self) -> None:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def stop(self) -> None:
        sys.settrace(None)
        threading.settrace(None)  # type: ignore[arg-type,unused-ignore]
        for module, watched in self._modules.items():
            if type(module) is watched:
                module.__class__ = ModuleType

    def intact(self) -> bool:
        """False once a debugger, another tracer or a RecursionError has put this one out."""
        return sys.gettrace() is self._on_call

    def report_to_parent(self) -> None:
        """Start tracing in a child process, writing each arc to the file that the parent reads."""
        self.arcs, self.events_left = _Reported(self._child_lines), -1
        self.start()

    def take(self) -> set[Arc]:
        """What has run since the last call, here or in a child process."""
        arcs, self.arcs = self.arcs, set()
        if os.path.exists(self._child_lines) and os.path.getsize(self._child_lines) > self._read:
            with open(self._child_lines, "rb") as file:
                file.seek(self._read)
                text = file.read().rpartition(b"\n")[0]
            self._read += len(text) + 1
            numbers = iter(map(int, text.split()))
            arcs.update(zip(numbers, numbers, numbers, strict=False))
        return arcs

    def target(self, path: str) -> int | None:
        return self._targets.get(os.path.realpath(path)) if path.rpartition("/")[2] in self._names else None

    def _trace_function(self) -> Callable[[FrameType, str, Any], Any]:
        targets: dict[str, int | None] = {}
        elsewhere: set[str] = set()

        def on_call(frame: FrameType, event: str, argument: Any) -> Any:
            # This runs for every call in the process, and reading `f_code` would raise an audit event each time.
            try:
                if frame.f_globals["__file__"] in elsewhere:
                    return None
            except (KeyError, TypeError):
                pass
            code = frame.f_code
            try:
                target = targets[code.co_filename]
            except KeyError:
                target = targets[code.co_filename] = self.target(code.co_filename)
            if target is None:
                module = frame.f_globals.get("__file__")
                if isinstance(module, str) and self.target(module) is None:
                    elsewhere.add(module)
                return None
            if code.co_name == "<module>":
                self._notice_module(frame, target)
            first = code.co_firstlineno
            last = -first
            if frame.f_trace is not None:
                # A generator resumes in the middle of a line, which runs on without an event of its own.
                last = frame.f_lineno or last
                self.arcs.add((target, last, last))

            def on_event(frame: FrameType, event: str, argument: Any) -> None:
                nonlocal last
                self.events_left -= 1
                if not self.events_left:
                    self.on_overflow()
                if event == "line":
                    self.arcs.add((target, last, last := frame.f_lineno or last))
                elif event == "return":
                    self.arcs.add((target, last, -first))

            return on_event

        return on_call

    def _notice_module(self, frame: FrameType, target: int) -> None:
        """Give a target's module a class that records which of its attributes are read from outside."""
        module, tracer = sys.modules.get(frame.f_globals.get("__name__", "")), self
        if module is None or type(module) is not ModuleType or module.__dict__ is not frame.f_globals:
            self.arcs.add((target, 0, attribute_line("__dict__")))
            return

        def read(module: ModuleType, name: str) -> Any:
            tracer.arcs.add((target, 0, attribute_line(name)))
            return ModuleType.__getattribute__(module, name)

        self._modules[module] = module.__class__ = type("module", (ModuleType,), {"__getattribute__": read})
