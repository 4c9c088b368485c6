"""The tests, in the suite's order. A trial is a fork of this loop, which goes on with it from where it was paused."""

import builtins
import linecache
import os
import time
from collections.abc import Callable
from typing import NoReturn

import pytest

from .edits import REACHED
from .observe.one_function import FunctionWatch
from .plugin import Plugin
from .setting import COLLECTING, FINISHING, STEPS_A_TEST, Board, Message, Setting
from .survey import Survey
from .swap import Swaps, exchange

# For a test that uses threads, sockets, processes or randomness. Any other is repeated once.
_LEAST_CHANCY_REPEATS, _MOST_CHANCY_REPEATS, _REPEAT_SECONDS = 2, 5, 0.5
_FLAKY_RETRIES = 12


class KnownTests:
    """What the baseline has found out about the tests, which it numbers in the suite's order."""

    def __init__(self, values: Message) -> None:
        self.values = values
        self.numbers = {key: number for number, key in enumerate(values["keys"])}
        self.chancy = frozenset(values["chancy"])
        self.left_out = frozenset([*values["fatal"], *([COLLECTING] if values["partial"] else [])])


class OrderedRun:
    plan: KnownTests
    trial: Message

    def __init__(self, setting: Setting, board: Board, plugin: Plugin, pause: Callable[[int], bool]) -> None:
        """`pause` leaves a pause at a step, and says whether this process has become one of its trials."""
        self._setting, self._board, self._plugin, self._pause = setting, board, plugin, pause
        self._clock = time.perf_counter  # held here, where a library that freezes time does not look
        self.survey: Survey | None = None
        self.watch: FunctionWatch | None = None
        self._step = 0
        self._is_in_order = False  # of the plan, without which a step would mean something else in each worker
        plugin.on_shared_fixture = self._after_fixture

    def take(self, trial: Message, swaps: Swaps) -> None:
        """Go on as this trial, with its mutant put into the live functions."""
        self.trial, self._swaps, self._originals = trial, swaps, exchange(swaps)
        self._tolerated, self._pid = frozenset(trial["tolerated"]), os.getpid()
        self._expected, self._reached = frozenset(trial["expected"] if swaps else ()), list[int]()
        if trial["watched_line"]:
            setattr(builtins, REACHED, self._reached)
        self._plugin.errors = None
        self._plugin.stays_set_up_after_failure = bool(trial["edit"])
        self._forget_source()

    def run_tests(self) -> None:
        tests = self._chosen()
        numbers = [number for number, _ in tests]
        self._is_in_order = numbers == sorted(numbers) and COLLECTING not in numbers
        if not tests:
            self._setting.finish("failed")
        for at, (number, item) in enumerate(tests, 1):
            self._step = number * STEPS_A_TEST
            self._at_step()
            if self.trial["last"] is not None and number > self.trial["last"]:
                self._stop_early("passed")
            following = tests[at][1] if at < len(tests) else None
            if self.watch and number not in self.trial["only"]:  # its pause was left after the tests were chosen
                self._plugin.leave_scopes(following)
            else:
                self._run(number, item, following)
        self._board.start(FINISHING)

    def _chosen(self) -> list[tuple[int, pytest.Item]]:
        """With a mutant that acts at import, pytest may have collected other tests than the plan has."""
        plugin, only = self._plugin, self.trial["only"] and set(self.trial["only"])
        tests = ((self.plan.numbers.get(plugin.keys[item], COLLECTING), item) for item in plugin.session.items)
        chosen = [test for test in tests if test[0] not in self.plan.left_out and (not only or test[0] in only)]
        return chosen[::-1] if self.trial["is_backwards"] else chosen

    def _at_step(self) -> None:
        wanted = self.trial["pause_at"]
        if wanted is not None and self._step >= wanted:
            if not (self._is_in_order and self._step == wanted and self._pause(wanted)):
                self._setting.finish("passed")
        elif self.survey and self.trial["leaves_pauses"] and self._is_in_order:
            self.survey.offer_pause(self._step, lambda: self._pause(self._step))

    def _after_fixture(self, name: str) -> None:
        if (self._step + 1) % STEPS_A_TEST:
            self._step += 1
            if self.survey:
                self.survey.end_fixture(name, self._step)
            self._at_step()

    def _run(self, number: int, item: pytest.Item, following: pytest.Item | None) -> None:
        plugin = self._plugin
        self._board.start(number)
        if self.survey:
            plugin.errors = []
            self._forget_source()
            self.survey.begin_test(self._step)
        outcome = plugin.run(item, following)
        if os.getpid() != self._pid:  # a process that the test forked has fallen back into pytest
            os._exit(0)
        if self.survey:
            self.survey.end_test(number, item, outcome, next(iter(plugin.errors or ()), ""))
        elif self.watch:
            self._setting.note({"watched": number, "seen": self.watch.take()})
        elif plugin.was_told_to_pass and self.trial["edit"]:
            self._stop_early("passed")
        elif outcome == "failed":
            if number not in self._tolerated:
                self._stop_early(self._confirmed(number, item) if self.trial["edit"] else "failed")
            if number in self.trial["flaky"] and all(self._fails_again(number, item) for _ in range(_FLAKY_RETRIES)):
                self._setting.note({"never_passed": [number]})
            plugin.leave_scopes(following)
        elif number in self._expected and not self._reached:
            self._stop_early("stale")
        self._reached.clear()

    def _confirmed(self, number: int, item: pytest.Item) -> str:
        """Look for the cheapest proof that a failure is the mutant's doing: on the spot, without it and with it."""
        if self._swaps:
            exchange(self._originals)
            if self._fails_again(number, item):
                return "failed"
            exchange(self._swaps)
        began = self._clock()
        for done in range(_MOST_CHANCY_REPEATS if number in self.plan.chancy else 1):
            if done >= _LEAST_CHANCY_REPEATS and self._clock() - began > _REPEAT_SECONDS:
                break
            if not self._fails_again(number, item):
                return "failed"
        return "confirmed" if self._swaps else "twice"

    def _fails_again(self, number: int, item: pytest.Item) -> bool:
        self._board.start(number)
        return self._plugin.run_again(item) == "failed"

    def _stop_early(self, end: str) -> NoReturn:
        if self.plan.values["lasting"]:  # or what the shared fixtures put in a server would stay there
            self._plugin.leave_scopes(None)
        self._setting.finish(end)

    def _forget_source(self) -> None:
        """Have whoever wants a target's lines read the file, which can be seen, and gives the mutant's."""
        for path in self._setting.targets:
            linecache.cache.pop(path, None)
