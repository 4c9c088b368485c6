"""Several mutation workers, each driven by a thread of its own."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from heldout.mutation.run.worker import MutationWorker, WorkerSpec
from heldout.project.copy import open_copy
from heldout.project.project import Project

T = TypeVar("T")


@dataclass(frozen=True)
class PooledWorker:
    worker: MutationWorker
    _thread: ThreadPoolExecutor
    _started: Future[None]

    def started(self) -> MutationWorker:
        self._started.result()
        return self.worker

    def submit(self, work: Callable[[MutationWorker], T]) -> Future[T]:
        return self._thread.submit(lambda: work(self.started()))


@dataclass(frozen=True)
class WorkerPool:
    root: Path  # a snapshot of the project's files, from which every worker started
    workers: list[PooledWorker]  # the first traces collection


@contextmanager
def open_pool(
    project: Project, targets: tuple[str, ...], pytest_args: tuple[str, ...], count: int, patience: float
) -> Iterator[WorkerPool]:
    with ExitStack() as stack:
        pristine = stack.enter_context(open_copy(project))
        lock = pristine.scratch / "lock"
        lock.touch()
        spec = WorkerSpec(replace(project, tree=pristine.tree), targets, pytest_args, lock, patience)
        workers: list[PooledWorker] = []
        stack.callback(_close, workers)
        for number in range(count):
            worker, thread = MutationWorker(spec, trace=number == 0), ThreadPoolExecutor(1)
            workers.append(PooledWorker(worker, thread, thread.submit(worker.start)))
        yield WorkerPool(spec.project.root, workers)


def _close(workers: list[PooledWorker]) -> None:
    for pooled in workers:
        pooled.worker.interrupt()
        pooled._thread.submit(pooled.worker.close)
    for pooled in workers:
        pooled._thread.shutdown()
