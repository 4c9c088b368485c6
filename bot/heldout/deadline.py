"""The moment by which some work has to end. It is made where a budget is known, and handed down."""

import contextlib
import math
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from heldout.errors import MeasureError

T = TypeVar("T")


class BudgetSpent(MeasureError):
    """Work that its deadline cuts off raises this, so that it cannot be taken for having found nothing."""

    def __init__(self) -> None:
        super().__init__("The time budget ran out.")


@dataclass(frozen=True, order=True)
class Deadline:
    """The earlier of two is their `min`."""

    moment: float = math.inf  # on the monotonic clock

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        """Seconds, and never fewer than none."""
        return max(0.0, self.moment - time.monotonic())

    @property
    def is_over(self) -> bool:
        return not self.left

    def need_time(self) -> None:
        if self.is_over:
            raise BudgetSpent

    def in_time(self, items: Iterable[T]) -> Iterator[T]:
        """All of `items`, or BudgetSpent."""
        for item in items:
            self.need_time()
            yield item

    @contextlib.contextmanager
    def setting(self, event: threading.Event) -> Iterator[None]:
        """Set the event if the moment comes within the block."""
        timer = threading.Timer(min(self.left, threading.TIMEOUT_MAX), event.set)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def share(self, part: float) -> "Deadline":
        """For a step that may take this part of the time that is left."""
        return Deadline.after(self.left * part)

    def within(self, seconds: float) -> "Deadline":
        """For a step that may take no more than these seconds."""
        return min(self, Deadline.after(seconds))


NEVER = Deadline()
