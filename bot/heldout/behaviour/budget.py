"""Keeping to a budget. Work that its deadline cuts off raises, so that it cannot be taken for having found nothing."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from heldout.deadline import Deadline
from heldout.errors import MeasureError
from heldout.project.copy import ProjectCopy, open_copy
from heldout.project.project import Project
from heldout.project.spare_trees import SpareTrees
from heldout.sandbox.channel import Cancelled

T = TypeVar("T")


class BudgetSpent(MeasureError):
    def __init__(self) -> None:
        super().__init__("The time budget ran out.")


def need_time(deadline: Deadline) -> None:
    if deadline.is_over:
        raise BudgetSpent


def in_time(items: Iterable[T], deadline: Deadline) -> Iterator[T]:
    """All of `items`, or BudgetSpent."""
    for item in items:
        need_time(deadline)
        yield item


@contextmanager
def open_copy_until(
    project: Project, deadline: Deadline, files: Mapping[str, bytes] | None = None
) -> Iterator[ProjectCopy]:
    """A copy in which nothing waits for a worker, or for `setup`, beyond the deadline."""
    need_time(deadline)
    cancel = threading.Event()
    timer = threading.Timer(min(deadline.left, threading.TIMEOUT_MAX), cancel.set)
    timer.daemon = True
    timer.start()
    try:
        with open_copy(project, files, cancel=cancel) as copy:
            need_time(deadline)
            yield copy
    except Cancelled:
        raise BudgetSpent from None
    finally:
        timer.cancel()


@contextmanager
def reusing_copies(project: Project) -> Iterator[Project]:
    """The same project, whose copies are put back as they were and used again."""
    with SpareTrees() as spare_trees:
        yield replace(project, spare_trees=project.spare_trees or spare_trees)
