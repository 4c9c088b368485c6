"""What a step expects, as the lines of a pytest test."""

import numbers
import re
from collections.abc import Iterator
from typing import Any

from heldout.hidden.cases.values import Tolerance
from heldout.hidden.run.questions import Expected, Raises
from heldout.script import Script, indented
from heldout.worker.scenario import Item
from heldout.worker.values import Member, NotPlain, Partial, Record, Yielded, parts_of, short_name

_DESCRIPTIONS = (Record, Partial, Member, Yielded)  # `==` would not compare these as a case does


def assertions(lines: list[str], expected: Expected, script: Script, *, eager: bool) -> Iterator[str]:
    """`lines`, which take a step, with the check of its outcome. With `eager`, an iterator may raise as it is used."""
    if expected is None:
        yield from lines
    elif isinstance(expected, Raises):
        if eager:
            lines = [f"result = {lines[0]}", *_drained(script)]
        yield from ("with pytest.raises(Exception) as raised:", *indented(lines))
        yield f"assert {short_name(expected.name)!r} in [kind.__name__ for kind in raised.type.__mro__]"
        if expected.message:
            yield f"assert {expected.message!r} in str(raised.value)"
    elif _is_compared_whole(expected.value, expected.tolerance) or lines[0].isidentifier():
        yield from _compared(lines[0], expected.value, expected.tolerance, script)
    else:
        yield f"result = {lines[0]}"
        yield from _compared("result", expected.value, expected.tolerance, script)


def _drained(script: Script) -> list[str]:
    if script.awaits:
        return ['if hasattr(result, "__next__") or hasattr(result, "__anext__"):', "    await listed(result)"]
    return ['if hasattr(result, "__next__"):', "    list(result)"]


def _is_compared_whole(value: Any, tolerance: Tolerance) -> bool:
    if tolerance and isinstance(value, list | tuple | dict):  # `pytest.approx` takes nothing nested
        return False
    return not any(isinstance(part, _DESCRIPTIONS) for part in parts_of(value))


def _compared(actual: str, value: Any, tolerance: Tolerance, script: Script) -> Iterator[str]:
    """Assertions that the expression `actual` is `value`. Raises `NotPlain` if that cannot be said so simply."""
    parts: dict[Any, Any] = {}
    if _is_compared_whole(value, tolerance):
        yield f"assert {actual} {_equals(value, tolerance, script)}"
    elif isinstance(value, Yielded):
        outer = re.match(r"yielded_*", actual)
        name = f"{outer[0]}_" if outer else "yielded"
        yield f"{name} = await listed({actual})" if script.awaits else f"{name} = list({actual})"
        yield from _compared(name, value.items, tolerance, script)
    elif isinstance(value, Record | Member):
        if value.type:
            yield f"assert type({actual}).__name__ == {short_name(value.type)!r}"
        parts = {**value.fields} if isinstance(value, Record) else {"name": value.name}
    elif isinstance(value, Partial):
        parts = {Item(key): item for key, item in value.entries.items()}
    elif isinstance(value, list | tuple | dict):
        yield f"assert isinstance({actual}, {type(value).__name__}) and len({actual}) == {len(value)}"
        parts = {Item(key): item for key, item in (value.items() if isinstance(value, dict) else enumerate(value))}
    else:
        raise NotPlain
    for part, inner in parts.items():
        yield from _compared(actual + script.access(part), inner, tolerance, script)


def _equals(value: Any, tolerance: Tolerance, script: Script) -> str:
    text = script.spell(value)
    if re.search(r'(?i)(float|decimal|complex)\("[^"]*nan', text):  # equal to itself only in a case
        raise NotPlain
    if value is None or isinstance(value, bool):
        return f"is {text}"
    if tolerance and isinstance(value, numbers.Number):
        return f"== pytest.approx({text}, abs={tolerance.absolute!r}, rel={tolerance.relative!r})"
    return f"== {text}"
