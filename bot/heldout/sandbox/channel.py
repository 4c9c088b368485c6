"""Lines of JSON to and from a worker that cannot be trusted to answer, to answer briefly, or even to listen."""

import contextlib
import json
import select
import socket
import subprocess
import threading
from collections.abc import Sequence
from typing import Any

from heldout.deadline import Deadline
from heldout.errors import MeasureError
from heldout.sandbox.process import Process

Message = dict[str, Any]
MAX_MESSAGE = 16_000_000
_POLL = 0.1


class WorkerLost(MeasureError):
    """The worker ended, sent something that is not a message, or was `late`."""

    def __init__(self, message: str = "The test process has ended.", *, late: bool = False) -> None:
        super().__init__(message)
        self.late = late


class Cancelled(Exception):
    """Nobody waits for the answer any more. This says nothing of the worker."""


class Channel(contextlib.ExitStack):
    """A socket to a worker: start that with `far_end`, then `connect`. Each thread gets its own answer."""

    def __init__(self, cancel: threading.Event | None = None, largest: int = MAX_MESSAGE) -> None:
        super().__init__()
        self._socket, self.far_end = map(self.enter_context, socket.socketpair())
        self._socket.setblocking(False)
        self.cancel, self._largest = cancel, largest
        self.process: Process | None = None
        self._received, self._turn = bytearray(), threading.Lock()

    def connect(self, process: Process | None) -> None:
        self.process = process
        self.far_end.close()

    def hang_up(self, seconds: float = 0) -> None:
        """Tell the worker that no more requests will come, upon which it ends. Wait that long for it to."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._socket.shutdown(socket.SHUT_WR)
            if seconds and self.process:
                self.process.wait(seconds)

    def ask(self, message: Message, seconds: float, descriptors: Sequence[int] = ()) -> Message:
        """The answer to a message. The worker gets its own copy of each of the `descriptors`."""
        return self._exchange(json.dumps(message).encode() + b"\n", seconds, descriptors)

    def receive(self, seconds: float) -> Message:
        return self._exchange(b"", seconds)

    def _exchange(self, request: bytes, seconds: float, descriptors: Sequence[int] = ()) -> Message:
        try:
            with self._turn:
                deadline, unsent = Deadline.after(seconds), memoryview(request)
                if descriptors:
                    self._wait(select.POLLOUT, deadline)
                    unsent = unsent[socket.send_fds(self._socket, [unsent], descriptors) :]
                while unsent:
                    self._wait(select.POLLOUT, deadline)
                    unsent = unsent[self._socket.send(unsent) :]
                answer = json.loads(self._line(deadline))
        except TimeoutError:
            raise WorkerLost(f"The test process did not answer in {seconds:g} s.", late=True) from None
        except (OSError, ValueError, RecursionError):
            raise WorkerLost from None
        if not isinstance(answer, dict):
            raise WorkerLost
        return answer

    def _line(self, deadline: Deadline) -> bytearray:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            self._wait(select.POLLIN, deadline)
            chunk = self._socket.recv(1 << 16)
            if not chunk or searched > self._largest:
                raise WorkerLost
            self._received += chunk
        line, self._received = self._received[:end], self._received[end + 1 :]
        return line

    def _wait(self, event: int, deadline: Deadline) -> None:
        poller = select.poll()
        poller.register(self._socket, event)
        while not (self.cancel and self.cancel.is_set()):
            if deadline.is_over:
                raise TimeoutError
            # Looked at first, so that its last answer is still read. A child of its own may hold the socket open.
            ended = self.process is None or self.process.poll() is not None
            if poller.poll(0 if ended else 1000 * min(deadline.left, _POLL)):
                return
            if ended:
                raise WorkerLost
        raise Cancelled
