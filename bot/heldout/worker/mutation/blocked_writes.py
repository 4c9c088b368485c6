"""A pytest plugin that logs the writes which the isolation blocks.

The kernel tells only the writer, which may swallow the error. So Python's writes are judged from their audit events,
and those of other programs from their command lines and from what they print.

The project's own pytest loads this file by its path, so it imports nothing of the worker's.
"""

import contextlib
import errno
import functools
import json
import os
import re
import subprocess
import sys
from collections.abc import Generator, Iterator
from os import access, close, getcwd, statvfs, write  # held here, where a test's mock does not reach
from os import open as open_descriptor
from os.path import basename, dirname, join, realpath
from typing import Any

import pytest

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Events that change a file: which arguments name it, each with the one that gives the folder it is relative to.
_EVENTS: dict[str, dict[int, int | None]] = {
    "open": {0: None}, "sqlite3.connect": {0: None}, "os.truncate": {0: None}, "os.setxattr": {0: None},
    "os.chmod": {0: 2}, "os.chown": {0: 3}, "os.utime": {0: 3}, "shutil.rmtree": {0: None},
    "os.mkdir": {0: 2}, "os.remove": {0: 1}, "os.rmdir": {0: 1}, "os.rename": {0: 2, 1: 3},
    "os.link": {1: 3}, "os.symlink": {1: 2},
}  # fmt: skip
_ON_A_NAME = ("os.mkdir", "os.remove", "os.rmdir", "os.rename", "os.link", "os.symlink")  # they follow no last link
_CREATING = ("open", "sqlite3.connect", "os.mkdir", "os.rename", "os.link", "os.symlink")
_PAST_LANDLOCK = ("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.truncate")  # the last, before Linux 6.2
_COMMAND_AT = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.exec": 1, "os.system": 0}
_PATH = r"""[^\s'"`‘’:;&|<>()]"""  # noqa: RUF001
# A program that changes the files it is given, or a shell's redirection; and the first absolute path after it.
_PROGRAM = r"(?:^|[;&|]|\s-c)\s*(?:\S*/)?(?:(rm|rmdir|mv|chmod)|mkdir|touch|truncate|tee)\s(?:[^;&|<>]*?\s)?"
_WRITING_COMMAND = re.compile(rf"(?:{_PROGRAM}|>\s*)['\"]?(/{_PATH}+)")
_REFUSAL = re.compile(r"^(?:\S+: )?(.*(?:Read-only file system|Permission denied).*)", re.MULTILINE)
_SQLITE_REFUSAL = re.compile(r"readonly database|unable to open database file")
_LIBRARY = dirname(os.__file__)
_MOST_LOGGED = 200  # in one test


def watch_writes(values: dict[str, Any] | None) -> list[object]:
    """Start to listen, and give the plugins to register."""
    if values is None:
        return []
    plugin = _BlockedWrites(values)
    plugin.listen()
    return [plugin]


class _BlockedWrites:
    def __init__(self, values: dict[str, Any]) -> None:
        self._log: str = values["log"]
        self._writable = tuple(f"{realpath(folder)}/" for folder in values["writable"])
        self._hides_machine: bool = values["hides_machine"]  # the rest is then private, absent or read-only
        self._test = ""
        self._made: set[str] = set()
        self._tried: dict[str, str] = {}  # how, by path; a shared fixture's error can end a much later test
        self._logged: list[tuple[str, str, str]] = []  # in this run of this test
        self._has_spawned = False

    def listen(self) -> None:
        communicate = subprocess.Popen.communicate

        @functools.wraps(communicate)
        def overheard(*arguments: Any, **options: Any) -> Any:
            output = communicate(*arguments, **options)
            self._read_output(output[1] or output[0])
            return output

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS or event in _COMMAND_AT:
                self._audit(event, arguments)

        subprocess.Popen.communicate = overheard  # type: ignore[method-assign]
        sys.addaudithook(hook)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        self._test, self._logged = collector.nodeid, []

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._test, self._logged = nodeid, []

    def pytest_exception_interact(self, node: Any, call: "pytest.CallInfo[Any]") -> None:
        if call.when == "collect" and call.excinfo:
            self._read_failure(call.excinfo.value, node)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: "pytest.CallInfo[Any]") -> Generator[None, Any, None]:
        report = (yield).get_result()
        if self._has_spawned:
            self._read_output(report.capstderr + report.capstdout)
        if report.failed and call.excinfo:
            self._read_failure(call.excinfo.value, item)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & _WRITING:
            return
        blocked = []
        with contextlib.suppress(Exception):  # such as a descriptor in place of a path
            if event in _COMMAND_AT:
                self._read_command(arguments[_COMMAND_AT[event]])
            else:
                blocked = [path for path in _named_by(event, arguments) if self._judge(event, path)]
        if blocked and event in _PAST_LANDLOCK and not self._hides_machine and access(blocked[0], os.F_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), arguments[0])

    def _judge(self, event: str, path: str) -> bool:
        """Log a write if it is blocked, and say whether it is."""
        if event == "os.mkdir" and access(path, os.F_OK):
            return False
        if self._is_blocked(path, creates=event in _CREATING):
            self._tried[path] = event
            self._note(event, _writer(), path)
            return True
        if self._hides_machine and (event in _ON_A_NAME or not access(path, os.F_OK)):
            self._made.add(path)
        return False

    def _is_blocked(self, path: str, *, creates: bool = True) -> bool:
        if "/__pycache__" in path or path.startswith(("/dev/", "/proc/")):
            return False
        is_own = f"{path}/".startswith(self._writable)
        place = path if access(path, os.F_OK) else dirname(path)
        is_there = access(place, os.F_OK)
        if is_there and statvfs(place).f_flag & os.ST_RDONLY:
            return True
        if is_own or not self._hides_machine:
            return is_there and not is_own
        # What the sandbox lacks, the machine may have.
        is_absent = not is_there or (place != path and not creates)
        return is_absent and not any(f"{path}/".startswith(f"{made}/") for made in self._made)

    def _read_command(self, command: Any) -> None:
        self._has_spawned = True
        words = command if isinstance(command, (list, tuple)) else [command]
        for needs_it, name in _WRITING_COMMAND.findall(" ".join(map(os.fsdecode, words))):
            if self._is_blocked(realpath(name), creates=not needs_it):
                self._note("program", "", realpath(name))

    def _read_output(self, output: str | bytes | None) -> None:
        for path in self._refused_in(output.decode(errors="replace") if isinstance(output, bytes) else output or ""):
            self._note("program", "", path)

    def _refused_in(self, text: str) -> Iterator[str]:
        """The paths that error messages name, where the isolation can be the cause."""
        for line in _REFUSAL.findall(text) if "Read-only" in text or "denied" in text else ():
            with contextlib.suppress(IndexError, OSError, ValueError):
                path = realpath([word for word in re.findall(f"{_PATH}+", line) if "/" in word][-1])
                if self._is_blocked(path):
                    yield path

    def _read_failure(self, failure: BaseException, node: Any) -> None:
        """Log a blocked write that ends a test. The unmutated code may make the same one, and get over it."""
        for error in _causes(failure):
            with contextlib.suppress(Exception):  # the project's exceptions can do anything
                for path in self._behind(error, str(node.path))[-1:]:
                    self._note("failure", node.nodeid, path)

    def _behind(self, error: BaseException, test_file: str) -> list[str]:
        if isinstance(error, subprocess.CalledProcessError):
            return [path for how, _, path in self._logged if how == "program"]
        if _SQLITE_REFUSAL.search(str(error)):
            return [path for path, how in self._tried.items() if how == "sqlite3.connect"]
        if isinstance(error, OSError) and error.filename:
            paths = {realpath(os.fsdecode(name)) for name in (error.filename, error.filename2) if name}
            if found := [path for path in self._tried if path in paths or basename(path) == error.filename]:
                return found
        return [] if _is_staged(error, test_file) else list(self._refused_in(str(error)))

    def _note(self, how: str, writer: str, path: str) -> None:
        entry = (how, writer, path)
        if entry in self._logged or (len(self._logged) > _MOST_LOGGED and how != "failure"):
            return
        self._logged.append(entry)
        with contextlib.suppress(OSError):
            log = open_descriptor(self._log, os.O_WRONLY | os.O_APPEND)
            write(log, json.dumps([*entry, self._test]).encode() + b"\n")
            close(log)


def _named_by(event: str, arguments: tuple[Any, ...]) -> Iterator[str]:
    """The files that an event changes, as absolute paths through no link."""
    for name_at, folder_at in _EVENTS[event].items():
        path = os.fsdecode(arguments[name_at]).rstrip("/")
        if not path.startswith("/"):
            folder = -1 if folder_at is None else arguments[folder_at]
            path = join(getcwd() if folder in (None, -1) else f"/proc/self/fd/{folder}", path)
        yield join(realpath(dirname(path)), basename(path)) if event in _ON_A_NAME else realpath(path)


def _writer() -> str:
    """The innermost running function that is not the standard library's."""
    frame = sys._getframe()
    while frame.f_back and _is_plumbing(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{basename(frame.f_code.co_filename)}:{frame.f_code.co_name}"


def _is_plumbing(file: str) -> bool:
    return file == __file__ or (file.startswith((_LIBRARY, "<frozen")) and "-packages/" not in file)


def _causes(failure: BaseException) -> list[BaseException]:
    found = [failure]
    for error in found:
        members = error.exceptions if "ExceptionGroup" in type(error).__name__ else ()  # type: ignore[attr-defined]
        for cause in (error.__cause__, error.__context__, *members):
            if cause is not None and not any(cause is known for known in found):
                found.append(cause)
    return found


def _is_staged(error: BaseException, test_file: str) -> bool:
    """Whether a test or its mock raised the error, in which case no write was made."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return trace is None or trace.tb_frame.f_code.co_filename.endswith((test_file, "/mock.py", "/conftest.py"))
