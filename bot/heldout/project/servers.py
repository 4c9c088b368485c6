"""What `environment.setup` and `ports` leave running for a project's tests, and the reuse of it."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from heldout.errors import MeasureError
from heldout.project.environment import Environment


class SetupFailed(MeasureError):
    """`environment.setup` failed or hung. For a public run, the message ends with what it printed."""


@dataclass(frozen=True)
class Servers:
    """How a copy of the project reaches the servers, and the files that `setup` made.

    Those files stay where they are, and the copy gets links to them: a server may still be writing there.
    """

    network: int | None = None
    folders: tuple[Path, ...] = ()  # the tree and the scratch folder of `setup`'s copy
    made: Mapping[str, Mapping[str, Path]] = field(default_factory=dict)  # by place and path, where each file lies
    stale: frozenset[str] = frozenset()  # ignored files and folders of the tree, in whose place `setup` has its own
    put_back: Callable[[threading.Event], bool] = lambda cancel: True  # their data, as at first; says if it could


Start = Callable[[Environment, threading.Event], AbstractContextManager[Servers]]


@dataclass(frozen=True, eq=False)
class _Started:
    environment: Environment
    servers: Servers
    stack: ExitStack


class ServerPool(ExitStack):
    """Keeps servers up between the copies that use them, so that `setup` is paid once a worker."""

    def __init__(self, start: Start, *, exclusive: bool, is_tidy: bool) -> None:
        """Unless `exclusive`, all copies get the same servers, since the machine has each port only once.

        If it `is_tidy`, each copy finds them as `setup` left them.
        """
        super().__init__()
        self._start, self._exclusive, self.is_tidy = start, exclusive, is_tidy
        self._free: list[_Started] = []
        self._turn = threading.Lock()

    @contextmanager
    def borrow(self, environment: Environment, cancel: threading.Event) -> Iterator[Servers]:
        environment = replace(environment, hash_seed=0)
        is_taken = self._exclusive or self.is_tidy
        with self._turn:
            entry = next((entry for entry in self._free if entry.environment == environment), None)
            if entry and is_taken:
                self._free.remove(entry)
        if entry and self.is_tidy and not entry.servers.put_back(cancel):
            entry.stack.close()
            entry = None
        if entry is None:
            entry = self._started(environment, cancel)
            if not is_taken:
                self._free.append(entry)
        try:
            yield entry.servers
        finally:
            if is_taken:
                self._free.append(entry)

    def _started(self, environment: Environment, cancel: threading.Event) -> _Started:
        # bubblewrap ends with the thread that started it, and the borrower's may end first.
        stack = self.enter_context(ExitStack())
        started = stack.enter_context(ThreadPoolExecutor(1)).submit(
            stack.enter_context, self._start(environment, cancel)
        )
        try:
            return _Started(environment, started.result(), stack)
        except KeyboardInterrupt:
            cancel.set()
            raise
