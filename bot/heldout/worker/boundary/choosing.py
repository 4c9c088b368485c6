"""Which tests to run on one commit, and in which order, where there may be no time for all."""

import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from .watch import Data

_FRUITLESS_SHARES = (0.03, 0.2)  # of the time, for one function and one file whose tests reach nothing that changed
_MOST_FOR_A_CLASS = 25


class Choice:
    def __init__(self, items: list[pytest.Item], request: Data, seconds_gone: Callable[[], float]) -> None:
        self._items, self._request, self._seconds_gone = items, request, seconds_gone
        self._fruitless: dict[str, float] = {}  # seconds, by test function and by file
        self.is_whole = True  # no test that may reach the change was left out

    def __iter__(self) -> Iterator[pytest.Item]:
        """Those that both commits run, then this one's half of those known to reach the change, then of the rest."""
        request = self._request
        first, reaching = set(request["first"]), set(request["reaching"])
        for heir in request["heirs"]:  # a test that is named after a class is likely to hold an object of it
            named = {_groups(each)[0]: each.nodeid for each in self._items if heir.lower() in each.name.lower()}
            first.update(list(named.values())[:: 1 + len(named) // _MOST_FOR_A_CLASS])
        files = sorted(dict.fromkeys(item.path for item in self._items), key=self._promise, reverse=True)
        rank = {path: place for place, path in enumerate(files)}
        chosen = (item for item in self._items if item.nodeid in first or self._is_mine(item))
        for item in sorted(
            chosen, key=lambda each: (each.nodeid not in first, each.nodeid not in reaching, rank[each.path])
        ):
            is_known = item.nodeid in first or item.nodeid in reaching
            shares = zip(_groups(item), _FRUITLESS_SHARES, strict=True)
            is_spent = any(self._fruitless.get(group, 0) > share * request["seconds"] for group, share in shares)
            if self._seconds_gone() < request["seconds" if is_known else "other_seconds"] and (
                is_known or not is_spent
            ):
                yield item
            elif is_known or not request["is_reach_known"]:
                self.is_whole = False

    def note(self, item: pytest.Item, seconds: float, is_fruitful: bool) -> None:
        for group in _groups(item):
            self._fruitless[group] = 0 if is_fruitful else self._fruitless.get(group, 0) + seconds

    def _promise(self, path: Path) -> float:
        text = path.read_text(errors="replace")
        return sum((word in text) + 3 * (word.lower() in path.stem) for word in self._request["words"])

    def _is_mine(self, item: pytest.Item) -> bool:
        is_in_half = zlib.crc32(_groups(item)[0].encode()) % 2 == self._request["half"]
        return is_in_half or os.path.relpath(item.path) in self._request["whole_files"]


def _groups(item: pytest.Item) -> tuple[str, str]:
    return item.nodeid.partition("[")[0], str(item.path)
