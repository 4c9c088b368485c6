"""How two crossings at one site differ, in ways that a caller could rely on."""

from collections.abc import Iterator

from heldout.behaviour.boundary.mismatches import How, Mismatch, between, in_text
from heldout.behaviour.boundary.traces import Boundary, Crossing, Observed
from heldout.model.comparison import Shift

_REFUSALS = (401, 403)


def mismatches(before: Crossing, after: Crossing) -> list[Mismatch]:
    """A correct rewrite may word an error differently, so only a success is read further."""
    old, new = before.answer, after.answer
    if bool(old) != bool(new):  # one did not get to its end
        return []
    found = []
    if old and new and (old.outcome, old.sends_to_login) != (new.outcome, new.sends_to_login):
        found.append(Mismatch(How.OUTCOME, (), old, new))
        if not (old.is_success and new.is_success):
            return found
    elif old and new and old.is_success:
        found += _in_answers(old, new, before)
    if before.queries and before.queries != after.queries:
        from heldout.behaviour.boundary.sql import mismatches_in  # slow to import

        found += mismatches_in(before.queries, after.queries)
    return [*found, *_in_mocks(before, after)]


def _in_answers(old: Observed, new: Observed, before: Crossing) -> Iterator[Mismatch]:
    yield from between(old.location, new.location, ("location",))
    yield from between(old.json, new.json, ("json",))
    # An object may gain a field. Only a query's order is more than an accident.
    ignored = (How.ADDED,) if before.queries else (How.ADDED, How.ORDER)
    yield from (each for each in between(old.value, new.value, ("value",)) if each.how not in ignored)
    if old.text != new.text and old.text is not None and new.text is not None:
        yield from in_text(old.text, new.text)


def _in_mocks(before: Crossing, after: Crossing) -> Iterator[Mismatch]:
    """A new option is the diff's to show, calls may change their order, and an argument may come to have a name."""
    found = [
        each for each in between(before.mocks, after.mocks, ("mocks",)) if each.how is not How.ORDER or each.path[2:]
    ]
    is_replaced = before.mocks.keys() - after.mocks.keys() and after.mocks.keys() - before.mocks.keys()
    respelled = {each.path[:3] for each in found if each.how is How.LENGTH and each.path[3:] == ("args",)}
    for each in found:
        is_new_option = each.how is How.ADDED and each.path[3:-1] == ("kwargs",)
        if not (is_new_option or (is_replaced and not each.path[2:]) or each.path[:3] in respelled):
            yield each


def shift_of(mismatch: Mismatch, kind: Boundary, *, is_other_caller: bool, is_edited: bool) -> Shift | None:
    """None where nobody could rely on the base's answer, as for made-up input that both commits reject."""
    if mismatch.how is not How.OUTCOME:
        return Shift.VALUE
    old: Observed = mismatch.before
    new: Observed = mismatch.after
    if old.is_accident:
        return None
    if old.is_success:
        return Shift.VALUE if new.is_success else Shift.RAISES
    if not new.is_success:
        if (new.raises or new.is_accident) and kind is Boundary.REQUEST:
            return Shift.RAISES
        return None if is_edited else Shift.OTHER_ERROR
    is_refusal = old.status in _REFUSALS or old.sends_to_login or is_other_caller
    return Shift.GRANTS if is_refusal else Shift.ACCEPTS
