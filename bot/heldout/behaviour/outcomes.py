"""What one call did, read from the input runner's answer."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from heldout.worker.values import Member, NotPlain, Record, decode

_VIEW = re.compile(r"(dict|list|bytes|str)\([^\W\d]\w*\)|[^\W\d]\w*(\.[^\W\d]\w*)?")


@dataclass(frozen=True)
class Returned:
    views: Mapping[str, Any] = field(default_factory=dict)  # expressions such as `result.total`, and their values
    changed: frozenset[str] = frozenset()  # the views of arguments that the call altered
    lazy: bool = False  # the result was an iterator, and is seen as a list


@dataclass(frozen=True)
class Raised:
    kinds: tuple[str, ...]  # the exception's class and its bases, as "module:Name"
    deliberate: bool  # by a `raise` in the project's code


Outcome = Returned | Raised | None  # None: it took too long, or its arguments could not be built


def read_outcome(answer: Mapping[str, Any]) -> Outcome:
    try:
        if "raised" in answer:
            return Raised(tuple(map(str, answer["raised"])), answer["deliberate"] is True)
        views = {view: decode(data) for view, data in answer["views"].items() if _VIEW.fullmatch(view)}
        return Returned(views, frozenset(answer["changed"]), answer["lazy"] is True)
    except (NotPlain, KeyError, TypeError, AttributeError):
        return None


def alike(first: Any, second: Any) -> bool:
    """Whether a careful test would let one stand for the other: 1 for 1.0, or a float for one that rounds apart."""
    kinds = {type(first), type(second)}
    if kinds <= {int, float} and float in kinds:
        try:
            return math.isclose(first, second, rel_tol=1e-5, abs_tol=1e-9) or (first != first and second != second)
        except OverflowError:
            return False
    if kinds == {Record}:
        return first.type == second.type and alike(first.fields, second.fields)
    if kinds == {Member}:
        return (first.type, first.name) == (second.type, second.name)
    if kinds in ({list}, {tuple}):
        return len(first) == len(second) and all(map(alike, first, second))
    if kinds in ({dict}, {set}, {frozenset}):
        return alike(_in_order(first), _in_order(second))
    if first != first:  # a NaN
        return type(first) is type(second) and str(first) == str(second)
    return bool(first == second)


def _in_order(value: Any) -> list[Any]:
    if type(value) is dict:
        return sorted(value.items(), key=lambda pair: repr(pair[0]))
    return sorted(value, key=repr)
