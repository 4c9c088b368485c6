"""Notices when code reaches outside itself: files, the network, other processes, the clock, chance."""

import io
import os
import sys
import warnings
from types import FrameType
from typing import Any

from .naming import Code

IO, CLOCK, CHANCE, ENVIRONMENT, WARNING = "io", "clock", "chance", "environment", "warning"
_IO_EVENTS = (
    "open", "os.", "socket.", "subprocess.", "shutil.", "tempfile.", "glob.", "sqlite3.", "builtins.input", "ctypes.",
    "_thread.start", "signal.", "resource.", "syslog.", "webbrowser.", "fcntl.", "mmap.",
)  # fmt: skip
# What raises no audit event, by module or by qualified name.
_CALLS = {
    "datetime.now": CLOCK, "datetime.utcnow": CLOCK, "datetime.today": CLOCK, "date.today": CLOCK,
    "datetime.timestamp": ENVIRONMENT, "datetime.fromtimestamp": ENVIRONMENT, "date.fromtimestamp": ENVIRONMENT,
    "time": CLOCK, "Random.random": CHANCE, "Random.getrandbits": CHANCE, "urandom": CHANCE, "getrandom": CHANCE,
    "posix": IO,
}  # fmt: skip
_HARMLESS = frozenset({"fspath", "_path_normpath", "_path_splitroot_ex", "strftime", "struct_time"})
# An import inside a function does not count, nor the time on a log record, nor `strptime`'s look at the locale.
_EXEMPT = ("importlib._bootstrap", "_frozen_importlib", "logging", "_strptime")
_ENVIRONMENT = os.environ.__class__.__getitem__.__code__


class Outside(BaseException):
    """Raised in place of the I/O, which does not happen."""


class _Output(io.TextIOBase):
    def __init__(self, watch: "Watch") -> None:
        self._watch = watch

    def write(self, text: str) -> int:
        self._watch.note(IO, sys._getframe())
        return len(text)


class Watch:
    """Notes what code reaches outside itself, for the rest of the process: an audit hook cannot be removed."""

    def __init__(self, code: Code, tolerated: list[str]) -> None:
        self._code, self._tolerated = code, tolerated
        self.active = False
        self.seen: str | None = None
        sys.addaudithook(self._audit)
        sys.stdout = sys.stderr = _Output(self)
        warnings.simplefilter("always")
        warnings.showwarning = lambda *_, **__: self.note(WARNING, sys._getframe())  # type: ignore[assignment]

    def note(self, what: str, frame: FrameType | None) -> bool:
        """Note a reach outside, unless the watch is off or it is not the project's doing. Says whether it counted."""
        if not self.active or what in self._tolerated:
            return False
        is_projects = False
        while frame:
            if frame.f_globals.get("__name__") in _EXEMPT:
                return False
            is_projects = is_projects or bool(self._code.path_of(frame.f_code.co_filename))
            frame = frame.f_back
        if is_projects:
            self.seen = self.seen or what
        return is_projects

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.active and event.startswith(_IO_EVENTS) and self.note(IO, sys._getframe()):
            raise Outside

    def profile(self, frame: FrameType, event: str, function: Any) -> None:
        """Notice what raises no audit event, as `sys.setprofile`'s function."""
        if event == "c_call":
            what = _CALLS.get(function.__qualname__) or _CALLS.get(function.__module__)
            if what and function.__name__ not in _HARMLESS:
                self.note(what, frame)
        elif event == "call" and frame.f_code is _ENVIRONMENT:
            self.note(ENVIRONMENT, frame)
