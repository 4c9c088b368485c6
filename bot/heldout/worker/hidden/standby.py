"""Stays in one sandbox and forks a hidden worker for each run, which saves starting Python and pytest every time.

It runs nothing of the project's, so each fork imports the code afresh from the disk. After the plan, the requests:

    lay     write these files: a mutant, and a file of cases
    add     write these new files, which come as a descriptor and never enter this process's memory
    start   fork this worker. Its channel and its error output come as descriptors
    stop    end that fork
    clear   undo all that and what the forks did. Say whether they `touched` a file, and whether all is `clean` again
"""

import base64
import contextlib
import ctypes
import gc
import importlib
import json
import os
import signal
import socket
import sys
import warnings
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from .leftovers import Leftovers, Snapshot
from .start import use_environment

Message = dict[str, Any]
_PR_SET_DUMPABLE = 4
_ACT_ON_IMPORT = ("antigravity", "this")


def main() -> None:
    channel = socket.socket(fileno=os.dup(0))
    standby = _Standby(channel, _receive(channel)[0])
    answer: Message = {}
    while True:
        channel.sendall(json.dumps(answer).encode() + b"\n")
        answer = standby.handle(*_receive(channel))


def _receive(channel: socket.socket) -> tuple[Message, list[int]]:
    line, descriptors = b"", list[int]()
    while not line.endswith(b"\n"):
        chunk, more, *_ = socket.recv_fds(channel, 1 << 20, 2)
        if not chunk:
            os._exit(0)
        line, descriptors = line + chunk, descriptors + more
    return json.loads(line), descriptors


class _Standby:
    def __init__(self, channel: socket.socket, plan: Message) -> None:
        self._channel, self._fork = channel, 0
        self._compiled = _Compiled()
        self._replaced: dict[str, bytes] = {}
        self._before: Snapshot = {}
        sys.dont_write_bytecode = True
        _preload(plan)
        for name in plan["imported"]:
            if name.startswith("/") and name.endswith(".py"):
                with contextlib.suppress(OSError), open(name, "rb") as file:
                    self._compiled.add(name, file.read())
        self._leftovers = Leftovers(plan["of_servers"], own_network=plan["own_network"])
        _set_inspectable(False)
        gc.freeze()

    def handle(self, request: Message, descriptors: list[int]) -> Message:
        if "lay" in request:
            self._lay({path: base64.b64decode(content) for path, content in request["lay"].items()})
        elif "add" in request:
            self._add(*descriptors)
        elif "start" in request:
            self._start(request["start"], *descriptors)
        elif "stop" in request:
            os.kill(self._fork, signal.SIGKILL)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._fork, signal.SIGKILL)
            os.waitpid(self._fork, 0)
        else:
            return self._clear()
        return {}

    def _lay(self, files: dict[str, bytes]) -> None:
        for path, content in files.items():
            if os.path.exists(path):
                with open(path, "rb") as file:
                    self._replaced[path] = file.read()
            self._write(path, content)
        self._before = self._leftovers.snapshot()

    def _add(self, descriptor: int) -> None:
        if not (writer := os.fork()):
            try:
                with open(descriptor, "rb") as file:
                    for path, content in json.load(file).items():
                        self._write(path, base64.b64decode(content), compiled=False)
                os._exit(0)
            finally:
                os._exit(1)
        os.close(descriptor)
        if os.waitpid(writer, 0)[1]:
            os._exit(1)
        self._before = self._leftovers.pristine

    def _write(self, path: str, content: bytes, *, compiled: bool = True) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        mode = 0o644
        if os.path.exists(path):
            mode = os.stat(path).st_mode
            os.unlink(path)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
            file.write(content)
        if compiled and path.endswith(".py"):
            self._compiled.add(path, content)

    def _start(self, module: str, channel: int, errors: int) -> None:
        worker = importlib.import_module(f"..{module}", __package__)
        self._fork = os.fork()
        if not self._fork:
            try:
                os.setsid()
                _set_inspectable(True)
                self._channel.close()
                for given, stream in ((channel, 0), (channel, 1), (errors, 2)):
                    os.dup2(given, stream)
                os.close(channel)
                os.close(errors)
                worker.main()
            finally:
                os._exit(1)
        os.close(channel)
        os.close(errors)

    def _clear(self) -> Message:
        if self._leftovers.is_anything_alive():
            return {"touched": True, "clean": False}
        after = self._leftovers.snapshot()
        clean = self._leftovers.remove_files(self._before, after)
        while clean and self._replaced:
            self._write(*self._replaced.popitem())
        return {"touched": after != self._before, "clean": clean}


def _set_inspectable(allowed: bool) -> None:
    """Whether other processes of this user may trace this one, or open its memory and descriptors."""
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, int(allowed), 0, 0, 0)


def _preload(plan: Message) -> None:
    """Import what a run needs of pytest and the standard library. Other libraries may act on its settings."""
    use_environment(plan["environment"])
    path = sys.path[:]
    sys.path += plan["sites"]
    for name in plan["imported"]:
        package = name.partition(".")[0]
        # A private module comes with its public one. Imported first, `_asyncio` leaves `asyncio` broken.
        is_standard = package in sys.stdlib_module_names and not package.startswith("_")
        if package in ("pytest", "_pytest") or (is_standard and package not in _ACT_ON_IMPORT):
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                importlib.import_module(name)
    if "pytest" in sys.modules:
        with contextlib.suppress(Exception):  # a run then starts pytest as usual, or says that it cannot
            from .warm_pytest import warm_up

            warm_up()
    sys.path[:] = path


class _Compiled:
    """Code that the forks' imports need not compile. It is found by its source, so it cannot be stale."""

    def __init__(self) -> None:
        self._code: dict[str, dict[bytes, CodeType]] = {}
        compile_source = SourceFileLoader.source_to_code

        def source_to_code(loader: SourceFileLoader, data: Any, path: Any, *rest: Any, **options: Any) -> CodeType:
            known = self._code.get(path, {}).get(data) if isinstance(data, bytes) else None
            return known or compile_source(loader, data, path, *rest, **options)  # type: ignore[call-arg,arg-type,unused-ignore]

        SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign,assignment]

    def add(self, path: str, source: bytes) -> None:
        """Compile a version of a file. Only its first and its latest are kept."""
        versions = self._code.setdefault(path, {})
        if source not in versions:
            if len(versions) > 1:
                versions.popitem()
            # A fork compiles for itself whatever warns or fails, and so meets that under its own filters.
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("error")
                versions[source] = compile(source, path, "exec", dont_inherit=True)
