"""What crosses from one test into the product: a request, a command or a call, and all that it causes."""

import collections
import contextlib
import dis
import functools
import os
import sys
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType, TracebackType
from typing import Any

import pytest

from ..behaviour.loading import Loading
from ..behaviour.naming import Code
from .plain import plain

Data = dict[str, Any]
_MOST_AT_ONE_SITE, _MOST_IN_A_TEST, _MOST_QUERIES = 6, 400, 300


class Enough(pytest.skip.Exception):  # type: ignore[misc,name-defined]
    """Ends a test whose state a variation has spoilt, or that has no variation left to reach."""


class BoundaryWatch:
    def __init__(self, code: Code, loading: Loading, lines: list[tuple[str, int]]) -> None:
        """`lines` are those of the changed functions."""
        self.code, self._loading, self._lines = code, loading, {(path, line) for path, line in lines}
        self._root = os.path.join(os.getcwd(), "")
        self.is_test_code = functools.cache(self._is_test_code)
        self.current: Data | None = None  # the crossing that is under way; whatever happens now is its doing
        self.item: pytest.Item | None = None
        self.may_stop = False  # not while a fixture that later tests share is set up
        self.variations: dict[str, list[Data]] | None = None  # by site, those still to be made
        self.routes: dict[int, list[str]] | None = None  # by application, if they are asked for

    def _is_test_code(self, file: str) -> bool:
        return file.startswith(self._root) and "site-packages" not in file and not self.code.path_of(file)

    def begin(self, item: pytest.Item, function: CodeType | None) -> None:
        self.item, self._function, self.current, self._is_spoilt = item, function, None, False
        self.crossings: list[Data] = []
        self.reached: set[tuple[str, int]] = set()
        self.made_by_helpers: dict[str, Any] = {}
        self.secrets: set[str] = set()
        self._visits: collections.Counter[str] = collections.Counter()
        self._loading.hits.clear()

    def end(self) -> None:
        self.leave()
        self.item = None

    def test_frames(self) -> list[FrameType]:
        """Those of the test and its helpers, the innermost first."""
        return [
            frame for frame, _ in traceback.walk_stack(sys._getframe()) if self.is_test_code(frame.f_code.co_filename)
        ]

    def arrive(self, kind: str, name: str) -> Data | None:
        """A new crossing, under a name for its site that it has on both commits. None: this is not one to watch."""
        if self.item is None or self.current is not None or self._is_spoilt:
            return None
        frames = self.test_frames()
        site = " ".join([name, *(str(frame.f_lineno) for frame in frames)])
        self._visits[site] += 1
        if self._visits[site] > _MOST_AT_ONE_SITE or len(self.crossings) >= _MOST_IN_A_TEST:
            return None
        line = next((frame.f_lineno for frame in frames if frame.f_code is self._function), 0)
        return {"site": f"{site} #{self._visits[site]}", "kind": kind, "label": name, "line": line}

    def enter(self, crossing: Data) -> None:
        self.leave()
        self.current = crossing

    def leave(self) -> None:
        hits = list(self._loading.hits)
        self._loading.hits.difference_update(hits)
        lines = self._lines & {(path, line) for path, _, line in map(self._loading.meaning, hits)}
        self.reached |= lines
        if self.current is not None:
            self.current["lines"] = sorted(lines.union(self.current.get("lines", ())))
        self.current = None

    @contextlib.contextmanager
    def during(self, crossing: Data) -> Iterator[Data]:
        """The test's own call, whose error goes on to the test."""
        self.crossings.append(crossing)
        self.enter(crossing)
        try:
            yield crossing
        except Exception as error:
            crossing["answer"] = self.raised(error, error.__traceback__)
            raise
        finally:
            self.leave()

    @contextlib.contextmanager
    def instead(self, crossing: Data, variation: Data) -> Iterator[Data]:
        """Another call in its place. It spoils the test's state, unless it is marked `is_clean`."""
        varied: Data = crossing | {"variation": variation["number"], "given": {}, "others": [], "inherits": []}
        with contextlib.suppress(Exception), self.during(varied):
            yield varied
        if not varied.pop("is_clean", False) or not any((self.variations or {}).values()):
            self._is_spoilt = True
            raise Enough

    def waiting_at(self, crossing: Data) -> Iterator[Data]:
        waiting = (self.variations or {}).get(crossing["site"], []) if self.may_stop else []
        while waiting:
            yield waiting.pop(0)

    def raised(self, error: BaseException, trace: TracebackType | None) -> Data:
        """An error is deliberate if a `raise` of the product's started it."""
        while trace and trace.tb_next:
            trace = trace.tb_next
        code = trace and trace.tb_frame.f_code
        is_raise = trace and code and dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
        is_deliberate = bool(is_raise and code and self.code.path_of(code.co_filename))
        return {"raises": type(error).__name__, "is_deliberate": is_deliberate}

    def query(self, dialect: str, sql: str, values: Any = (), *, needs_commit: bool = False) -> None:
        if self.current is not None and len(queries := self.current.setdefault("queries", [])) < _MOST_QUERIES:
            queries.append({"dialect": dialect, "sql": sql, "values": plain(values), "needs_commit": needs_commit})
