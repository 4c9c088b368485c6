"""A process that hunts for kills across many mutants, since forking costs several times what a quick test does.

It only ever finds kills: a survivor is always settled in a process of its own. A failure here counts when the test
then passes with the mutant taken out, fails with it put back, and shared state is as it was. Once shared state has
changed, the process is replaced.
"""

import json
import os
from collections.abc import Callable
from typing import NoReturn

from .endless import Prover
from .observe.recorder import LineRecorder
from .observe.shared_state import BLIND
from .observe.tracing import path_of
from .server import TrialRequest
from .setting import Message
from .swap import Swaps, exchange
from .trial import Suite


class ReusedProcess:
    def __init__(
        self, suite: Suite, order: TrialRequest, recorder: LineRecorder, find_swaps: Callable[[Message], Swaps | None]
    ) -> None:
        self._suite, self._order, self._recorder, self._find_swaps = suite, order, recorder, find_swaps
        self._pid = os.getpid()
        self._clean = BLIND
        self._at_home: dict[int, bool] = {}

    def run(self) -> NoReturn:
        suite, pipes = self._suite, self._order.reuse
        assert pipes
        suite.effects.written.clear()
        suite.state.begin()
        Prover(suite.setting, suite.state.digest).stand_by()
        # Most tests that change shared state only fill a cache, and change nothing the second time.
        for test in self._order.plan["warm_up"]:
            self._fails(test)
        self._clean = suite.digest()
        for line in open(pipes[0], "rb"):  # noqa: SIM115
            os.write(pipes[1], json.dumps(self._hunt(json.loads(line))).encode())
        os._exit(0)

    def _hunt(self, request: Message) -> Message:
        swaps = self._find_swaps(request["edit"])
        if swaps is None:
            return {"end": "unswappable", "spent": False}
        killer = self._first_failure(request["tests"], swaps)
        end, spent = "passed", False
        if killer is not None:
            end = "failed"
            if self._is_clean():
                spent = not self._passes_unmutated(killer)
                if not spent and self._at_home[killer] and self._first_failure([killer], swaps) is not None:
                    end = "confirmed"
        if not self._is_clean():
            return {"end": "failed" if end == "confirmed" else end, "spent": True}
        return {"end": end, "spent": spent}

    def _first_failure(self, tests: list[int], swaps: Swaps) -> int | None:
        originals = exchange(swaps)
        try:
            return next((test for test in tests if self._fails(test)), None)
        finally:
            exchange(originals)

    def _passes_unmutated(self, test: int) -> bool:
        """Whether a test passes on the real code. Notes if it runs as in the suite: same state, or same path."""
        plan = self._order.plan
        if test in self._at_home or self._clean == (plan["states"][test - 1] if test else plan["start"]):
            self._at_home.setdefault(test, True)
            return not self._fails(test)
        self._recorder.take()
        self._recorder.start()
        failed = self._fails(test)
        self._recorder.stop()
        self._recorder.withdraw()
        self._at_home[test] = path_of(self._recorder.take()) == plan["paths"][test]
        return not failed

    def _is_clean(self) -> bool:
        return self._clean != BLIND and self._suite.digest() == self._clean and not self._suite.board.dirty

    def _fails(self, test: int) -> bool:
        suite = self._suite
        item = suite.items.get(self._order.plan["keys"][test])
        if item is None:
            return False
        suite.board.start(test)
        outcome = suite.plugin.run_again(item)
        if os.getpid() != self._pid:
            os._exit(0)
        return outcome == "failed"
