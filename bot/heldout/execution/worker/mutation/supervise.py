"""Watching one trial's process: its clock, its limits, and its end with everything that it started."""

import contextlib
import os
import resource
import select
import signal
import sys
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
    """In the trial's process. The baseline, which sets the limits, has none."""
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


def wait_for(pid: int, board: Board, channel: int, limit: Callable[[int], float], total: float) -> tuple[bool, float]:
    """Whether the trial ended by itself, and its seconds. `limit` gives each test's, by its number."""
    try:
        handle = [os.pidfd_open(pid)]
    except (AttributeError, OSError):
        handle = []
    poll = select.poll()
    for descriptor in (channel, *handle):
        poll.register(descriptor, select.POLLIN)
    step, spent, step_began = board.step(), 0.0, 0.0
    clock, queued = time.monotonic(), 0.0
    try:
        while True:
            ready = [descriptor for descriptor, _ in poll.poll(1000 * _TICK if handle else 1)]
            if channel in ready:
                raise Abandoned
            ended = bool(ready) or (not handle and os.waitpid(pid, os.WNOHANG)[0] == pid)
            now, now_queued = time.monotonic(), queued if ended else queued_seconds(pid)
            if not board.waiting:
                # A long tick means that this process was held up too: the machine stalled or slept.
                spent += min(now - clock, 10 * _TICK) - min(now_queued - queued, now - clock, 10 * _TICK)
            clock, queued = now, now_queued
            if ended:
                return True, spent
            if board.step() != step:
                step, step_began = board.step(), spent
            if spent > total or spent - step_began > limit(step[1]):
                return False, spent
    finally:
        for descriptor in handle:
            os.close(descriptor)


def end_trial(pid: int, spare: set[int]) -> None:
    """End a trial and its descendants. `spare` are this process's other children."""
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)
    with contextlib.suppress(OSError):
        os.waitpid(pid, 0)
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
