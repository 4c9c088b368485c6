"""How a data or oracle case failed, in words for a maintainer."""

from dataclasses import dataclass, replace
from typing import Any

from heldout.hidden.results import Outcome
from heldout.hidden.run.workers import MAX_DETAIL, reported
from heldout.script import Script
from heldout.worker.scenario import Action, Scenario
from heldout.worker.values import NotPlain

SHOWN = 600
UNREADABLE = (NotPlain, LookupError, TypeError, ValueError, AttributeError, RecursionError)  # from a forged answer


@dataclass(frozen=True, repr=False)
class Failure:
    outcome: Outcome
    detail: str
    answer: dict[str, Any]  # the worker's, which may blame an obstacle
    raised: bool = False
    missing: str | None = None
    steps: int = 0  # how many were taken, with the one that failed

    @classmethod
    def reported(cls, answer: dict[str, Any], before: str = "") -> "Failure":
        """The failure that the worker itself reports. It cannot report a pass."""
        outcome, detail = reported(answer)
        outcome = Outcome.FAILED if outcome is Outcome.PASSED else outcome
        return cls(outcome, before + detail, answer, raised=outcome is Outcome.FAILED and "raised" in answer)

    @classmethod
    def wrong_answer(cls, detail: str, answer: dict[str, Any]) -> "Failure":
        return cls(Outcome.FAILED, detail, {**answer, "own": True})

    def after(self, asked: str) -> "Failure":
        """Put what was asked before the detail. Of a long scenario, the last steps are kept."""
        room = max(MAX_DETAIL // 2, MAX_DETAIL - len(self.detail) - 1)
        if len(asked) > room:
            asked = "...\n" + asked[4 - room :].split("\n", 1)[-1]
        return replace(self, detail=f"{asked}\n{self.detail}"[:MAX_DETAIL])


class _Abridged(Script):
    def spell(self, value: Any) -> str:
        try:
            return _cut(super().spell(value))
        except NotPlain:
            return shown(value)


def as_python(scenario: Scenario) -> str:
    """Steps as Python that a maintainer can paste, adding `await` where it is due."""
    script = _Abridged()
    try:
        lines = script.lines(scenario)
    except NotPlain:  # a name that is one of Python's keywords
        return "\n".join(f"{step.action.value} {step.target} {shown(step.args)}" for step in scenario)
    ending = ["# on leaving the block:"] if scenario[-1].action is Action.EXIT else []
    return "\n".join([*script.rough_imports(lines), *lines, *ending])


def shown(value: Any) -> str:
    try:
        return _cut(repr(value))
    except ValueError:  # Python will not write out a very long int
        return "a value too long to show"


def _cut(text: str) -> str:
    return text if len(text) <= SHOWN else f"{text[:SHOWN]}..."
