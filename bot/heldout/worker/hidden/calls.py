"""Answers calls and commands with plain values. It is sent inputs only, and never learns what was expected."""

import base64
import contextlib
import functools
import importlib
import json
import os
import signal
import sys
import threading
import types
from typing import IO, Any

from ..values import NotPlain, decode, encode
from .obstacles import CaseWatch
from .start import Start, describe, write_message

Message = dict[str, Any]
MAX_OUTPUT = 2_000_000
MAX_FILES = 1000


def main() -> None:
    """Answer a whole file of cases in one sandbox, so that each finds the files of those before it, in /tmp too."""
    start = Start()
    start.enter_project()
    importers: dict[str, _Importer] = {}
    while True:
        request = start.connection.receive()
        if "command" in request:
            answer = _command(start, request)
        else:
            module = request["module"]
            if "keep" in request:
                for other in importers.keys() - set(request["keep"]):
                    importers.pop(other).end()
                importers[module] = _Importer(start, list(importers.values()))
            answer = importers[module].ask(request)
            if answer.get("last"):
                importers.pop(module).end()
        if start.watch.reached_no_server() and "cause" not in answer:
            answer |= {"cause": "service"}
        start.connection.send(**answer)


class _Importer:
    """A process with one module imported. An answer that has `last` is its last."""

    def __init__(self, start: Start, others: list["_Importer"]) -> None:
        (their_requests, requests), (answers, their_answers) = os.pipe(), os.pipe()
        self._requests, self._answers = os.fdopen(requests, "wb"), os.fdopen(answers, "rb")
        self._pid = os.fork()
        if not self._pid:
            try:
                start.connection.close()
                for importer in (self, *others):
                    importer.close()
                _serve(start, os.fdopen(their_requests, "rb"), os.fdopen(their_answers, "wb"))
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
    start.watch.own_network = False  # the process that forked this one counts the connections
    write_message(answers, _load(start, json.loads(requests.readline())["module"]))
    for request in map(json.loads, requests):
        if threading.active_count() > 1:
            # A fork would lose the threads that the import started, so each call gets a whole process.
            write_message(answers, {**_call(start, request), "last": True})
        else:
            write_message(answers, _call_in_fork(start, request, (requests, answers)))


def _load(start: Start, module: str) -> Message:
    try:
        importlib.import_module(module)
    except BaseException as error:
        outcome = "not_started" if start.failed_on_import(error) else "missing"
        return {"outcome": outcome, "detail": describe(error), "last": True, **start.watch.cause(error, in_body=False)}
    return {"loaded": True, "modules": start.loaded.news()}


def _call_in_fork(start: Start, request: Message, inherited: tuple[IO[bytes], ...]) -> Message:
    """Make a call in a fork, so that it meets a freshly imported module whatever the calls before it did."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            for pipe in inherited:
                pipe.close()
            write_message(os.fdopen(writing, "wb"), _call(start, request))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as answers:
        line = answers.readline()
    crash = _crash(child)
    return _parsed(line) or crash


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


def find(target: str, module: str = "") -> Any:
    """What `module:name` names. A bare `:name` is looked for in `module`."""
    own_module, _, name = target.partition(":")
    return functools.reduce(getattr, name.split("."), importlib.import_module(own_module or module))


def _call(start: Start, request: Message) -> Message:
    return {**_result(start.watch, request), "modules": start.loaded.news()}


def _result(watch: CaseWatch, request: Message) -> Message:
    try:
        function = find(request["call"])
        args, kwargs = decode(request["input"], functools.partial(find, module=request["call"].partition(":")[0]))
    except BaseException as error:
        first = error.__cause__ or error
        return {"outcome": "missing", "detail": describe(first), **watch.cause(first, in_body=True)}
    try:
        result = function(*args, **kwargs)
        if isinstance(result, types.CoroutineType):
            import asyncio

            result = asyncio.run(result)
        return {"returned": encode(result)}
    except NotPlain as error:
        return {"outcome": "failed", "detail": f"It returned {error}."}
    except BaseException as error:
        kinds = [f"{kind.__module__}.{kind.__qualname__}" for kind in type(error).__mro__[:-1]]
        cause = watch.cause(error, in_body=True, called=True)
        return {"raised": kinds, "message": str(error)[:MAX_OUTPUT], "detail": describe(error), **cause}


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
        cause = start.watch.command_cause(complaints.decode(errors="replace")) if done.returncode else {}
        return {"exit_code": done.returncode, "files": files, **streams, **cause}
