"""Pauses: copies of the process that stay at one step of the run, and fork from there for each trial."""

import contextlib
import os
import signal
import stat
import threading
from collections.abc import Callable

from .setting import Board, Message, Setting
from .snapshots import FileSnapshots
from .supervise import WAKE, children

_MOST_NAMELESS = 1 << 24  # bytes in an open file that has no name


def pause_pids(setting: Setting) -> dict[int, int]:
    """The process of each pause, by step."""
    names = (name.split(".") for name in os.listdir(f"{setting.kept}/pauses"))
    return {int(step): int(pid) for step, pid in names}


def end_pause(setting: Setting, step: int) -> None:
    if pid := pause_pids(setting).get(step):
        os.unlink(f"{setting.kept}/pauses/{step}.{pid}")
        os.kill(pid, signal.SIGKILL)


class Pauses:
    def __init__(self, setting: Setting, board: Board, server: int) -> None:
        self._setting, self._board, self._server = setting, board, server
        self._files = FileSnapshots(setting)
        self.own_descriptors = _open_descriptors()

    def leave(self, step: int, prepare: Callable[[Message], None]) -> Message | None:
        """Leave a pause here, if a fork would behave like this process. Returns again, with each trial, in its fork.

        The pause calls `prepare` before each fork.
        """
        try:
            if step in pause_pids(self._setting) or not self._is_alone():
                return None
            surroundings = _Surroundings(_open_descriptors() - self.own_descriptors)
            self._files.keep(step, surroundings.held)
            pid = os.fork()
        except Exception:  # a fixture may have replaced any of the functions that this needs
            return None
        if pid:
            _wait_for(pid)
            return None
        try:
            # It becomes the server's child, where a test that waits for its own children does not find it.
            os.setpgid(0, 0)
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [WAKE])
            if pid := os.fork():
                os.close(os.open(f"{self._setting.kept}/pauses/{step}.{pid}", os.O_CREAT))
                os._exit(0)
            trial = self._serve(prepare)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            surroundings.restore()
        except BaseException:
            if self._board.pid == os.getpid():
                self._setting.finish("unfit")
            os._exit(1)
        return trial

    def _serve(self, prepare: Callable[[Message], None]) -> Message:
        while True:
            while not signal.sigtimedwait([WAKE], 1):
                os.kill(self._server, 0)  # raises once the server has gone
            trial = self._setting.read("trial")
            prepare(trial)
            if not (pid := os.fork()):
                os.setpgid(0, 0)
                self._board.claim()
                return trial
            self._board.close(_wait_for(pid))
            os.kill(self._server, WAKE)

    def _is_alone(self) -> bool:
        """Whether it has no thread, child or shared memory, none of which a fork would get a copy of."""
        if max(threading.active_count(), len(os.listdir("/proc/self/task"))) > 1 or children():
            return False
        with open("/proc/self/maps", "rb") as maps:
            return not any(b" rw-s " in line and line.endswith(b"(deleted)\n") for line in maps)


class _Surroundings:
    """What forks share with each other: places in open files, and the content of those with no name."""

    def __init__(self, descriptors: set[int]) -> None:
        self._folder = os.getcwd()
        self._files: dict[int, tuple[int, bytes | None]] = {}
        self.held: set[str] = set()
        for descriptor in descriptors:
            info = os.fstat(descriptor)
            if stat.S_ISCHR(info.st_mode):
                continue
            if not stat.S_ISREG(info.st_mode) or (not info.st_nlink and info.st_size > _MOST_NAMELESS):
                raise OSError("A connection or a pipe cannot be put back.")
            content = None if info.st_nlink else os.pread(descriptor, info.st_size, 0)  # such as captured output
            self._files[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR), content
            self.held.add(os.readlink(f"/proc/self/fd/{descriptor}"))

    def restore(self) -> None:
        os.chdir(self._folder)
        for descriptor, (place, content) in self._files.items():
            if content is not None and (content or os.fstat(descriptor).st_size):
                os.ftruncate(descriptor, len(content))
                os.pwrite(descriptor, content, 0)
            os.lseek(descriptor, place, os.SEEK_SET)


def _wait_for(pid: int) -> int:
    with contextlib.suppress(ChildProcessError):  # the project ignores SIGCHLD
        return os.waitpid(pid, 0)[1]
    return 0


def _open_descriptors() -> set[int]:
    return {int(name) for name in os.listdir("/proc/self/fd") if os.path.lexists(f"/proc/self/fd/{name}")}
