"""Several mutation workers, each driven by a thread of its own."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from heldout.mutation.run.worker import MutationWorker, WorkerSpec
from heldout.project.copy import open_snapshot
from heldout.project.project import Project

T = TypeVar("T")


class PooledWorker:
    """It starts when it is first asked to, or is given work."""

    def __init__(self, worker: MutationWorker) -> None:
        self.worker, self._thread = worker, ThreadPoolExecutor(1)
        self._started: Future[None] | None = None

    def start(self) -> Future[None]:
        self._started = self._started or self._thread.submit(self.worker.start)
        return self._started

    def started(self) -> MutationWorker:
        self.start().result()
        return self.worker

    def submit(self, work: Callable[[MutationWorker], T]) -> Future[T]:
        self.start()
        return self._thread.submit(lambda: work(self.started()))


@dataclass(frozen=True)
class WorkerPool:
    root: Path  # a snapshot of the project's files, from which every worker started
    workers: list[PooledWorker]  # the first traces collection


@contextmanager
def open_pool(
    project: Project,
    targets: tuple[str, ...],
    pytest_args: tuple[str, ...],
    count: int,
    patience: float,
    test_files: tuple[str, ...] | None = None,
) -> Iterator[WorkerPool]:
    with ExitStack() as stack:
        pristine = stack.enter_context(open_snapshot(project))
        project = replace(project, tree=pristine.tree)
        spec = WorkerSpec(project, targets, pytest_args, patience, test_files)
        workers = [PooledWorker(MutationWorker(spec, trace=number == 0)) for number in range(count)]
        stack.callback(_close, workers)
        yield WorkerPool(spec.project.root, workers)


def _close(workers: list[PooledWorker]) -> None:
    for pooled in workers:
        pooled.worker.interrupt()
        pooled._thread.submit(pooled.worker.close)
    for pooled in workers:
        pooled._thread.shutdown()
