"""One version's tests in a worker of their own, with no mutant."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from heldout.mutation.run.baseline import Baseline
from heldout.mutation.run.baseline_run import collect
from heldout.mutation.run.pool import open_pool
from heldout.mutation.run.worker import MutationWorker
from heldout.project.project import Project


@dataclass(frozen=True)
class Suite:
    worker: MutationWorker
    baseline: Baseline  # a test that has not been run counts as skipped


@contextmanager
def open_worker(
    project: Project, pytest_args: Sequence[str], patience: float, traced: Sequence[str] = ()
) -> Iterator[MutationWorker]:
    with open_pool(project, tuple(traced), tuple(pytest_args), 1, patience) as pool:
        yield pool.workers[0].started()


def collected(worker: MutationWorker) -> Suite:
    """Raises WorkerLost if pytest does not get as far as collecting."""
    return Suite(worker, collect(worker, may_be_empty=True))
