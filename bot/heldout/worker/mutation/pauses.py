"""Pauses: copies of the process that stay at one step of the run, and fork from there for each trial."""

import contextlib
import fcntl
import os
import signal
import stat
import threading
from collections.abc import Callable

from .setting import Board, Message, Setting
from .snapshots import FileSnapshots
from .supervise import WAKE, children

_NEEDED = {
    name: getattr(os, name) for name in ("fork", "_exit", "waitpid", "kill", "setpgid", "getpid", "chdir", "dup2")
}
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
        self._own_descriptors = _open_descriptors()

    def leave(self, step: int, prepare: Callable[[Message], None]) -> Message | None:
        """Leave a pause here, if a fork would behave like this process. Returns again, with each trial, in its fork.

        The pause calls `prepare` before each fork.
        """
        try:
            if step in pause_pids(self._setting) or _is_os_mocked() or not self._is_alone():
                return None
            surroundings = _Surroundings(_open_descriptors() - self._own_descriptors)
            self._files.keep(step, [path for path, _ in surroundings.named.values()])
            pid = os.fork()
        except Exception:  # a fixture may have replaced any other function that this needs
            return None
        if pid:
            _wait_for(pid)
            return None
        try:
            # It becomes the server's child, where a test that waits for its own children does not find it.
            os.setpgid(0, 0)
            surroundings.let_go()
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
    """What a fork loses, or shares with other forks: its timer, its folder and its open files."""

    def __init__(self, descriptors: set[int]) -> None:
        self._folder, self._timer = os.getcwd(), signal.getitimer(signal.ITIMER_REAL)
        self._places: dict[int, int] = {}
        self._nameless: dict[int, bytes] = {}  # such as the files in which pytest captures output
        self.named: dict[int, tuple[str, int]] = {}  # each one's path and flags
        for descriptor in descriptors:
            info = os.fstat(descriptor)
            if stat.S_ISCHR(info.st_mode):
                continue
            if not stat.S_ISREG(info.st_mode) or _holds_lock(descriptor):
                raise OSError("A connection, a pipe or a lock cannot be put back.")
            self._places[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
            if info.st_nlink:
                path = os.readlink(f"/proc/self/fd/{descriptor}")
                self.named[descriptor] = path, fcntl.fcntl(descriptor, fcntl.F_GETFL)
            elif info.st_size > _MOST_NAMELESS:
                raise OSError("An open file is too large to keep.")
            else:
                self._nameless[descriptor] = os.pread(descriptor, info.st_size, 0)

    def let_go(self) -> None:
        """Close the named files, or a lock that a later test takes on one would outlast its closing."""
        for descriptor in self.named:
            _open_as(descriptor, os.devnull, os.O_RDONLY)

    def restore(self) -> None:
        os.chdir(self._folder)
        for descriptor, (path, flags) in self.named.items():
            _open_as(descriptor, path, flags)
        for descriptor, content in self._nameless.items():
            if content or os.fstat(descriptor).st_size:
                os.ftruncate(descriptor, len(content))
                os.pwrite(descriptor, content, 0)
        for descriptor, place in self._places.items():
            os.lseek(descriptor, place, os.SEEK_SET)
        signal.setitimer(signal.ITIMER_REAL, *self._timer)


def _holds_lock(descriptor: int) -> bool:
    with open(f"/proc/self/fdinfo/{descriptor}", "rb") as file:
        return any(kind in line for line in file for kind in (b" FLOCK ", b" OFDLCK "))


def _open_as(descriptor: int, path: str, flags: int) -> None:
    opened = os.open(path, flags)
    os.dup2(opened, descriptor, os.get_inheritable(descriptor))
    os.close(opened)


def _is_os_mocked() -> bool:
    return any(getattr(os, name) is not function for name, function in _NEEDED.items())


def _wait_for(pid: int) -> int:
    with contextlib.suppress(ChildProcessError):  # the project ignores SIGCHLD
        return os.waitpid(pid, 0)[1]
    return 0


def _open_descriptors() -> set[int]:
    return {int(name) for name in os.listdir("/proc/self/fd") if os.path.lexists(f"/proc/self/fd/{name}")}
