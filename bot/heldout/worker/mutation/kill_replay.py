"""The suite in its own order with no mutant, and before each test a fork that runs it with the mutants it killed.

A fork has all that the earlier tests left in memory, whether or not the digest of shared state can see it.
"""

import contextlib
import os
from collections.abc import Callable

import pytest

from .observe.shared_state import BLIND
from .server import TrialRequest
from .setting import Message
from .swap import Swaps, exchange
from .trial import Suite, TrialRun

_MOST_IN_A_FORK = 200  # its exit status says how many it tried


class KillReplay(TrialRun):
    def __init__(self, suite: Suite, order: TrialRequest, find_swaps: Callable[[Message], Swaps | None]) -> None:
        super().__init__(suite, order)
        self._find_swaps = find_swaps
        self._kills: dict[int, list[tuple[int, Message]]] = {}
        for place, (test, edit) in enumerate(order.request["kills"]):
            self._kills.setdefault(test, []).append((place, edit))

    def _before(self, number: int, item: pytest.Item) -> None:
        waiting = self._kills.get(number, [])
        state = self._suite.digest() if len(waiting) > 1 else BLIND
        while waiting:
            with self._suite.effects.muted():
                pid = os.fork()
            if pid == 0:
                try:
                    os._exit(self._replay(number, item, waiting[:_MOST_IN_A_FORK], state))
                finally:
                    os._exit(0)
            done = 0
            with contextlib.suppress(ChildProcessError):  # the project ignores SIGCHLD
                done = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if done < _MOST_IN_A_FORK:
                state = BLIND  # the test changes it, so there is no use in looking again
            waiting = waiting[max(1, done) :]
            self._suite.board.start(number)

    def _replay(self, number: int, item: pytest.Item, kills: list[tuple[int, Message]], state: str) -> int:
        """Try mutants for as long as shared state stays the suite's own, and say how many that was."""
        setting, failed, done = self._suite.setting, [], 0
        for place, edit in kills:
            if done and (state == BLIND or self._suite.digest() != state):
                break
            done += 1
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
        return done

    def _outcome(self, number: int, item: pytest.Item) -> str:
        self._suite.board.start(number)
        # Shared fixtures stay: their teardown here would take them from the process that goes on.
        return self._suite.plugin.run_again(item, item.parent)
