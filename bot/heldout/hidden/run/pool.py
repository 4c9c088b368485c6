"""The threads that run hidden cases side by side."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from typing import Generic, TypeVar

from heldout.hidden.results import CannotStart
from heldout.project.project import Project
from heldout.project.servers import SetupFailed
from heldout.sandbox.isolation import Isolation

Runner = TypeVar("Runner", bound=ExitStack)
Item = TypeVar("Item")


def thread_count(project: Project, jobs: int | None) -> int:
    """Outside the sandbox it is one, since two runs could meet in any server of the machine's."""
    return project.workers(jobs) if project.isolation is Isolation.SANDBOX else 1


class RunnerPool(ExitStack, Generic[Runner]):
    """Gives each runner a thread, in which it is used and closed: bubblewrap ends with the thread that started it."""

    def __init__(self, runners: Sequence[Runner], cancel: threading.Event) -> None:
        """`cancel` is set on closing, so that after an error or Ctrl-C no thread finishes its work first."""
        super().__init__()
        self._threads = [(ThreadPoolExecutor(1), runner) for runner in runners]
        self.callback(self._end, cancel)

    def share(self, items: Sequence[Item], work: Callable[[Runner, Iterator[Item]], None]) -> None:
        """Have every runner take from `items` until they are used up."""
        queue = iter(items)
        try:
            for future in as_completed([thread.submit(work, runner, queue) for thread, runner in self._threads]):
                future.result()
        except SetupFailed as error:
            raise CannotStart(str(error)) from None

    def _end(self, cancel: threading.Event) -> None:
        cancel.set()
        for thread, runner in self._threads:
            thread.submit(runner.close)
        for thread, _ in self._threads:
            thread.shutdown()
