"""Watching one trial's process: its clock, its limits, and its end with everything that it started."""

import contextlib
import fcntl
import os
import resource
import select
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable

from .setting import Board

_TICK = 0.01
_LARGEST_FILE = 1 << 30
_PR_SET_CHILD_SUBREAPER = 36


class Abandoned(Exception):
    """heldout has gone."""


def adopt_orphans() -> None:
    """Have a trial's daemons become this process's children, where they can be found."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def confine(memory: int | None) -> None:
    """Give this trial's process its own group and its limits. The baseline, which sets the limits, has none."""
    os.setpgid(0, 0)
    limits = {resource.RLIMIT_CORE: 0}
    if memory:
        limits |= {resource.RLIMIT_DATA: memory, resource.RLIMIT_FSIZE: _LARGEST_FILE}
    for kind, value in limits.items():
        with contextlib.suppress(ValueError, OSError):  # the user's own limit is lower
            resource.setrlimit(kind, (value, resource.getrlimit(kind)[1]))


def queued_seconds(pid: int | str = "self") -> float:
    """How long a process has stood ready with no core free. A busy machine must not make a test look slow."""
    try:
        descriptor = os.open(f"/proc/{pid}/schedstat", os.O_RDONLY)
    except OSError:
        return 0.0
    try:
        return int(os.read(descriptor, 128).split()[1]) / 1e9
    except (OSError, IndexError):
        return 0.0
    finally:
        os.close(descriptor)


class Child:
    """A trial's process. `pipe` is where a reused process, which stays alive, says that it has finished."""

    def __init__(self, pid: int, board: Board, channel: int, pipe: int | None = None) -> None:
        self.pid, self._board, self._channel, self._pipe = pid, board, channel, pipe
        self.seconds, self.spoke, self._waited = 0.0, False, False
        self.status: int | None = None  # once it has ended by itself
        try:
            self._handle: int | None = os.pidfd_open(pid)
        except (AttributeError, OSError):
            self._handle = None
        self._poll = select.poll()
        for descriptor in (channel, pipe, self._handle):
            if descriptor is not None:
                self._poll.register(descriptor, select.POLLIN)

    def wait(self, limit: Callable[[int], float], total: float) -> bool:
        """Wait for it, and say whether it finished in time. `limit` gives each test's seconds, by its number."""
        step, step_began = self._board.step(), 0.0
        self.seconds, clock, queued = 0.0, time.monotonic(), queued_seconds(self.pid) if self._waited else 0.0
        self._waited = True
        while True:
            ready = [descriptor for descriptor, _ in self._poll.poll(1000 * _TICK if self._handle else 1)]
            if self._channel in ready:
                raise Abandoned
            self.spoke = self._pipe in ready
            ended = bool(ready) or (self._handle is None and self._has_exited())
            now, now_queued = time.monotonic(), queued if ended else queued_seconds(self.pid)
            if not self._board.waiting:
                # A long tick means that this process was held up too: the machine stalled or slept.
                self.seconds += min(now - clock, 10 * _TICK) - (now_queued - queued)
            clock, queued = now, now_queued
            if ended:
                return True
            if self._board.step() != step:
                step, step_began = self._board.step(), self.seconds
            if self.seconds > total or self.seconds - step_began > limit(step[1]):
                return False

    def _has_exited(self) -> bool:
        try:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
        except ChildProcessError:
            return True
        if pid:
            self.status = status
        return bool(pid)

    def end(self, spare: set[int]) -> None:
        """End it and its descendants. `spare` are this process's other children."""
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)
        if not self._has_exited():
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        if self._handle is not None:
            os.close(self._handle)
        end_children(spare)


def end_children(spare: set[int]) -> None:
    while strays := children() - spare:
        for stray in strays:
            with contextlib.suppress(OSError):
                os.kill(stray, signal.SIGKILL)
                os.waitpid(stray, 0)


def children() -> set[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children", "rb", buffering=0) as file:
            return set(map(int, file.read().split()))
    except OSError:
        return set()


def can_fork(own: set[int]) -> bool:
    """Whether copies of this process would each behave like the original. `own` are the worker's descriptors."""
    native = len(os.listdir("/proc/self/task")) if os.path.isdir("/proc/self/task") else 1
    if max(threading.active_count(), native) > 1:
        return False
    for descriptor in open_descriptors() - own:
        info = os.fstat(descriptor)
        appending = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
        # Copies would share a connection, or a position in a file.
        if stat.S_ISSOCK(info.st_mode) or (stat.S_ISREG(info.st_mode) and info.st_nlink and not appending):
            return False
    return True


def open_descriptors() -> set[int]:
    return {int(name) for name in os.listdir("/dev/fd") if os.path.exists(f"/dev/fd/{name}")}


class NamelessFiles:
    """The files with no name that this process shares with its forks, such as those in which pytest captures output."""

    def __init__(self) -> None:
        found = ((descriptor, os.fstat(descriptor)) for descriptor in open_descriptors())
        self._ends = {
            descriptor: (info.st_size, os.lseek(descriptor, 0, os.SEEK_CUR))
            for descriptor, info in found
            if stat.S_ISREG(info.st_mode) and not info.st_nlink
        }

    def rewind(self) -> None:
        """Drop what a trial added. The next one would have to read all that a runaway had printed."""
        for descriptor, (size, position) in self._ends.items():
            with contextlib.suppress(OSError):  # it is closed, or open only for reading
                os.lseek(descriptor, position, os.SEEK_SET)
                if os.fstat(descriptor).st_size > size:
                    os.ftruncate(descriptor, size)
