"""How long each case of a file is waited for."""

from collections import Counter
from dataclasses import dataclass, field

from heldout.hidden.results import Outcome, Repeat

_FULL_TIMEOUTS = 5


@dataclass
class CaseTimeouts:
    """Cuts the time to a tenth once several cases have hung, so that one endless loop does not cost hours.

    The cases that a repeat is about are counted apart, so that their neighbours' hangs take no time from them.
    """

    repeat: Repeat | None
    _timed_out: Counter[bool] = field(default_factory=Counter)

    def seconds(self, id: str, allowed: float) -> float:
        asked = self._is_asked(id)
        if self._timed_out[asked] < _FULL_TIMEOUTS or (asked and self.repeat and self.repeat.on_base):
            return allowed
        return min(allowed, max(1.0, allowed / 10))

    def note(self, id: str, outcome: Outcome) -> None:
        if outcome is Outcome.TIMED_OUT:
            self._timed_out[self._is_asked(id)] += 1

    def _is_asked(self, id: str) -> bool:
        """Whether the repeat is about it. An uncollected file's tests are asked for without their parameters."""
        return self.repeat is not None and not self.repeat.ids.isdisjoint((id, id.partition("[")[0]))
