"""Examples that pin today's behaviour: one call, and the least that tells it from a mutant's."""

import math
import re
from dataclasses import dataclass
from typing import Any

from heldout.behaviour.outcomes import Outcome, Raised, Returned, alike
from heldout.behaviour.pool import Pool, Sample
from heldout.behaviour.subjects import is_public
from heldout.spelling import Names
from heldout.worker.values import Member, NotPlain, Record

_LONGEST = 700  # characters of a test's body
_ADDRESS = re.compile(r" at 0x[0-9a-f]{6}")


@dataclass(frozen=True)
class Pin:
    sample: Sample
    body: str


def pin(pool: Pool, sample: Sample, mutated: Outcome) -> Pin | None:
    """A test that tells the real outcome from `mutated`, if there is one worth reading."""
    real = sample.outcome
    if real is None or mutated is None:
        return None
    try:
        if isinstance(real, Raised):
            lines = _raises(pool, sample, real, mutated)
        else:
            lines = _returns(pool, sample, real, mutated)
    except NotPlain:
        return None
    body = "\n".join(lines or ())
    if not body or len(body) > _LONGEST or _ADDRESS.search(body):
        return None
    subject = pool.subject
    names_private = not all(is_public(line.partition(" as ")[0]) for line in subject.names.imports(body))
    return None if names_private and is_public(subject.owner) else Pin(sample, body)


def _scene(pool: Pool, sample: Sample, needed: str = "") -> tuple[list[str], str]:
    """The lines before the call, and the call. An argument gets a variable only if another line refers to it."""
    subject, call = pool.subject, sample.call
    stepped = {step.parameter for step in call.steps}
    lines, texts = [], {}
    for name, value in call.arguments.items():
        variable, text = subject.variable(name), subject.names.spell(value)
        if name in stepped or variable == needed or type(value) is Record or len(text) > 60:
            lines.append(f"{variable} = {text}")
            text = variable
        texts[name] = text
    return [*lines, *map(subject.step_text, call.steps)], subject.call_text(texts)


def _raises(pool: Pool, sample: Sample, real: Raised, mutated: Outcome) -> list[str] | None:
    """The lines of a test that expects an exception, by its class alone: a message may be reworded."""
    kind = next(filter(is_public, real.kinds), "builtins:Exception")
    if kind == "builtins:Exception" or (isinstance(mutated, Raised) and kind in mutated.kinds):
        return None
    lines, call = _scene(pool, sample)
    maybe_lazy = any(isinstance(each.outcome, Returned) and each.outcome.lazy for each in pool.recorded)
    call = f"list({call})" if maybe_lazy else call
    return [*lines, f"with pytest.raises({pool.subject.names.refer(kind)}):", f"    {call}"]


def _returns(pool: Pool, sample: Sample, real: Returned, mutated: Outcome) -> list[str] | None:
    # A function that returns None is called for its effect, so that is looked at first.
    views = sorted(
        real.views, key=lambda view: (real.views[view] is None, view not in real.changed and "result" not in view)
    )
    for view in views:
        value = real.views[view]
        other: Any = mutated.views.get(view, ...) if isinstance(mutated, Returned) else ...
        unordered = pool.unordered and view == "result" and type(value) in (list, tuple)
        if unordered:
            value, other = (
                sorted(each, key=_sortable) if type(each) in (list, tuple) else each for each in (value, other)
            )
        if alike(value, other) or not _is_steady(value):
            continue
        variable = re.findall(r"\w+", view.partition("(")[2] or view)[0]
        lines, call = _scene(pool, sample, variable)
        call = comparable(call, unordered=unordered, lazy=real.lazy)
        if variable != "result":
            return [*lines, call, _assertion(view, value, pool.subject.names)]
        return [*lines, _assertion(view.replace("result", call, 1), value, pool.subject.names)]
    return None


def comparable(call: str, *, unordered: bool, lazy: bool) -> str:
    """The source of a call, wrapped so that `==` can compare a result that has no fixed order or is an iterator."""
    if unordered:
        return f"sorted({call})"
    return f"list({call})" if lazy else call


def _sortable(item: Any) -> tuple[int, Any]:
    if type(item) in (int, float):
        return 0, item
    return (1, item) if type(item) is str else (2, repr(item))


def _floats(value: Any) -> list[float]:
    if type(value) is Record:
        return _floats(value.fields)
    if type(value) in (list, tuple, set, frozenset, dict):
        return [found for item in (value.values() if type(value) is dict else value) for found in _floats(item)]
    return [value] if type(value) is float else []


def _is_flat(value: Any) -> bool:
    """Whether `pytest.approx` can compare the value."""
    if type(value) is dict:
        value = list(value.values())
    items = value if type(value) in (list, tuple) else [value]
    return all(type(item) in (int, float) for item in items)


def _is_steady(value: Any) -> bool:
    """Whether another order of operations would not change the value, or the comparison can allow for that."""
    floats = _floats(value)
    if not all(map(math.isfinite, floats)):
        return False
    return _is_flat(value) or all(each == round(each, 2) for each in floats)


def _assertion(expression: str, value: Any, names: Names) -> str:
    expected = names.spell(value)
    if value is None or type(value) in (bool, Member):
        return f"assert {expression} is {expected}"
    return f"assert {expression} == {f'pytest.approx({expected})' if _floats(value) and _is_flat(value) else expected}"
