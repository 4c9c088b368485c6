"""One pytest run, with a server left waiting at three points of it.

    fresh     before anything is imported: each trial is a new process
    cold      just before the first target file is read: each trial imports the mutant and collects again
    hot       after collection: each trial has the mutant swapped into functions that already exist

A trial's process leaves its server's loop and carries on with the pytest run from that point.
"""

import gc
import os
import random
import re
import subprocess
import sys
import time
import traceback
from functools import cached_property
from typing import Any, NoReturn

import pytest
from _pytest.assertion import rewrite as pytest_rewrite

from .baseline import BaselineRun, flat, module_files
from .blocked_writes import watch_writes
from .kill_replay import KillReplay
from .observe.effects import Effects
from .observe.recorder import LineRecorder
from .observe.tracing import Tracer
from .plugin import Plugin
from .reused_process import ReusedProcess
from .server import Server, Servers, TrialRequest
from .setting import Message
from .supervise import can_fork, queued_seconds
from .swap import LiveCode
from .tidy import Tidy
from .trial import Suite, TrialRun


class PytestRun:
    def __init__(self, servers: Servers, order: TrialRequest | None) -> None:
        self._servers, self._setting, self._order = servers, servers.setting, order
        self._effects = Effects(self._setting, servers.board)
        self._tracer = Tracer(self._setting.targets, self._setting.child_lines)
        self._plugin = Plugin(self._setting, self._collected)
        self._modules_at_pause: set[str] | None = None
        self._has_digest = False
        self._queued = 0.0  # by the process that this one was forked from

    def run(self) -> NoReturn:
        if self._order:
            self._narrow_collection(self._order)
        else:
            self._effects.on_target = self._pause_before_import
        if self._setting.redirected:
            _keep_path_in_child_processes()
        self._effects.listen()
        plugins = [self._plugin, *watch_writes(self._setting.blocked_writes)]
        _rewrite_untraced()
        sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
        sys.argv[:] = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *self._setting.pytest_args]
        errors = os.dup(2)  # pytest may still be capturing when it stops
        self._servers.descriptors.add(errors)
        try:
            pytest.main(list(self._setting.pytest_args), plugins=plugins)
        except BaseException:
            os.write(errors, traceback.format_exc().encode(errors="replace"))
        finally:
            # Only a run that never got as far as its tests comes back here.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(1)

    def _pause_before_import(self) -> None:
        # A Python process that has already run may have used the target, and a cold trial would not repeat that.
        if can_fork(self._servers.descriptors) and not self._effects.seen.python_spawned:
            self._modules_at_pause = set(sys.modules)
            dice, self._queued = random.getstate(), queued_seconds()
            with self._effects.muted():
                child = os.fork()
                if child:
                    self._servers.keep_channels("cold")
                    self._order = Server(self._servers, "cold").serve()
                    self._servers.keep_channels()
                    self._narrow_collection(self._order)
            if self._effects.seeded:  # a fork reseeds `random`
                random.setstate(dice)
            if child:
                return
        self._servers.keep_channels("hot")
        if self._setting.trace:
            self._tracer.start()

    def _narrow_collection(self, order: TrialRequest) -> None:
        known = order.plan["collect_errors"]
        if order.request["record"] == "lines":
            self._tracer.start()  # so that it follows the threads that collection starts

        def on_error(nodeid: str) -> None:
            if nodeid not in known:
                self._setting.finish("failed")

        self._plugin.on_collect_error = on_error
        self._plugin.brief_errors()
        if order.request["tests"] is not None and not order.request["record"]:
            keys = order.plan["keys"]
            self._plugin.only_files = {keys[number].partition("::")[0] for number in order.request["tests"]}

    def _collected(self, plugin: Plugin) -> NoReturn:
        intact = self._tracer.intact()
        self._tracer.stop()
        self._effects.on_target = None
        plugin.silence()
        tidy = self._servers.tidy if self._order else Tidy(self._setting, self._servers.tidy)
        suite = Suite(plugin, self._setting, self._servers.board, self._effects, tidy)
        if self._order and not self._order.request["record"]:
            gc.freeze()  # as in a hot trial, where the tests' limits were measured
        order = self._order or self._serve_hot(suite, intact)
        if order.request["record"]:
            BaselineRun(suite, order, self._tracer, self._recorder).run()
        if order.request["kills"]:
            KillReplay(suite, order, self._live.swaps).run()
        TrialRun(suite, order).run()

    @cached_property
    def _live(self) -> LiveCode:
        return LiveCode(self._servers.sources, set(self._effects.opened_targets), self._tracer.target)

    @cached_property
    def _recorder(self) -> LineRecorder:
        return LineRecorder(self._servers.sources, self._live, self._tracer, self._effects)

    def _prepare(self, suite: Suite, request: Message) -> None:
        """Make the probes and the first digest once, in the server, rather than in every trial that needs them."""
        if request["record"] == "lines":
            self._recorder.prepare(set(self._effects.opened_targets))
        if request["watch"] and not self._has_digest:
            self._has_digest = True
            suite.digest()
            gc.freeze()

    def _serve_hot(self, suite: Suite, traced: bool) -> TrialRequest:
        self._servers.keep_channels("hot")
        plugin, seen = suite.plugin, self._effects.take()
        loaded = set(self._effects.opened_targets)
        # A target that was imported before the worker started, by a .pth file, was neither seen nor traced.
        early = {self._tracer.target(path) for path in module_files().values()} - loaded - {None}
        # What was read, or run out of the tracer's sight, may have shaped anything.
        shaping = seen.read_targets | early | (set() if traced else loaded)
        forkable = can_fork(self._servers.descriptors)
        live = self._live
        server = Server(self._servers, "hot", suite.tidy)
        server.send(
            {
                "tests": [[key, item.nodeid] for key, item in suite.items.items()],
                "test_files": sorted({str(item.path) for item in plugin.keys if isinstance(item, pytest.Function)}),
                "collect_errors": {nodeid: text[-2000:] for nodeid, text in plugin.collect_errors.items()},
                "arcs": flat(self._tracer.take()),
                "shaping": sorted(range(len(self._setting.targets)) if seen.python_spawned else shaping),
                "inputs": sorted(seen.read_outside),
                "loaded": sorted(loaded),
                "hot": forkable,
                "cold": self._modules_at_pause is not None and not early,
                "outside": seen.outside,
                "chancy": seen.chancy,
                "judged_whole": plugin.judges_whole_run(),
                "writes": bool(self._servers.tidy.changed()),
                "imported": sorted(set(sys.modules) - (self._modules_at_pause or set(sys.modules))),
                "patterns": _compiled_patterns(),
                "seconds": time.monotonic() - self._servers.values["began"] - self._queued - queued_seconds(),
            }
        )
        if not forkable:
            os._exit(0)

        server.find_swaps, server.before_fork = live.swaps, lambda request: self._prepare(suite, request)
        dice = random.getstate()
        with self._effects.muted():
            order = server.serve()
        self._servers.keep_channels()
        if self._effects.seeded:
            random.setstate(dice)
        if order.reuse:
            ReusedProcess(suite, order, live.swaps).run()
        return order


def _rewrite_untraced() -> None:
    """Rewriting assertions runs none of the project's code, and takes twice as long under a tracer."""
    rewrite = pytest_rewrite.rewrite_asserts

    def untraced(*arguments: Any, **options: Any) -> None:
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            rewrite(*arguments, **options)
        finally:
            sys.settrace(tracer)

    pytest_rewrite.rewrite_asserts = untraced


def _compiled_patterns() -> list[tuple[str, bool, int]]:
    """What `re` has cached: each pattern as text, whether it is bytes, and its flags."""
    keys = [key for key in list(getattr(re, "_cache", ())) if key[0] in (str, bytes)]
    return [(text.decode("latin-1") if kind is bytes else text, kind is bytes, flags) for kind, text, flags in keys]


def _keep_path_in_child_processes() -> None:
    """Add PYTHONPATH where a test starts Python with an environment of its own, so that it gets the mutated copy."""
    path, start = os.environ["PYTHONPATH"], subprocess.Popen.__init__

    def with_path(self: Any, *arguments: Any, **options: Any) -> None:
        environment = os.environ if options.get("env") is None else options["env"]
        if "PYTHONPATH" not in environment and len(arguments) < 11:
            options["env"] = {**environment, "PYTHONPATH": path}
        start(self, *arguments, **options)

    subprocess.Popen.__init__ = with_path  # type: ignore[method-assign]
