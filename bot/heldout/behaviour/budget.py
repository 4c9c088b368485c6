"""Copies of a project for work that has a budget."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from heldout.deadline import BudgetSpent, Deadline
from heldout.project.copy import ProjectCopy, open_copy
from heldout.project.project import Project
from heldout.project.spare_trees import SpareTrees
from heldout.sandbox.channel import Cancelled


@contextmanager
def open_copy_until(
    project: Project, deadline: Deadline, files: Mapping[str, bytes] | None = None
) -> Iterator[ProjectCopy]:
    """A copy in which nothing waits for a worker, or for `setup`, beyond the deadline."""
    deadline.need_time()
    cancel = threading.Event()
    try:
        with deadline.setting(cancel), open_copy(project, files, cancel=cancel) as copy:
            deadline.need_time()
            yield copy
    except Cancelled:
        raise BudgetSpent from None


@contextmanager
def reusing_copies(project: Project) -> Iterator[Project]:
    """The same project, whose copies are put back as they were and used again."""
    with SpareTrees() as spare_trees:
        yield replace(project, spare_trees=project.spare_trees or spare_trees)
