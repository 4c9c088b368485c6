"""Made-up runs of hidden cases, for the grader."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from heldout.deadline import Deadline
from heldout.hidden.grading import Terms, grade
from heldout.hidden.results import CaseResult, Kind, Label, Obstacle, Outcome

MARKS = {
    ".": {"outcome": Outcome.PASSED},
    "F": {"outcome": Outcome.FAILED, "excusable": True},
    "?": {"outcome": Outcome.FAILED},
    "T": {"outcome": Outcome.TIMED_OUT},
    "h": {"outcome": Outcome.TIMED_OUT, "hurried": True},
    "!": {"outcome": Outcome.NOT_STARTED},
    "s": {"outcome": Outcome.FAILED, "obstacle": Obstacle.SERVICE},
    "w": {"outcome": Outcome.MISSING, "unwritten": True, "excusable": True},
}


def result(name, mark, **fields):
    id = f"test_a.py::{name}"
    return CaseResult(**{"id": id, "case": id.partition("[")[0], "kind": Kind.PYTEST} | MARKS[mark] | fields)


class Side:
    """Each case gives the results that its string spells, one each time it is asked, and then keeps to the last."""

    def __init__(self, scripts, labels=None):
        self.scripts, self.labels, self.asked = scripts, labels or {}, []

    def __call__(self, repeat):
        results, ids = [], repeat and repeat.ids
        for name, script in self.scripts.items():
            turn = sum(earlier is None or f"test_a.py::{name}" in earlier for earlier in self.asked)
            results.append(result(name, script[min(turn, len(script) - 1)], label=self.labels.get(name, Label())))
        self.asked.append(ids)
        return results


@dataclass(frozen=True)
class DeadlineOnClock(Deadline):
    clock: Callable[[], float] = time.monotonic

    @property
    def left(self):
        return max(0, self.moment - self.clock())


def graded(head, base, closes=(), clock=time.monotonic, **terms):
    return grade(head, base, Terms(closes, **terms), lambda seconds: DeadlineOnClock(clock() + seconds, clock))


def standings(grading):
    return {case.result.id.partition("::")[2]: case.standing for case in grading.cases}
