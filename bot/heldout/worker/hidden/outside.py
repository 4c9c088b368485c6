"""Failures of the outside that the code met during a case, even if it swallowed them or raised another error instead.

Connections are counted by the kernel. The rest takes a tracer, so it is followed only in the run that is to excuse a
case.
"""

import dis
import os
import re
import shutil
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

_LOOKS_UP_A_VARIABLE = type(os.environ).__getitem__.__code__
_PASSES_A_LOOK_UP_ON = ("os", "collections.abc", "_collections_abc")
# Functions that take a missing file for an answer, each with the place of that file among its arguments.
_TAKES_A_FILE = {
    **{("genericpath", name): 0 for name in ("exists", "isfile", "isdir")},
    **{("pathlib", name): 0 for name in ("exists", "is_file", "is_dir", "glob", "rglob")},
    ("glob", "glob"): 0, ("glob", "iglob"): 0, ("os", "walk"): 0, ("configparser", "read"): 1,
}  # fmt: skip
_FROM_A_WILDCARD = re.compile(r"[^/]*[*?\[].*")
_LEAVES_IN_ORDER = ("RETURN_", "YIELD_", "RESUME")  # how an instruction's name starts
# The standard names of database errors that are not about the data (PEP 249), and Django's for a missing setting.
_OUTSIDE_CLASSES = frozenset({"OperationalError", "InterfaceError", "ProgrammingError", "ImproperlyConfigured"})
_ROUTINE = (FileExistsError, BlockingIOError, InterruptedError)
_MOST_TRACED = 3_000_000  # calls in one case, which take a second or two longer


def chain_of(error: BaseException) -> Iterator[BaseException]:
    """An error, what led to it, and the members of any group among them."""
    seen, pending = set(), [error]
    while pending:
        each = pending.pop()
        if id(each) not in seen:
            seen.add(id(each))
            yield each
            members = each.exceptions if hasattr(type(each), "subgroup") else ()  # type: ignore[attr-defined]
            pending += [other for other in (each.__cause__ or each.__context__, *members) if other is not None]


def frames_of(error: BaseException) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def summary_of(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error)).strip()


def lacks_a_variable(error: BaseException) -> bool:
    return isinstance(error, KeyError) and any(frame.f_code is _LOOKS_UP_A_VARIABLE for frame in frames_of(error))


def is_of_the_outside(error: BaseException) -> bool:
    """Whether its type says that the system, a server or another program failed."""
    if isinstance(error, PermissionError) and error.errno is None:  # the code's own refusal of a user
        return False
    if isinstance(error, (OSError, MemoryError, subprocess.SubprocessError)):
        return True
    return any(kind.__name__ in _OUTSIDE_CLASSES for kind in type(error).__mro__)


def count_connections() -> tuple[int, int]:
    """The failed and the accepted connections of this network, a C driver's too."""
    try:
        with open("/proc/self/net/snmp") as file:
            rows = [line.split() for line in file]
    except OSError:
        return 0, 0
    counts = {
        names[0] + name: value
        for names, values in zip(rows[::2], rows[1::2], strict=False)
        for name, value in zip(names, values, strict=False)
    }
    failed = sum(int(counts.get(name, 0)) for name in ("Tcp:AttemptFails", "Ip:OutNoRoutes", "Udp:NoPorts"))
    return failed, int(counts.get("Tcp:PassiveOpens", 0))


@dataclass
class _OutsideEvents:
    """What the code met in one case, or while it was imported."""

    failures: dict[str, str] = field(default_factory=dict)  # each with the file that it missed, if any
    missing_files: set[str] = field(default_factory=set)  # it looked for them
    lacking: set[str] = field(default_factory=set)  # variables, modules and programs that it asked for, with no default
    escaped: BaseException | None = None  # an error that left it for a library, such as a test client


class OutsideWatch:
    def __init__(self, is_own: Callable[[FrameType], bool]) -> None:
        """`is_own` tells the frames of the product, its fixtures and the case from those of libraries."""
        self._is_own, self._own = is_own, dict[CodeType, bool]()
        self._on_import, self._in_case = _OutsideEvents(), _OutsideEvents()
        self._unset: set[str] = set()  # by anyone's asking
        self._calls = 0
        self._last_error: BaseException | None = None

    def begin(self) -> None:
        self._in_case, self._calls = _OutsideEvents(), 0
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def blamed(self, error: BaseException | None) -> str | None:
        """What may have caused an error of the code's, or else a wrong answer."""
        for met in (self._in_case, self._on_import):
            for failure, file in list(met.failures.items()):
                if not os.path.lexists(file):  # one that the code went on to make was only a cache
                    return failure
        for file in sorted(self._in_case.missing_files):
            if not os.path.lexists(file):
                return f"{file} is missing"
        error = error or self._in_case.escaped
        if error is None:
            return None
        # Much code does without a variable or a module by design. An error beside that, or about it, says otherwise.
        text = "\n".join(map(summary_of, chain_of(error)))
        absent = {*self._unset, *self._on_import.lacking, *map(os.path.basename, self._on_import.missing_files)}
        named = {name for name in absent if name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)}
        suspects = named or self._in_case.lacking
        return f"{min(suspects)} is missing" if suspects else None

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        self._calls += 1
        if self._calls > _MOST_TRACED:
            return sys.settrace(None)
        if code is _LOOKS_UP_A_VARIABLE:
            return self._note_variable(frame)
        if self._owns(frame):
            frame.f_trace_lines = False
            return self._in_own_code
        if self._owns(frame.f_back) and code.co_argcount:
            self._note_search(frame)
        return None

    def _owns(self, frame: FrameType | None) -> bool:
        if frame is None:
            return False
        if frame.f_code not in self._own:
            self._own[frame.f_code] = self._is_own(frame)
        return self._own[frame.f_code]

    def _in_own_code(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "exception":
            self._note_error(frame, argument[1])
        elif event == "return" and not self._owns(frame.f_back) and _is_unwinding(frame):
            is_a_fault = not isinstance(self._last_error, (AssertionError, StopIteration, StopAsyncIteration))
            if is_a_fault and isinstance(self._last_error, Exception):
                self._in_case.escaped = self._last_error
        return self._in_own_code

    def _note_error(self, frame: FrameType, last: BaseException) -> None:
        self._last_error = last
        for error in chain_of(last):
            if isinstance(error, ImportError) and error.name:
                self._met_by(frame).lacking.add(error.name)
            elif is_of_the_outside(error) and not isinstance(error, _ROUTINE):
                missed = error.filename if isinstance(error, FileNotFoundError) else None
                self._met_by(frame).failures[summary_of(error)] = os.path.abspath(str(missed)) if missed else ""

    def _note_search(self, frame: FrameType) -> None:
        function = (module_of(frame).partition(".")[0], frame.f_code.co_name)
        if function == ("shutil", "which") and not shutil.which(program := frame.f_locals["cmd"]):
            self._met_by(frame).lacking.add(os.fsdecode(program))
        elif function in _TAKES_A_FILE:
            asked = frame.f_locals.get(frame.f_code.co_varnames[_TAKES_A_FILE[function]])
            if isinstance(asked, (str, os.PathLike)):
                path = os.path.abspath(_FROM_A_WILDCARD.sub("", os.fsdecode(asked)))
                if not os.path.lexists(path):
                    self._met_by(frame).missing_files.add(path)

    def _note_variable(self, frame: FrameType) -> None:
        name, caller, default = frame.f_locals["key"], frame.f_back, None
        if not isinstance(name, str) or not name.isascii() or name in os.environ:
            return
        while caller and module_of(caller) in _PASSES_A_LOOK_UP_ON:
            default, caller = caller.f_locals.get("default", default), caller.f_back
        self._unset.add(name)
        if self._owns(caller) and default in (None, ""):
            self._met_by(frame).lacking.add(name)

    def _met_by(self, frame: FrameType) -> _OutsideEvents:
        callers = (caller for caller, _ in traceback.walk_stack(frame))
        is_importing = any(each.f_code.co_name == "<module>" and self._owns(each) for each in (frame, *callers))
        return self._on_import if is_importing else self._in_case


def _is_unwinding(frame: FrameType) -> bool:
    return not dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith(_LEAVES_IN_ORDER)
