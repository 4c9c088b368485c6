"""A process that hunts for kills across many mutants, since forking costs several times what a quick test does.

It only ever finds kills: a survivor is always settled in a process of its own. A failure here counts when the test
then passes with the mutant taken out, and fails with it put back. Its state is whatever earlier runs left, so the kill
stands only once it has been replayed in the suite's own order.
"""

import json
import os
from collections.abc import Callable
from typing import NoReturn

from .endless import Prover
from .server import TrialRequest
from .setting import Message
from .swap import Swaps, exchange
from .trial import Suite


class ReusedProcess:
    def __init__(self, suite: Suite, order: TrialRequest, find_swaps: Callable[[Message], Swaps | None]) -> None:
        self._suite, self._order, self._find_swaps = suite, order, find_swaps
        self._pid = os.getpid()

    def run(self) -> NoReturn:
        suite, pipes = self._suite, self._order.reuse
        assert pipes
        Prover(suite.setting, lambda variables: suite.state.digest(variables)).stand_by()
        for line in open(pipes[0], "rb"):  # noqa: SIM115
            end = self._hunt(json.loads(line))
            # Shared fixtures may hold something, such as a port, that the next trial's process needs.
            is_sound = suite.plugin.leave_scopes(None) and end != "failed" and not suite.board.dirty
            os.write(pipes[1], json.dumps({"end": end, "spent": not is_sound}).encode())
        os._exit(0)

    def _hunt(self, request: Message) -> str:
        swaps = self._find_swaps(request["edit"])
        if swaps is None:
            return "unswappable"
        killer = self._first_failure(request["tests"], swaps)
        if killer is None:
            return "passed"
        return "failed" if self._fails(killer) or self._first_failure([killer], swaps) is None else "confirmed"

    def _first_failure(self, tests: list[int], swaps: Swaps) -> int | None:
        originals = exchange(swaps)
        try:
            return next((test for test in tests if self._fails(test)), None)
        finally:
            exchange(originals)

    def _fails(self, test: int) -> bool:
        suite = self._suite
        item = suite.items.get(self._order.plan["keys"][test])
        if item is None:
            return False
        suite.board.start(test)
        failed = not suite.plugin.leave_scopes(item) or suite.plugin.run_again(item, item.parent) == "failed"
        if os.getpid() != self._pid:
            os._exit(0)
        return failed
