"""The places where two answers to one call part, and which of those are noise."""

import itertools
import json
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from typing import Any

from heldout.behaviour.losses import Loss, loss_between
from heldout.behaviour.outcomes import alike
from heldout.worker.boundary.plain import OPAQUE

Path = tuple[str | int, ...]
_TOKEN = re.compile(r"[\w.:+/=@-]+|\s+|.")
_MOST_TOKENS, _MOST_LINES = 1500, 5000  # beyond which finding the fewest edits takes too long
_RANDOM = re.compile(r"(?=[\w.:+/=@$-]*\d)[\w.:+/=@$-]{16,}|[\w-]{24,}")
_DAY = 86_400


class How(StrEnum):
    OUTCOME = "outcome"  # the status, the exit code, or whether it raises
    CHANGED = "changed"
    ADDED = "added"
    REMOVED = "removed"
    LENGTH = "length"
    ORDER = "order"
    TEXT = "text"  # lines of a page or of output
    FILTER_LOST = "filter_lost"
    WRITE_LOST = "write_lost"
    NARROWED = "narrowed"  # a write of a whole row leaves a column out, which matters only if the code has set it
    COMMIT_LOST = "commit_lost"


@dataclass(frozen=True, eq=False)
class Mismatch:
    how: How
    path: Path = ()  # it starts with the part of the answer, or with "mocks" or "sql"
    before: Any = None
    after: Any = None
    span: range = range(0)  # of the earlier text

    @property
    def spot(self) -> Path:
        """Its path, for any item of a list."""
        return tuple(0 if isinstance(key, int) else key for key in self.path)

    @property
    def name(self) -> str:
        """That of its field, on whichever route."""
        return next((key for key in reversed(self.path) if isinstance(key, str)), "")

    def covers(self, other: "Mismatch") -> bool:
        """Whether the other is in the same place, or within it."""
        if self.how is How.TEXT and other.how is How.TEXT:
            return self.span.start <= other.span.stop and other.span.start <= self.span.stop
        if {self.how, other.how} <= {How.ADDED, How.REMOVED} and self.spot[:-1] == other.spot[:-1]:
            return _RANDOM.fullmatch(self.name) is not None or self.name.isdigit() or self.name == other.name
        return other.spot[: len(self.spot)] == self.spot

    def loss(self, *, counts_replaced: bool = False) -> Loss:
        return loss_between(self.before, self.after, counts_replaced=counts_replaced)

    @property
    def looks_random(self) -> bool:
        old, new = (_RANDOM.sub("", str(each)) for each in (self.before, self.after))
        return self.how in (How.CHANGED, How.TEXT) and old == new


def without(found: Iterable[Mismatch], noise: Sequence[Mismatch]) -> list[Mismatch]:
    return [each for each in found if not any(other.covers(each) for other in noise)]


def between(before: Any, after: Any, path: Path) -> Iterator[Mismatch]:
    if before == after or OPAQUE in (before, after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            at = (*path, key)
            yield from between(value, after[key], at) if key in after else [Mismatch(How.REMOVED, at, value)]
        yield from (Mismatch(How.ADDED, (*path, key), None, value) for key, value in after.items() if key not in before)
    elif isinstance(before, list) and isinstance(after, list):
        if len(before) != len(after):
            yield Mismatch(How.LENGTH, path, before, after)
        elif sorted(map(json.dumps, before)) == sorted(map(json.dumps, after)):
            yield Mismatch(How.ORDER, path, before, after)
        else:
            for number, pair in enumerate(zip(before, after, strict=True)):
                yield from between(*pair, (*path, number))
    elif not (alike(before, after) or (_is_now(before) and _is_now(after))):
        yield Mismatch(How.CHANGED, path, before, after)


def in_text(before: str, after: str) -> Iterator[Mismatch]:
    """Each has whole lines to show, and the span of only what differs. Indentation and blank lines do not count."""
    old, new = ([*itertools.islice(re.finditer(r"\S(.*\S)?", text), _MOST_LINES)] for text in (before, after))
    old_lines, new_lines = ([line[0] for line in lines] for lines in (old, new))
    for tag, start, stop, first, last in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        if tag == "replace" and stop - start == last - first:
            for line, other in zip(old[start:stop], new_lines[first:last], strict=True):
                spans = _edited_spans(line[0], other, line.start())
                yield from (Mismatch(How.TEXT, ("text",), line[0], other, span) for span in spans)
        elif tag != "equal":
            at = old[start].start() if start < len(old) else len(before)
            span = range(at, old[stop - 1].end() if stop > start else at)
            yield Mismatch(
                How.TEXT, ("text",), "\n".join(old_lines[start:stop]), "\n".join(new_lines[first:last]), span
            )


def _edited_spans(before: str, after: str, offset: int) -> Iterator[range]:
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    starts = list(itertools.accumulate(map(len, old), initial=offset))
    if len(old) == len(new):
        edits = [(at, at + 1, at, at + 1) for at in range(len(old)) if old[at] != new[at]]
    elif len(old) + len(new) > _MOST_TOKENS:
        edits = [(0, len(old), 0, len(new))]
    else:
        edits = [each[1:] for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
    for start, stop, first, last in edits:
        if not (_is_now("".join(old[start:stop])) and _is_now("".join(new[first:last]))):
            yield range(starts[start], starts[stop])


def _is_now(value: Any) -> bool:
    """Two runs of the base may fall in one second, or one minute, and a run of the merge in the next."""
    now = time.time()
    if type(value) in (int, float):
        return any(abs(value / unit - now) < _DAY for unit in (1, 1000))
    return (
        isinstance(value, str)
        and bool(re.search(r"\d\d:\d\d", value))
        and (len(value) <= len("00:00:00.000000") or time.strftime("%Y-%m-%d", time.gmtime(now)) in value)
    )
