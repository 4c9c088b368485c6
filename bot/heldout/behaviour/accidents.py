"""What the code does without having promised it. A test that pinned that would refuse a correct rewrite."""

from heldout.behaviour.outcomes import Run, Spot
from heldout.behaviour.subjects import Calls, Form

_ITERATING = ("builtins:iter", "builtins:next", "builtins:reversed")
_VIEWS = ("keys", "values", "items")


def is_incidental(calls: Calls, run: Run, spot: Spot) -> bool:
    number, ways = spot
    is_in_some_order = "len" not in ways and _iterates_keys(calls, run, number)
    return (
        is_in_some_order
        or calls[number].step.target == "builtins:repr"
        or (bool(ways) and _was_lent(calls, run, number))
    )


def _iterates_keys(calls: Calls, run: Run, number: int) -> bool:
    """Whether a result comes from iterating a mapping or a set, whose order few classes promise."""
    call = calls[number]
    if call.step.target not in _ITERATING and call.subject.attribute not in _VIEWS:
        return False
    sources = [at for at, each in enumerate(calls) if each.name in call.uses]
    is_keyed = any((at, (way,)) in run.looks for at in sources for way in ("dict", "set"))
    return is_keyed or any(_iterates_keys(calls, run, at) for at in sources)


def _was_lent(calls: Calls, run: Run, number: int) -> bool:
    """Whether a result went to a function that gave a result of its own, and may have altered its argument."""
    return any(
        calls[number].name in call.uses and call.subject.form is Form.FUNCTION and call.subject.path
        for at, call in enumerate(calls)
        if run.returned(at) and run.steps[at][1] is not None
    )
