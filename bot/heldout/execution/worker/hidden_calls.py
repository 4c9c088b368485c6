"""Answers calls and commands with plain values. It is sent inputs only, and never learns what was expected."""

import base64
import functools
import importlib
import json
import os
import sys
import threading
import types
from typing import Any

from .hidden_start import Start, describe
from .plain import NotPlain, decode, encode

MAX_OUTPUT = 2_000_000
MAX_FILES = 1000


def main() -> None:
    start = Start()
    start.enter_project()
    while True:
        request = start.line.receive()
        if "load" in request:
            start.line.send(**_load(start, request["load"]))
        elif "command" in request:
            start.line.send(**_command(request))
        elif threading.active_count() > 1:
            # A fork would lose the threads that the import started, so each call gets a whole process.
            start.line.send(**_call(request), last=True)
        else:
            start.line.send(**_call_in_fork(start, request))


def _load(start: Start, module: str) -> dict[str, Any]:
    try:
        importlib.import_module(module)
    except BaseException as error:
        return {"outcome": "not_started" if start.failed_on_import(error) else "missing", "detail": describe(error)}
    return {"loaded": True}


def _call_in_fork(start: Start, request: dict[str, Any]) -> dict[str, Any]:
    """Every call meets a freshly imported module, whatever the calls before it did."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            start.line.close()
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(json.dumps(_call(request)).encode() + b"\n")
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as answers:
        answer = answers.readline()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        return dict(json.loads(answer))
    except (ValueError, TypeError):
        how = f"by signal {-code}" if code < 0 else f"with exit code {code}"
        return {"outcome": "crashed", "detail": f"The process ended {how}."}


def find(target: str, module: str = "") -> Any:
    """What `module:name` names. A bare `:name` is looked for in `module`."""
    own_module, _, name = target.partition(":")
    return functools.reduce(getattr, name.split("."), importlib.import_module(own_module or module))


def _call(request: dict[str, Any]) -> dict[str, Any]:
    try:
        function = find(request["call"])
        args, kwargs = decode(request["input"], functools.partial(find, module=request["call"].partition(":")[0]))
    except BaseException as error:
        return {"outcome": "missing", "detail": describe(error.__cause__ or error)}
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
        return {"raised": kinds, "message": str(error)[:MAX_OUTPUT], "detail": describe(error)}


def _command(request: dict[str, Any]) -> dict[str, Any]:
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
            return {"outcome": "missing", "detail": f"{words[0]}: {error.strerror}."}
        # All of them, since the names of the expected files are part of what is expected.
        found = sorted(path for path in pathlib.Path(folder).rglob("*") if path.is_file()) if request["collect"] else []
        files, room_left = {}, 2 * MAX_OUTPUT
        for path in sorted(found, key=os.path.getsize)[:MAX_FILES]:
            if (room_left := room_left - os.path.getsize(path)) >= 0:
                files[str(path.relative_to(folder))] = base64.b64encode(path.read_bytes()).decode()
        streams = {}
        for name, stream in (("stdout", stdout), ("stderr", stderr)):
            stream.seek(0)
            streams[name] = base64.b64encode(stream.read(MAX_OUTPUT)).decode()
        return {"exit_code": done.returncode, "files": files, **streams}
