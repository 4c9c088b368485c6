"""Watching one trial's process: its clock, its limits, and its end with everything that it started."""

import contextlib
import ctypes
import os
import resource
import select
import signal
import time
from collections.abc import Collection

from .setting import Board, Message

WAKE = signal.SIGUSR2  # to a pause once its trial is written down, and back once that has ended
PROBE = signal.SIGURG  # asks a slow trial whether it will ever end; a process with no handler ignores it
_TICK = 0.01
_LARGEST_FILE = 1 << 30
_PR_SET_CHILD_SUBREAPER = 36


class Abandoned(Exception):
    """heldout has gone, or the pause that the trial came from."""


def adopt_orphans() -> None:
    """Have pauses and a trial's daemons become this process's children, where they can be found."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def confine(memory: int) -> None:
    """Give this trial's process its limits. The baseline, which sets them, has none."""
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


class Supervisor:
    def __init__(self, board: Board, channel: int) -> None:
        self._board, self._channel = board, select.poll()
        self._channel.register(channel, select.POLLIN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [WAKE])

    def watch(self, pause: int, trial: Message, usual: list[float]) -> int | str:
        """Wait for a trial, and give its exit status, or why it was stopped. `usual` are each test's seconds."""
        began = clock = time.monotonic()
        progress, seconds, queued, test_began, probes = self._board.progress(), 0.0, 0.0, 0.0, 0
        while (status := self._status(pause)) is None:
            if not (pid := self._board.pid):
                continue
            now, now_queued = time.monotonic(), max(queued, queued_seconds(pid))
            # A long tick means that this process was held up too: the machine stalled or slept.
            seconds += min(now - clock, 10 * _TICK) - (now_queued - queued)
            clock, queued = now, now_queued
            if self._board.progress() != progress:
                progress, test_began, probes = self._board.progress(), seconds, 0
            is_slow = seconds > trial["total"] or seconds - test_began > trial["each"]
            if is_slow or now - began > trial["allowed"]:
                self._stop(pause, pid)
                return "slow" if is_slow else "cut"
            expected = usual[progress[1]] if 0 <= progress[1] < len(usual) else 0.1
            if trial["edit"] and seconds - test_began > (0.03 + 3 * expected) * 4**probes:
                probes += 1
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, PROBE)
        return status

    def _status(self, pause: int) -> int | None:
        signal.sigtimedwait([WAKE], _TICK)
        if self._board.status is None and (self._channel.poll(0) or os.waitpid(pause, os.WNOHANG)[0]):
            raise Abandoned
        return self._board.status

    def _stop(self, pause: int, pid: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        while self._status(pause) is None:
            pass


def end_children(spared: Collection[int]) -> None:
    """End this process's other children. Theirs become its own in turn."""
    while others := children().difference(spared):
        for pid in others:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def children() -> set[int]:
    with open(f"/proc/self/task/{os.getpid()}/children", "rb", buffering=0) as file:
        return set(map(int, file.read().split()))
