"""What is kept of the watched runs, for one message."""

import collections
import json
import os
import re
import sys
import tempfile
from typing import Any

from .watch import BoundaryWatch, Data

_MOST_BYTES = 10_000_000
_MOST_ALIKE = 12  # tests that run the same lines through the same calls
_UNSEEN = ("request", "command", "process")  # may depend on what ran at import, or in another process


class Traces:
    def __init__(self, is_blind: bool) -> None:
        """`is_blind`: some of the change runs at import, so any request may depend on it."""
        self._is_blind = is_blind
        self._kept: list[str] = []
        self._size = 0
        self._alike: collections.Counter[object] = collections.Counter()
        places = {os.getcwd(): "<root>", sys.prefix: "<python>", os.path.expanduser("~"): "<home>"}
        self._places = {path: name for path, name in places.items() if len(path) > 1}
        self._temporary = re.compile(
            rf"{re.escape(tempfile.gettempdir())}/(pytest-of-\w+/pytest-\d+/[\w.-]+|tmp\w{{8}})"
        )

    def offer(self, watch: BoundaryWatch, about: Data, *, is_wanted: bool) -> bool:
        """Keep a test's crossings if they are `is_wanted`, or new. Says whether any may depend on the change."""
        crossings = watch.crossings
        if watch.variations is not None:
            crossings = [each for each in crossings if each.get("variation", -1) >= 0]
        near = [each for each in crossings if each.get("lines") or each.get("inherits") or self._may_depend(each)]
        outline = frozenset((each["label"], _status(each), tuple(each.get("lines", ()))) for each in near)
        self._alike[outline] += 1
        most = _MOST_ALIKE if watch.reached else 2
        if (is_wanted or ((near or watch.reached) and self._alike[outline] <= most)) and self._size < _MOST_BYTES:
            start = 0 if is_wanted or not near else next(at for at, each in enumerate(crossings) if each is near[0])
            telling = [each for each in crossings[start:] if each.keys() & {"answer", "queries", "mocks"}]
            trace = about | {"crossings": telling, "lines": sorted(watch.reached), "secrets": sorted(watch.secrets)}
            text = self._without_places(json.dumps(trace))
            self._size += len(text)
            self._kept += [text] if self._size < _MOST_BYTES else []
        return bool(near or watch.reached)

    def _may_depend(self, crossing: Data) -> bool:
        return crossing["kind"] == "process" or (self._is_blind and crossing["kind"] in _UNSEEN)

    def _without_places(self, text: str) -> str:
        """Those differ between the commits, and not between two runs of one."""
        text = self._temporary.sub("<temporary>", text)
        for path, name in self._places.items():
            text = re.sub(rf"(?<![\w/]){re.escape(path)}(?=/)", name, text)
        return text

    def take(self) -> list[Any]:
        kept, self._kept, self._size = self._kept, [], 0
        return list(map(json.loads, kept))


def _status(crossing: Data) -> object:
    return (crossing.get("answer") or {}).get("status")
