"""Lines of JSON to and from a worker that cannot be trusted to answer, to answer briefly, or even to listen."""

import json
import os
import selectors
import threading
import time
from typing import Any

from heldout.sandbox.process import Process, stop

MAX_MESSAGE = 16_000_000
_POLL = 0.1


class Lost(Exception):
    """The worker ended, or sent something that is not a message."""


class Late(Lost):
    """The worker did not answer in time."""


class Cancelled(Exception):
    pass


class Channel:
    """Over a process's stdin and stdout. The process ends with the `with` block."""

    def __init__(self, process: Process, cancel: threading.Event) -> None:
        assert process.stdin and process.stdout
        self._process, self._cancel = process, cancel
        self._to_worker, self._from_worker = process.stdin.fileno(), process.stdout.fileno()
        self._received = bytearray()
        os.set_blocking(self._to_worker, False)

    def __enter__(self) -> "Channel":
        return self

    def __exit__(self, *error: object) -> None:
        stop(self._process)

    def ask(self, message: dict[str, Any], timeout: float) -> dict[str, Any]:
        deadline = time.monotonic() + timeout
        unsent = memoryview(json.dumps(message).encode() + b"\n")
        while unsent:
            self._wait(self._to_worker, selectors.EVENT_WRITE, deadline)
            try:
                unsent = unsent[os.write(self._to_worker, unsent) :]
            except BrokenPipeError:
                raise Lost from None
        return self.receive(deadline - time.monotonic())

    def receive(self, timeout: float) -> dict[str, Any]:
        deadline, searched = time.monotonic() + timeout, 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            self._wait(self._from_worker, selectors.EVENT_READ, deadline)
            chunk = os.read(self._from_worker, 1 << 16)
            if not chunk or searched > MAX_MESSAGE:
                raise Lost
            self._received += chunk
        line, self._received = self._received[:end], self._received[end + 1 :]
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            raise Lost from None
        if not isinstance(message, dict):
            raise Lost
        return message

    def _wait(self, descriptor: int, event: int, deadline: float) -> None:
        with selectors.PollSelector() as selector:
            selector.register(descriptor, event)
            while not self._cancel.is_set():
                left = deadline - time.monotonic()
                if left <= 0:
                    raise Late
                # Looked at first, so that its last words are still read. A child of its own may hold the pipe open.
                ended = self._process.poll() is not None
                if selector.select(0 if ended else min(left, _POLL)):
                    return
                if ended:
                    raise Lost
        raise Cancelled
