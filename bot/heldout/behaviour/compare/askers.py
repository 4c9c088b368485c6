"""The tests that ask for a change, with what they were seen to do on each commit."""

from collections.abc import Sequence
from dataclasses import dataclass

from heldout.behaviour.boundary.answers import mismatches
from heldout.behaviour.boundary.mismatches import How, Mismatch
from heldout.behaviour.boundary.traces import Crossing, Trace
from heldout.behaviour.losses import Loss
from heldout.behaviour.subjects import Place


@dataclass(frozen=True)
class Asker:
    """A test that passes on the merge, and not on the base."""

    name: str
    lines: frozenset[Place]  # that it runs on the merge
    crossings: Sequence[Crossing]  # on the merge
    shown: Sequence[Mismatch]  # as far as it got on the base
    is_cut_short: bool  # on the base it did not get to every call

    @classmethod
    def of(cls, on_merge: Trace, on_base: Trace | None) -> "Asker":
        earlier = {each.site: each for each in (on_base.crossings if on_base else ())}
        pairs = [(earlier[each.site], each) for each in on_merge.crossings if each.site in earlier]
        shown = [each for pair in pairs for each in mismatches(*pair) if not each.looks_random]
        # After another outcome there is nothing to hold the rest of an answer against.
        is_cut_short = (
            len(pairs) < len(on_merge.crossings) or not pairs or any(each.how is How.OUTCOME for each in shown)
        )
        return cls(on_merge.function, on_merge.lines, on_merge.crossings, shown, is_cut_short)

    @property
    def loss(self) -> Loss:
        return max(
            (each.loss(counts_replaced=True) for each in self.shown if each.how is not How.OUTCOME),
            default=Loss.NOTHING,
        )
