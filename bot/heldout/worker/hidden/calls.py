"""Answers steps and commands with plain values. It is sent inputs only, and never learns what was expected."""

import base64
import contextlib
import fcntl
import functools
import importlib
import itertools
import json
import os
import signal
import stat
import sys
import threading
from collections.abc import Callable, Iterable
from typing import IO, Any

from .start import Start, write_message
from .steps import answer_steps, import_failure

Message = dict[str, Any]
MAX_OUTPUT = 2_000_000
MAX_FILES = 1000


def main() -> None:
    """Answer a whole file of cases in one sandbox, so that each finds the files of those before it, in /tmp too."""
    start = Start()
    start.enter_project()
    importers: dict[str, _Fork] = {}
    start.watch.begin()
    while True:
        request = start.connection.receive()
        answer = _command(start, request) if "command" in request else _pass_on(start, importers, request)
        answer = start.watch.connection_failures() | answer
        if answer.get("last") or answer.get("ended") or request.keys().isdisjoint(("steps", "show", "read")):
            start.watch.begin()  # but not between steps, since a later one may show what a failed connection did
        start.connection.send(**answer | start.recorded())


def _pass_on(start: Start, importers: dict[str, "_Fork"], request: Message) -> Message:
    """Ask the process that has imported the request's modules. With `others`, start one, and keep only those beside."""
    modules = request["imports"]
    if "others" in request:
        for other in importers.keys() - set(request["others"]):
            importers.pop(other).end()
        importers[modules] = _Fork(functools.partial(_serve, start), [start.connection, *importers.values()])
    answer = importers[modules].ask(request)
    if answer.get("last"):
        importers.pop(modules).end()
    return answer


class _Fork:
    """A process that answers requests. An answer that has `last` is its last."""

    def __init__(self, serve: Callable[[IO[bytes], IO[bytes]], None], not_its_own: Iterable[Any]) -> None:
        (their_requests, requests), (answers, their_answers) = os.pipe(), os.pipe()
        self._requests, self._answers = os.fdopen(requests, "wb"), os.fdopen(answers, "rb")
        self._pid = os.fork()
        if not self._pid:
            try:
                for inherited in (self, *not_its_own):
                    inherited.close()
                serve(os.fdopen(their_requests, "rb"), os.fdopen(their_answers, "wb"))
            finally:
                os._exit(0)
        os.close(their_requests)
        os.close(their_answers)

    def ask(self, request: Message) -> Message:
        with contextlib.suppress(BrokenPipeError):
            write_message(self._requests, request)
        if answer := _parsed(self._answers.readline()):
            return answer
        return {**_crash(self._pid), "last": True}

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        self._answers.close()

    def end(self) -> None:
        self.close()
        with contextlib.suppress(ChildProcessError):  # it has crashed, and was waited for then
            if not os.waitpid(self._pid, os.WNOHANG)[0]:
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)


def _serve(start: Start, requests: IO[bytes], answers: IO[bytes]) -> None:
    """Import some modules, and give each scenario a fork, so that it meets them fresh whatever came before."""
    start.watch.own_network = False  # the process that forked this one counts the connections
    already_open = _open_files()
    write_message(answers, _load(start, json.loads(requests.readline())["imports"].split()))
    if threading.active_count() > 1 or _open_files() - already_open:
        # Forks would lose the import's threads and share its connections, so each scenario gets a whole process.
        return _one_scenario(start, requests, answers)
    for first in requests:
        fork = _Fork(functools.partial(_one_scenario, start), (requests, answers))
        for request in map(json.loads, itertools.chain([first], requests)):
            answer: Message = {"last": True} if "end" in request else fork.ask(request)
            if answer.get("asyncio"):  # it takes longer to import than most scenarios take to run
                importlib.import_module("asyncio")
            if answer.get("last"):
                fork.end()
                write_message(answers, {**answer, "last": False, "ended": True})
                break
            write_message(answers, answer)
    return None


def _one_scenario(start: Start, requests: IO[bytes], answers: IO[bytes]) -> None:
    answer_steps(start, map(json.loads, requests), functools.partial(write_message, answers))


def _load(start: Start, modules: list[str]) -> Message:
    for count, module in enumerate(modules):
        try:
            importlib.import_module(module)
        except BaseException as error:
            return {**import_failure(start, error), "imported": count, "last": True}
    return {"loaded": True, "modules": start.loaded.news(), **start.recorded(in_fork=True)}


def _open_files() -> set[int]:
    """The descriptors that two forks could disturb each other through: not devices, nor logs."""
    found = set()
    with contextlib.suppress(OSError):
        for number in map(int, os.listdir("/dev/fd")):
            with contextlib.suppress(OSError):  # the listing's own
                is_log = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
                if not (is_log or stat.S_ISCHR(os.fstat(number).st_mode)):
                    found.add(number)
    return found


def _parsed(line: bytes) -> Message | None:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return None


def _crash(child: int) -> Message:
    """Wait for a process, and give the answer that stands in for its own if it gave none."""
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    how = f"by signal {-code}" if code < 0 else f"with exit code {code}"
    return {"outcome": "crashed", "detail": f"The process ended {how}."}


def _command(start: Start, request: Message) -> Message:
    import pathlib
    import subprocess
    import tempfile

    words = [word.replace("$PROJECT", os.getcwd()) for word in request["command"]]
    if words[0] in ("python", "python3"):
        words[0] = sys.executable
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        for name, text in request["files"].items():
            pathlib.Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            pathlib.Path(folder, name).write_bytes(text.encode())
        try:
            done = subprocess.run(words, cwd=folder, input=request["stdin"].encode(), stdout=stdout, stderr=stderr)
        except OSError as error:
            return {"outcome": "missing", "detail": f"{words[0]}: {error.strerror}.", "cause": "program"}
        # All of them, since the names of the expected files are part of what is expected.
        found = sorted(path for path in pathlib.Path(folder).rglob("*") if path.is_file()) if request["collect"] else []
        files, bytes_left = {}, 2 * MAX_OUTPUT
        for path in sorted(found, key=os.path.getsize)[:MAX_FILES]:
            if (bytes_left := bytes_left - os.path.getsize(path)) >= 0:
                files[str(path.relative_to(folder))] = base64.b64encode(path.read_bytes()).decode()
        printed, complaints = (os.pread(stream.fileno(), MAX_OUTPUT, 0) for stream in (stdout, stderr))
        streams = {"stdout": base64.b64encode(printed).decode(), "stderr": base64.b64encode(complaints).decode()}
        runs_a_module = words[:2] == [sys.executable, "-m"] and words[2:]
        cause = start.watch.missing_main(words[2]) if done.returncode and runs_a_module else {}
        return {"exit_code": done.returncode, "files": files, **streams, **cause}
