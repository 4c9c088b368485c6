"""Several benches, each driven by a thread of its own."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from heldout.execution.bench import Bench, BenchSpec
from heldout.execution.project import Project
from heldout.execution.room import open_room

T = TypeVar("T")


@dataclass(frozen=True)
class Station:
    bench: Bench
    _thread: ThreadPoolExecutor
    _started: Future[None]

    def started(self) -> Bench:
        self._started.result()
        return self.bench

    def submit(self, work: Callable[[Bench], T]) -> Future[T]:
        return self._thread.submit(lambda: work(self.started()))


@dataclass(frozen=True)
class Workshop:
    root: Path  # a snapshot of the project's files, which is what every bench started from
    stations: list[Station]  # the first traces collection


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:  # a container's quota
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return max(1, min(cores, round(int(quota) / int(period))))
    except (OSError, ValueError):
        return cores


@contextmanager
def open_workshop(
    project: Project, targets: tuple[str, ...], pytest_args: tuple[str, ...], benches: int, patience: float
) -> Iterator[Workshop]:
    with ExitStack() as stack:
        pristine = stack.enter_context(open_room(project))
        lock = pristine.scratch / "lock"
        lock.touch()
        spec = BenchSpec(replace(project, tree=pristine.tree), targets, pytest_args, lock, patience)
        stations: list[Station] = []
        stack.callback(_close, stations)
        for number in range(benches):
            bench, thread = Bench(spec, trace=number == 0), ThreadPoolExecutor(1)
            stations.append(Station(bench, thread, thread.submit(bench.start)))
        yield Workshop(spec.project.root, stations)


def _close(stations: list[Station]) -> None:
    for station in stations:
        station.bench.interrupt()
        station._thread.submit(station.bench.close)
    for station in stations:
        station._thread.shutdown()
