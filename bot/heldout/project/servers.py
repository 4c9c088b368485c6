"""What `environment.setup` and `ports` leave running for a project's tests, and the reuse of it."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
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


Start = Callable[[Environment, threading.Event], AbstractContextManager[Servers]]


class ServerPool(ExitStack):
    """Keeps servers up between the copies that use them, so that `setup` is paid once a worker."""

    def __init__(self, start: Start, *, exclusive: bool) -> None:
        """Unless `exclusive`, all copies get the same servers, since the machine has each port only once."""
        super().__init__()
        self._start, self._exclusive = start, exclusive
        self._free: list[tuple[Environment, Servers]] = []
        self._turn = threading.Lock()

    @contextmanager
    def borrow(self, environment: Environment, cancel: threading.Event) -> Iterator[Servers]:
        with self._turn:
            entry = next((entry for entry in self._free if entry[0] == environment), None)
            if entry and self._exclusive:
                self._free.remove(entry)
        if entry is None:
            entry = environment, self._started(environment, cancel)
            if not self._exclusive:
                self._free.append(entry)
        try:
            yield entry[1]
        finally:
            if self._exclusive:
                self._free.append(entry)

    def _started(self, environment: Environment, cancel: threading.Event) -> Servers:
        # bubblewrap ends with the thread that started it, and the borrower's may end first.
        thread, stack = self.enter_context(ThreadPoolExecutor(1)), self.enter_context(ExitStack())
        started = thread.submit(stack.enter_context, self._start(environment, cancel))
        try:
            return started.result()
        except KeyboardInterrupt:
            cancel.set()
            raise
