"""Replays scenarios on the real code or on a mutant. Each request gets a fork, in which no call has been made yet."""

import base64
import contextlib
import gc
import importlib
import json
import os
import resource
import select
import signal
import sys
import time
from collections.abc import Iterator

from ..hidden.start import Connection
from .loading import Loading
from .naming import Code
from .probe import Message, Probe

_IMPORT_SECONDS = 60.0
_STALL_SECONDS = 5.0  # arithmetic on huge numbers, for one, does not heed a signal
_MOST_BYTES = 12_000_000  # less than the channel takes
_MEMORY = 1 << 30  # on top of what the imports took


def main() -> None:
    connection = Connection()
    sys.path.insert(0, os.getcwd())
    plan = connection.receive()
    code = Code(os.getcwd(), plan["sources"])
    loading = Loading(code, plan["traced"], plan["conditions"])
    for module in plan["modules"]:
        with contextlib.suppress(BaseException):  # each scenario that needs it will find that out
            importlib.import_module(module)
    gc.freeze()
    connection.send(imported=all(module in sys.modules for module in plan["modules"]))
    while True:
        request = connection.receive()
        connection.send(answers=_answers(code, loading, plan | request, connection))


def _answers(code: Code, loading: Loading, request: Message, connection: Connection) -> list[Message]:
    """Run a request in a fork, and give an answer for each input, as far as the fork got."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            connection.close()
            for answer in _work(code, loading, request):
                os.write(writing, json.dumps(answer).encode() + b"\n")
        finally:
            os._exit(0)
    os.close(writing)
    received, deadline = bytearray(), time.monotonic() + request["seconds"]
    while (left := deadline - time.monotonic()) > 0 and len(received) < _MOST_BYTES:
        ready = select.select([reading], [], [], min(left, _STALL_SECONDS if received else _IMPORT_SECONDS))[0]
        if not ready or not (chunk := os.read(reading, 1 << 16)):
            break
        received += chunk
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    os.close(reading)
    return [json.loads(text) for text in received.split(b"\n")[1:-1]]


def _work(code: Code, loading: Loading, request: Message) -> Iterator[Message]:
    if mutant := request["mutant"]:
        loading.start_again({mutant["path"]: base64.b64decode(mutant["content"])}, [])
    elif request["checks"]:  # a test imports only what it names, and that may matter
        loading.start_again({}, [])
    probe = Probe(code, loading, request)
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as sizes:
        limit = int(sizes.read().split()[0]) * resource.getpagesize() + _MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    yield {"imported": True}
    late = 0
    for each in request["inputs"]:
        answer = probe.check(each) if request["checks"] else probe.observe(json.loads(each))
        yield answer
        late += "late" in answer
        if late >= request["most_late"] or answer.get("last"):
            return
