"""What tests do to the world outside the interpreter, as Python's audit events tell it."""

import contextlib
import os
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..setting import Setting
from .connections import Connections

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_SYSTEM = ("/dev/", "/proc/", "/sys/")
_PYTHON = (f"{sys.prefix}/", f"{sys.base_prefix}/")
# Events that change a file, and which of their arguments name it.
_FILE_EVENTS = {
    "os.chmod": (0,), "os.link": (1,), "os.mkdir": (0,), "os.remove": (0,), "os.rename": (0, 1), "os.rmdir": (0,),
    "os.symlink": (1,), "os.truncate": (0,), "shutil.rmtree": (0,), "sqlite3.connect": (0,),
}  # fmt: skip
# Events that start a program: which argument is its command line, and which its environment.
_SPAWN_EVENTS = {"subprocess.Popen": (1, 3), "os.posix_spawn": (1, 2), "os.exec": (1, 2), "os.system": (0, None)}


class Seen:
    """The effects of one test."""

    def __init__(self) -> None:
        self.chancy = False  # it used threads, sockets, processes or randomness, so it may be flaky
        self.shared = False  # it used a file or a port that other workers can reach
        self.lasting = False  # it may have changed something that cannot be put back
        self.remote = False  # it talked to a server that it did not start
        self.python_spawned = False
        self.untraceable = False  # it started a process whose lines cannot be recorded
        self.read_targets: set[int] = set()  # opened by anything but an import
        self.read_outside: set[str] = set()


class Effects:
    def __init__(self, setting: Setting) -> None:
        self.seen = Seen()
        self.is_muted = False
        self.seeded = False  # `random` has been given a fixed seed, so where it has got to is state
        self.opened_targets: set[int] = set()
        self.on_target: Callable[[], None] | None = None  # called once, just before a target is first read
        self._setting = setting
        self._targets = {os.path.realpath(path): number for number, path in enumerate(setting.targets)}
        self._names = {os.path.basename(path) for path in setting.targets}
        self._ours = (f"{setting.top}/", f"{setting.scratch}/")
        self._written: set[str] = set()  # outside
        self._listening = False
        self._connections = Connections(has_servers=setting.has_servers, own_network=setting.is_sandboxed)

    def take(self) -> Seen:
        with self.muted():
            self.seen.remote |= self._connections.talked()
        seen, self.seen = self.seen, Seen()
        seen.lasting |= seen.remote
        seen.shared |= seen.lasting
        return seen

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """Ignore events for a while, so that what the worker does itself does not count."""
        before, self.is_muted = self.is_muted, True
        try:
            yield
        finally:
            self.is_muted = before

    def listen(self) -> None:
        handlers: dict[str, Callable[[str, tuple[Any, ...]], None]] = {
            "open": self._open,
            "ctypes.dlsym": self._symbol,
            **dict.fromkeys(_FILE_EVENTS, self._change),
            **dict.fromkeys((*_SPAWN_EVENTS, "os.fork", "os.forkpty"), self._spawn),
            **dict.fromkeys(("socket.bind", "socket.connect"), self._socket),
            **dict.fromkeys(("_thread.start_new_thread", "_thread.start_joinable_thread"), self._thread),
        }

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and not self.is_muted:
                handlers[event](event, arguments)

        sys.addaudithook(hook)
        urandom, seed = os.urandom, random.seed

        def noticed(a: Any = None, version: int = 2) -> None:
            self.seeded = a is not None
            seed(a, version)

        def sensed(size: int) -> bytes:  # it has no audit event
            self.seen.chancy = True
            return urandom(size)

        random.seed = noticed
        os.urandom = random._urandom = sensed  # type: ignore[attr-defined]

    def _open(self, event: str, arguments: tuple[Any, ...]) -> None:
        path = _absolute(arguments[0])
        if path is None:
            return
        if arguments[2] & _WRITING:
            self._wrote(path)
            return
        name = path.rpartition("/")[2]
        if name in self._names or (name.endswith(".pyc") and f"{name.partition('.')[0]}.py" in self._names):
            self._read_source(path, name)
        elif not (path.startswith((*self._ours, *_SYSTEM, *_PYTHON)) or name.endswith(".pyc") or path in self._written):
            self.seen.read_outside.add(path)

    def _read_source(self, path: str, name: str) -> None:
        if name.endswith(".pyc"):
            path = f"{path.rpartition('/__pycache__/')[0]}/{name.partition('.')[0]}.py"
        target = self._targets.get(os.path.realpath(path))
        if target is None:
            return
        self.opened_targets.add(target)
        if self.on_target:
            callback, self.on_target = self.on_target, None
            callback()
        if not name.endswith(".pyc") and not _read_to_run_or_show():
            self.seen.read_targets.add(target)

    def _change(self, event: str, arguments: tuple[Any, ...]) -> None:
        by_folder = event != "os.truncate" and isinstance(arguments[-1], int) and arguments[-1] >= 0
        for index in _FILE_EVENTS[event]:
            path = _absolute(arguments[index])
            if by_folder:  # the name is relative to an open folder, which has an event of its own
                continue
            if path and not path.endswith((":memory:", "/")) and "mode=memory" not in path:
                self._wrote(path)

    def _wrote(self, path: str) -> None:
        setting = self._setting
        if setting.has_servers:
            path = os.path.realpath(path)  # what `setup` made is reached through links
        # A folder is only made sure of, or opened for a file that has no name.
        if path.startswith((*self._ours, *_SYSTEM)) or "/__pycache__" in path or os.path.isdir(path):
            return
        self._written.add(path)
        # In the sandbox, all else is either put back or read-only.
        if not setting.is_sandboxed or (setting.has_servers and _is_mounted_in(path)):
            self.seen.lasting = self.seen.chancy = True

    def _spawn(self, event: str, arguments: tuple[Any, ...]) -> None:
        self.seen.chancy = True
        if event in _SPAWN_EVENTS:
            words = _words(arguments[_SPAWN_EVENTS[event][0]])
            self.seen.python_spawned |= any("python" in word.rpartition("/")[2] for word in _program(words))
            self.seen.untraceable |= starts_untraceable(event, arguments)

    def _socket(self, event: str, arguments: tuple[Any, ...]) -> None:
        address = arguments[1]
        self.seen.chancy = True
        if event == "socket.bind":
            self._listening = True
            self.seen.shared |= isinstance(address, tuple) and len(address) > 1 and address[1] != 0
        elif not self._listening and (self._setting.has_servers or not self._setting.is_sandboxed):
            self.seen.remote = True

    def _symbol(self, event: str, arguments: tuple[Any, ...]) -> None:
        self._connections.calls_connect |= arguments[1] == "connect"

    def _thread(self, event: str, arguments: tuple[Any, ...]) -> None:
        self.seen.chancy = True


def _is_mounted_in(path: str) -> bool:
    """Whether a file of the sandbox lies on another file system than its own /tmp."""
    with contextlib.suppress(OSError):
        return os.stat(os.path.dirname(path)).st_dev != os.stat("/tmp").st_dev
    return False


def _absolute(path: Any) -> str | None:
    try:
        text = os.fsdecode(path)
        return text if text.startswith("/") else os.path.abspath(text)
    except (TypeError, OSError):  # a descriptor, or a working folder that has gone
        return None


def _read_to_run_or_show() -> bool:
    """Whether a file is being read for an import, which is traced, or for a traceback, whose text decides nothing."""
    frame = sys._getframe()
    for _ in range(12):
        if frame.f_back is None:
            break
        frame = frame.f_back
        module = frame.f_globals.get("__name__", "")
        if module in ("traceback", "warnings", "doctest", "_pytest.assertion.rewrite", "importlib._bootstrap_external"):
            return True
        if not module.startswith(("_heldout_worker", "tokenize", "linecache", "inspect", "pathlib")):
            return str(module).startswith(("_pytest.", "_frozen_importlib"))
    return False


def _words(command: Any) -> list[str]:
    return " ".join(map(str, command if isinstance(command, (list, tuple)) else [command])).split()


def _program(words: list[str]) -> list[str]:
    """The words that may name the program: the first, or after a shell or `env` any."""
    return words if words and words[0].rpartition("/")[2] in ("sh", "bash", "env") else words[:1]


def starts_untraceable(event: str, arguments: tuple[Any, ...]) -> bool:
    """Whether an audit event starts a program whose lines cannot be recorded."""
    if event not in _SPAWN_EVENTS:
        return False
    command_at, environment_at = _SPAWN_EVENTS[event]
    given = None if environment_at is None else arguments[environment_at]
    return not _traceable(_words(arguments[command_at]), os.environ if given is None else given)


def _traceable(words: list[str], environment: Any) -> bool:
    isolated = any(
        word[:1] == "-" and word[1:].isalpha() and len(word) < 6 and set(word) & set("IES") for word in words
    )
    return not isolated and "HELDOUT_TRACE" in environment and "/child" in environment.get("PYTHONPATH", "")
