"""A scenario: a short list of steps, in which a later one can use an earlier one's result.

Both sides of the sandbox use it. `replay.py` takes the steps, and `heldout/script.py` writes them as Python. A
scenario holds no expectation: whoever wants one keeps it beside the scenario, outside the sandbox.
"""

import enum
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .values import Ref, parts_of

NAME = r"[^\W\d]\w*"
SUBJECT = "subject"  # in a generated scenario, the name of the object whose methods are called
LAMBDA = "builtins:eval"  # the type of a record whose one field is the source of a lambda
DRAIN = "_heldout_worker.awaiting:listed"  # the target that lists an asynchronous iterator
_INDEX = "-?[0-9]{1,18}"  # never a bare key too, or a wrong target would take exponential time to refuse
_ACCESS = re.compile(rf"""\.({NAME})|\[(?:({_INDEX})|'([^']*)'|"([^"]*)"|(?!{_INDEX}\])([^\]\['"]+))\]""")
_TARGET = re.compile(rf"(?:({NAME}(?:\.{NAME})*)?(:))?({NAME})((?:{_ACCESS.pattern})*)")


@dataclass(frozen=True)
class Item:
    """`[key]` in a target."""

    key: Any


Access = str | Item  # text is the name of an attribute


@dataclass(frozen=True)
class StepTarget:
    """`package.module:name` or a bound `name`, then any number of `.attribute` and `[key]`."""

    module: str | None  # None: it starts from a bound name. Empty: from the module that was last called
    name: str
    path: tuple[Access, ...]


@functools.lru_cache(maxsize=1024)
def parse_target(text: str) -> StepTarget:
    """Raises ValueError if `text` is not a target."""
    if not (found := _TARGET.fullmatch(text)):
        raise ValueError("not a target")
    path = (
        attribute or Item(int(index) if index else "".join(key)) for attribute, index, *key in _ACCESS.findall(found[4])
    )
    return StepTarget((found[1] or "") if found[2] else None, found[3], tuple(path))


class Action(str, enum.Enum):
    CALL = "call"
    GET = "get"
    SET = "set"  # to the one argument
    EXIT = "exit"  # the context manager that was entered last


@dataclass(frozen=True)
class Step:
    action: Action
    target: str = ""
    args: list[Any] = field(default_factory=list)  # plain values and their stand-ins, `Ref` among them
    kwargs: dict[str, Any] = field(default_factory=dict)
    enter: bool = False  # the result is a context manager, and what entering it gives takes its place
    name: str | None = None  # by which later steps know the result

    def targets(self) -> Iterator[StepTarget]:
        """What it acts on, and what its arguments refer to."""
        if self.target:
            yield parse_target(self.target)
        yield from (parse_target(part.target) for part in parts_of((self.args, self.kwargs)) if type(part) is Ref)


Scenario = tuple[Step, ...]


def modules_of(scenario: Scenario) -> tuple[str, ...]:
    """The modules that it names, in order."""
    return tuple(dict.fromkeys(target.module for step in scenario for target in step.targets() if target.module))


def still_entered(scenario: Scenario) -> int:
    """How many context managers it enters and does not leave."""
    return sum(step.enter - (step.action is Action.EXIT) for step in scenario)
