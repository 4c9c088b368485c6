"""One trial: the chosen tests, in this process, up to the first failure."""

import fcntl
import linecache
import os
import threading
from functools import cached_property
from typing import NoReturn

import pytest

from .endless import Prover
from .observe.effects import Effects
from .observe.shared_state import BLIND, SharedState
from .plugin import Plugin
from .server import TrialRequest
from .setting import COLLECTING, Board, Setting
from .tidy import Tidy


class Suite:
    """The collected tests, with what trials and the baseline both need to run them."""

    def __init__(self, plugin: Plugin, setting: Setting, board: Board, effects: Effects, tidy: Tidy) -> None:
        self.plugin, self.setting, self.board, self.effects, self.tidy = plugin, setting, board, effects, tidy
        self.items = {plugin.keys[item]: item for item in plugin.session.items}
        self._threads = threading.enumerate()

    @cached_property
    def state(self) -> SharedState:
        return SharedState(self.setting, self.effects)

    def keep_track(self) -> None:
        """After a test, note what a later digest could no longer find out."""
        if self.effects.seen.spawned:
            self.effects.written.update(self.tidy.changed())
        self.state.notice_modules()

    def digest(self) -> str:
        """A digest of the shared state, taken between two tests."""
        self.keep_track()
        try:
            with self.effects.muted():
                return self.state.digest(self.plugin.wide_fixture_values())
        except Exception:  # an object of the project's that cannot be looked at
            return BLIND

    def forget_source(self) -> None:
        """Have whoever wants a target's lines read the file, which can be seen, and gives the mutant's."""
        for path in self.setting.targets:
            linecache.cache.pop(path, None)

    def join_threads(self, seconds: float | None = None) -> bool:
        """Wait for the threads that tests started, as Python does before it exits. Says whether they all ended."""
        threads = [thread for thread in threading.enumerate() if not thread.daemon and thread not in self._threads]
        for stop_pool in reversed(getattr(threading, "_threading_atexits", []) if threads else []):
            threading.Thread(target=stop_pool, daemon=True).start()
        for thread in threads:
            thread.join(seconds)
        return not any(thread.is_alive() for thread in threads)


class TrialRun:
    def __init__(self, suite: Suite, order: TrialRequest) -> None:
        self._suite, self._request, self._plan = suite, order.request, order.plan
        self._tolerated = set(self._request["tolerated"])
        self._excused: list[int] = []
        self._pid = os.getpid()
        self._locked = suite.setting.lock is None

    def run(self) -> NoReturn:
        suite, request, keys = self._suite, self._request, self._plan["keys"]
        suite.effects.written.clear()
        suite.effects.take()
        suite.forget_source()
        Prover(suite.setting, lambda variables: suite.state.digest(variables)).stand_by()
        if request["tests"] is None:
            # An import-time mutant may have added or removed tests.
            numbers = {key: number for number, key in enumerate(keys)}
            left_out = set(self._plan["left_out"])
            tests = [(numbers.get(key, COLLECTING), item) for key, item in suite.items.items()]
            last = len(keys) if request["last"] is None else request["last"]
            self._run_all([(number, item) for number, item in tests if number not in left_out and number <= last])
            if not suite.items:
                suite.setting.finish("failed")
        elif request["watch"]:
            self._run_watching(request["tests"])
        else:
            self._run_all(self._found(request["tests"]))
        if self._excused:
            suite.setting.note({"excused": self._excused})
        if not suite.plugin.leave_scopes(None):
            suite.setting.finish("failed")
        if request["thorough"] and self._plan["threads_end"]:
            suite.join_threads()  # a run that passes and then never exits has not passed
        suite.setting.finish("passed")

    def _found(self, numbers: list[int]) -> list[tuple[int, pytest.Item]]:
        items, keys = self._suite.items, self._plan["keys"]
        return [(number, items[keys[number]]) for number in numbers if keys[number] in items]

    def _run_all(self, tests: list[tuple[int, pytest.Item]]) -> None:
        for at, (number, item) in enumerate(tests, 1):
            self._run(number, item, tests[at][1] if at < len(tests) else None, last=at == len(tests))

    def _run_watching(self, numbers: list[int]) -> None:
        """Run the chosen tests in order. Where others would be left out, the state must be as in the baseline."""
        suite, keys = self._suite, self._plan["keys"]
        suite.state.begin()
        tests, chosen = self._found(numbers), set(numbers)
        for number, item in tests:
            following = suite.items.get(keys[number + 1]) if number + 1 < len(keys) else None
            self._run(number, item, following, last=item is tests[-1][1])
            suite.keep_track()
            is_gap = number + 1 < len(keys) and number + 1 not in chosen
            if suite.effects.take().remote or (is_gap and not self._is_as_in_baseline(number)):
                self._run_the_rest(number + 1)
                return

    def _is_as_in_baseline(self, number: int) -> bool:
        state = self._plan["states"][number]
        return bool(state) and self._suite.digest() == state

    def _run_the_rest(self, first: int) -> None:
        left_out = set(self._plan["left_out"])
        rest = [number for number in range(first, len(self._plan["keys"])) if number not in left_out]
        self._suite.setting.note({"diverged": first - 1})
        if rest and self._request["chosen_only"]:
            self._suite.plugin.leave_scopes(None)
            self._suite.setting.finish("diverged")
        self._run_all(self._found(rest))

    def _run(self, number: int, item: pytest.Item, following: pytest.Item | None, *, last: bool) -> None:
        suite = self._suite
        if not suite.plugin.leave_scopes(item):
            suite.setting.finish("failed")
        if not self._locked and number in self._plan["exclusive"]:
            self._lock()
        suite.board.start(number)
        self._before(number, item)
        if last and self._request["thorough"]:
            # With warnings as errors, a leaked resource fails the run only once it is collected.
            suite.plugin.collect_garbage = True
        outcome = suite.plugin.run(item, following)
        if os.getpid() != self._pid:  # a process that the test forked has fallen back into pytest
            os._exit(0)
        if outcome == "failed":
            if number not in self._tolerated:
                # A second go here is far cheaper than a second import and collection.
                twice = self._request["twice"] and suite.plugin.leave_scopes(None) and suite.plugin.run_again(item)
                if self._plan["remote"]:  # or what the shared fixtures put in a server would stay there
                    suite.plugin.leave_scopes(None)
                suite.setting.finish("twice" if twice == "failed" else "failed")
            self._excused.append(number)
        elif outcome == "skipped" and self._request["watch"] and number not in self._plan["skipped"]:
            suite.setting.finish("skipped")

    def _before(self, number: int, item: pytest.Item) -> None:
        """Called when a test is about to run."""

    def _lock(self) -> None:
        """Take the lock, and hold it until the process ends: a later test may read what this one writes."""
        assert self._suite.setting.lock
        self._suite.board.set_waiting(True)
        fcntl.flock(os.open(self._suite.setting.lock, os.O_RDONLY), fcntl.LOCK_EX)
        self._suite.board.set_waiting(False)
        self._locked = True
