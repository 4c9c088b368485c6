"""Child processes that end when told to, with everything that they started."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from dataclasses import dataclass

Process = subprocess.Popen[bytes]
PIPE, DEVNULL, STDOUT = subprocess.PIPE, subprocess.DEVNULL, subprocess.STDOUT


@dataclass(frozen=True)
class Finished:
    code: int | None  # None: it ran out of time
    output: bytes  # the end of what it printed; untrusted


def stop(process: Process) -> None:
    """End a process that was started in its own session, and its group."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for stream in (process.stdin, process.stdout, process.stderr):
        if stream:
            with contextlib.suppress(OSError):
                stream.close()


def finish(process: Process, timeout: float, keep: int = 1 << 20) -> Finished:
    """Wait for a process whose stdout is a pipe, keeping the last `keep` bytes."""
    assert process.stdout
    deadline, output = time.monotonic() + timeout, bytearray()
    try:
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while time.monotonic() < deadline:
                # A grandchild may hold the pipe open after the process has gone.
                if not selector.select(0.1):
                    if process.poll() is None:
                        continue
                    break
                chunk = os.read(process.stdout.fileno(), 1 << 16)
                if not chunk:
                    break
                output += chunk
                del output[:-keep]
        return Finished(process.wait(max(0.0, deadline - time.monotonic())), bytes(output))
    except subprocess.TimeoutExpired:
        return Finished(None, bytes(output))
    finally:
        stop(process)
