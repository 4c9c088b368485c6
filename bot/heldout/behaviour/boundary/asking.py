"""What the change's own tests ask for, going by what crosses the boundaries in them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.mismatches import How, Mismatch
from heldout.behaviour.boundary.wording import is_secret
from heldout.behaviour.compare.askers import Asker
from heldout.behaviour.subjects import Place
from heldout.model.comparison import Shift

_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Asking:
    askers: Sequence[Asker]
    words: Collection[str]  # on the lines that the change adds to tests and their data

    def running(self, lines: Iterable[Place]) -> list[Asker]:
        """Those that run any of these changed lines, provided that between them they run all."""
        wanted = frozenset(lines)
        if not wanted <= frozenset().union(*(each.lines for each in self.askers)):
            return []
        return sorted(
            (each for each in self.askers if not wanted or wanted & each.lines),
            key=lambda each: -len(wanted & each.lines),
        )

    def asked_by(self, case: WatchedCall, mismatch: Mismatch, lines: Iterable[Place]) -> str | None:
        askers = self.running(lines)
        if mismatch.how in (How.ADDED, How.REMOVED) and not is_secret(mismatch.path):  # on whichever route
            askers += [each for each in self.askers if _alike_in(each, mismatch)]
        return next((each.name for each in askers if self._asks(each, case, mismatch)), None)

    def _asks(self, asker: Asker, case: WatchedCall, mismatch: Mismatch) -> bool:
        if mismatch.how is How.OUTCOME:
            alike = [each for each in asker.crossings if each.answer and each.answer.outcome == mismatch.after.outcome]
            if case.shift_of(mismatch) is Shift.GRANTS:  # for one route, and not for nobody unless it is so there
                is_nobody = bool(case.caller and case.caller.is_nobody)
                alike = [each for each in alike if each.label == case.original.label]
                alike = [each for each in alike if not is_nobody or (case.caller and each.who == case.caller.words)]
                return bool(alike) and any(
                    each.how is How.OUTCOME and not each.before.is_success for each in asker.shown
                )
            # On the base the test got past a fixture's changed answer, so it does not ask for that one.
            here = [each for each in alike if each.label == case.original.label]
            went_on = sum(each.how is How.OUTCOME for each in asker.shown) > len(here) > 0
            return bool(alike) and asker.is_cut_short and not (went_on and not any(each.line for each in here))
        same = _alike_in(asker, mismatch)
        if mismatch.how is How.ADDED:
            return mismatch.name.rpartition(".")[2] in self.words
        if mismatch.how is How.COMMIT_LOST:
            return False
        if mismatch.how is How.FILTER_LOST:
            return bool(same) and any(map(_finds_more, asker.shown))
        if mismatch.how in (How.WRITE_LOST, How.NARROWED):  # a test that wants that looks at the table, or the column
            name = mismatch.name.rpartition("_")[2].lower().removesuffix("s")
            return bool(same) and any(name in word.lower() for word in self.words)
        if same:
            is_mentioned = mismatch.path[0] != "json" or len(mismatch.path) == 1 or self._is_mentioned(mismatch, same)
            return is_mentioned and mismatch.loss() <= max(each.loss(counts_replaced=True) for each in same)
        gained = set(_WORD.findall(str(mismatch.after))) - set(_WORD.findall(str(mismatch.before)))
        is_spelled_out = (
            mismatch.name in self.words if mismatch.how is not How.TEXT else gained and gained <= set(self.words)
        )
        return asker.is_cut_short and bool(is_spelled_out)

    def _is_mentioned(self, mismatch: Mismatch, same: list[Mismatch]) -> bool:
        """A test may get a whole body and look at one field of it."""
        values = (word for each in same for word in _WORD.findall(str(each.after)))
        return mismatch.name in self.words or mismatch.how is How.REMOVED or any(word in self.words for word in values)


def _alike_in(asker: Asker, mismatch: Mismatch) -> list[Mismatch]:
    return [each for each in asker.shown if (each.how, each.name) == (mismatch.how, mismatch.name)]


def _finds_more(mismatch: Mismatch) -> bool:
    """Whether a test's own result shows the rows that a wider query lets through."""
    old, new = mismatch.before, mismatch.after
    if mismatch.how in (How.LENGTH, How.TEXT):
        return len(new) > len(old)
    return mismatch.how is How.CHANGED and type(old) is type(new) is int and new > old
