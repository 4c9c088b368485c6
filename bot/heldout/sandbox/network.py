"""A loopback of their own for several sandboxes, on which chosen ports of the machine's loopback appear."""

import contextlib
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from heldout.errors import MeasureError
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.launcher import Launcher
from heldout.sandbox.process import stop

_START_SECONDS = 60
# The process that holds the network. It hands out a listening socket for each port, and lasts until heldout hangs up.
_HOLDER = """
import os, socket, sys
heldout = socket.socket(fileno=0)
listeners = [socket.create_server(("127.0.0.1", int(port)), backlog=512) for port in sys.argv[1:]]
socket.send_fds(heldout, [os.readlink("/proc/self").encode()], [each.fileno() for each in listeners])
del listeners
heldout.recv(1)
"""


@contextlib.contextmanager
def private_network(ports: Sequence[int]) -> Iterator[int]:
    """Give the id of a process whose network sandboxes can join. Enter it in a thread that outlasts the block.

    A port at which the machine has no server stays closed, so that a client is refused as it would be outside.
    """
    served = [str(port) for port in dict.fromkeys(ports) if is_served(port)]
    with contextlib.ExitStack() as stack:
        near, far = map(stack.enter_context, socket.socketpair())
        command = [sys.executable, "-I", "-S", "-c", _HOLDER, *served]
        stack.callback(stop, Launcher(Isolation.SANDBOX, Path("/")).start_network(command, stdin=far))
        far.close()
        near.settimeout(_START_SECONDS)
        holder, descriptors, _, _ = socket.recv_fds(near, 32, len(served))
        if not holder:
            raise MeasureError("bubblewrap cannot make the network that `environment.setup` and `ports` need.")
        for descriptor in descriptors:
            listener = stack.enter_context(socket.socket(fileno=descriptor))
            stack.callback(_hang_up, listener)
            threading.Thread(target=_accept, args=(listener,), daemon=True).start()
        yield int(holder)


def is_served(port: int) -> bool:
    """Whether something listens at this port of the machine's loopback."""
    with contextlib.suppress(OSError), _connect(port):
        return True
    return False


def _connect(port: int) -> socket.socket:
    return socket.create_connection(("localhost", port))


def _accept(listener: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while True:
            threading.Thread(target=_relay, args=(listener, listener.accept()[0]), daemon=True).start()


def _relay(listener: socket.socket, client: socket.socket) -> None:
    try:
        with client, _connect(client.getsockname()[1]) as server:
            answers = threading.Thread(target=_pump, args=(server, client), daemon=True)
            answers.start()
            _pump(client, server)
            answers.join()
    except ConnectionRefusedError:
        _hang_up(listener)  # or a server that has gone would pass for one that answers wrongly
    except OSError:
        pass


def _pump(source: socket.socket, sink: socket.socket) -> None:
    try:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        _hang_up(source)
        _hang_up(sink)


def _hang_up(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
