"""Tests that pin one side of a divergence: the scenario, and the least that tells it from the other side."""

import math
from typing import Any

from heldout.behaviour.divergence import Divergence, has_address, in_order, public_class, up_to
from heldout.behaviour.listing import Ending, Listing, is_statement, unbracketed
from heldout.behaviour.outcomes import Opaque, Outcome, Raised, Value
from heldout.script import indented
from heldout.spelling import Names
from heldout.worker.values import Member, NotPlain


def pinned(listing: Listing, divergence: Divergence, side: int, *, exact: bool = False) -> str | None:
    """The body of a test that passes on one side alone, if one can be written.

    With `exact`, it may also rest on the last digits of a float.
    """
    calls = up_to(divergence.scenario, divergence.spot)
    own, other = divergence.outcomes[side], divergence.outcomes[1 - side]
    try:
        if isinstance(own, Raised):
            ending = _raising(listing, own, other)
        elif is_statement(calls[-1].step):
            ending = (
                (lambda lines: [f"{lines[0]}  # does not raise", *lines[1:]])
                if isinstance(own, Value | Opaque)
                else None
            )
        else:
            ending = _returning(listing, own, other, unordered=calls[-1].subject.unordered, exact=exact)
        return ending and "\n".join(
            listing.write(calls, divergence.runs[side], ending, last_alone=isinstance(own, Raised))
        )
    except NotPlain:
        return None


def _raising(names: Names, own: Raised, other: Outcome) -> Ending | None:
    """An exception goes by its class alone: a message may be reworded."""
    kind = public_class(own)
    if isinstance(other, Raised) and kind in other.kinds:
        return None
    return lambda lines: [f"with pytest.raises({names.refer(kind)}):", *indented([*map(unbracketed, lines)])]


def _returning(names: Names, own: Outcome, other: Outcome, *, unordered: bool, exact: bool) -> Ending | None:
    if isinstance(own, Opaque):
        unlike = other.value if isinstance(other, Value) else None
        return lambda lines: [f"assert {lines[0]} {'is not' if _is_singleton(unlike) else '!='} {names.spell(unlike)}"]
    shown = in_order(own) if unordered else own
    if not isinstance(shown, Value) or has_address(shown.value) or not _is_steady(shown.value, exact=exact):
        return None
    return lambda lines: [_assertion(lines[0] if shown is own else f"sorted({lines[0]})", shown.value, names)]


def _is_singleton(value: Any) -> bool:
    return value is None or type(value) in (bool, Member)


def _floats(value: Any) -> list[float]:
    if type(value) in (list, tuple, set, frozenset, dict):
        return [found for item in (value.values() if type(value) is dict else value) for found in _floats(item)]
    return [value] if type(value) is float else []


def _is_flat(value: Any) -> bool:
    """Whether `pytest.approx` can compare the value."""
    if type(value) is dict:
        value = list(value.values())
    items = value if type(value) in (list, tuple) else [value]
    return all(type(item) in (int, float) for item in items)


def _is_steady(value: Any, *, exact: bool) -> bool:
    """Whether another order of operations would not change the value, or the comparison can allow for that."""
    floats = _floats(value)
    if exact:
        return not any(map(math.isnan, floats))
    if not all(map(math.isfinite, floats)):
        return False
    return _is_flat(value) or all(each == round(each, 2) for each in floats)


def _assertion(expression: str, value: Any, names: Names) -> str:
    expected = names.spell(value)
    if _is_singleton(value):
        return f"assert {expression} is {expected}"
    return f"assert {expression} == {f'pytest.approx({expected})' if _floats(value) and _is_flat(value) else expected}"
