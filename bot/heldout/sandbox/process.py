"""Child processes that end when told to, with everything that they started."""

import contextlib
import os
import selectors
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from heldout.deadline import Deadline

Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Finished:
    code: int | None  # None: it ran out of time
    output: bytes  # the end of what it printed; untrusted


def stop(process: Process) -> None:
    """End a process that was started in its own session, and its group."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    if process.stdout:
        process.stdout.close()


def finish(process: Process, timeout: float, keep: int = 1 << 20) -> Finished:
    """Wait for a process whose stdout is a pipe, keeping the last `keep` bytes."""
    assert process.stdout
    deadline, output = Deadline.after(timeout), bytearray()
    try:
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while not deadline.is_over:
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
        return Finished(process.wait(deadline.left), bytes(output))
    except subprocess.TimeoutExpired:
        return Finished(None, bytes(output))
    finally:
        stop(process)


def last_words(output: IO[bytes], size: int) -> str:
    """The end of a file that a process printed to. It is read by descriptor: the process could replace its name."""
    start = max(0, os.fstat(output.fileno()).st_size - size)
    return os.pread(output.fileno(), size, start).decode(errors="replace")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0))
    try:  # a container's quota
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return max(1, min(cores, round(int(quota) / int(period))))
    except (OSError, ValueError):
        return cores
