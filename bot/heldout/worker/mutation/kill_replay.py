"""The suite in its own order with no mutant, and before each test a fork that runs it with the mutants it killed.

A fork has all that the earlier tests left in memory, whether or not the digest of shared state can see it.
"""

import contextlib
import os
from collections.abc import Callable
from typing import NoReturn

import pytest

from .server import TrialRequest
from .setting import Message
from .swap import Swaps, exchange
from .trial import Suite, TrialRun


class KillReplay(TrialRun):
    def __init__(self, suite: Suite, order: TrialRequest, find_swaps: Callable[[Message], Swaps | None]) -> None:
        super().__init__(suite, order)
        self._find_swaps = find_swaps
        self._kills: dict[int, list[tuple[int, Message]]] = {}
        for place, (test, edit) in enumerate(order.request["kills"]):
            self._kills.setdefault(test, []).append((place, edit))

    def _before(self, number: int, item: pytest.Item) -> None:
        if number not in self._kills:
            return
        with self._suite.effects.muted():
            pid = os.fork()
        if pid == 0:
            try:
                self._replay(number, item)
            finally:
                os._exit(0)
        with contextlib.suppress(ChildProcessError):  # the project ignores SIGCHLD
            os.waitpid(pid, 0)
        self._suite.board.start(number)

    def _replay(self, number: int, item: pytest.Item) -> NoReturn:
        setting, failed = self._suite.setting, []
        for place, edit in self._kills[number]:
            if swaps := self._find_swaps(edit):
                originals = exchange(swaps)
                if self._outcome(number, item) == "failed":
                    failed.append(place)
                else:
                    setting.note({"spared": [place]})
                exchange(originals)
        # Or the failures may be due to the fork, or to what one of the mutants left.
        if failed and self._outcome(number, item) == "passed":
            setting.note({"upheld": failed})
        os._exit(0)

    def _outcome(self, number: int, item: pytest.Item) -> str:
        self._suite.board.start(number)
        # Shared fixtures stay: their teardown here would take them from the process that goes on.
        return self._suite.plugin.run_again(item, item.parent)
