"""One pytest run from its start to its end, and how a pause of it becomes a trial."""

import contextlib
import gc
import importlib
import os
import random
import re
import subprocess
import sys
import threading
import time
import traceback
import warnings
from typing import Any, NoReturn

import pytest
from _pytest.assertion import rewrite as pytest_rewrite

from .blocked_writes import watch_writes
from .edits import target_files
from .endless import LoopProver
from .observe.effects import Effects
from .observe.one_function import FunctionWatch
from .observe.recorder import ProbeRecorder
from .observe.tracing import Tracer
from .ordered_run import KnownTests, OrderedRun
from .pauses import Pauses
from .plugin import Plugin, file_of
from .setting import BEFORE_IMPORT, COLLECTED, FINISHING, Board, Message, Setting
from .supervise import confine, queued_seconds
from .survey import Survey, flat, peak_memory
from .swap import LiveCode, Swaps, module_files


class PytestRun:
    def __init__(self, setting: Setting, server: int) -> None:
        self._setting, self._board = setting, Board(setting)
        self._began = time.monotonic() - time.process_time() - queued_seconds()
        self._effects, self._tracer = Effects(setting), Tracer(setting.targets, setting.child_lines)
        self._plugin = Plugin(setting, self._collected, self._collect_error)
        self._pauses = Pauses(setting, self._board, server)
        self._tests = OrderedRun(setting, self._board, self._plugin, self._pause)
        self._tests.plan = KnownTests(setting.read("plan"))
        sources = target_files(setting)
        self._live = LiveCode(sources, self._tracer.target)
        self._recorder = ProbeRecorder(sources, self._live, self._tracer, self._effects)
        self._swaps: Swaps | None = []
        self._prepared = 0  # the process that is ready to fork
        self._modules = set(sys.modules)
        self._threads = threading.enumerate()

    def run(self) -> NoReturn:
        setting = self._setting
        self._take(setting.read("trial"))
        if setting.redirected:
            _keep_path_in_child_processes()
        if self._tests.trial["record"] == "collection":
            self._effects.on_target = self._before_import
        self._effects.listen()
        _rewrite_untraced()
        plugins = [self._plugin, *watch_writes(setting.blocked_writes)]
        sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
        sys.argv[:] = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *setting.pytest_args]
        errors, has_passed = os.dup(2), False  # pytest may still be capturing when it stops
        try:
            has_passed = pytest.main(list(setting.pytest_args), plugins=plugins) == 0
        except BaseException:
            os.write(errors, traceback.format_exc().encode(errors="replace"))
        if self._board.progress()[1] == FINISHING:
            self._finish(has_passed)
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(1)

    def _take(self, trial: Message) -> None:
        if self._swaps is None:
            self._setting.finish("unswappable")
        self._effects.is_muted = not trial["record"]
        self._tests.take(trial, self._swaps)
        confine(self._tests.plan.values["memory"])
        if trial["record"] == "lines" and trial["start"] < COLLECTED:
            self._tracer.start()  # so that it follows the threads that collection starts
        if trial["edit"]:
            sys.dont_write_bytecode = True
            LoopProver(self._setting)
        if trial["watches"]:
            target, line = trial["watches"]
            self._tests.watch = FunctionWatch(self._setting, target, line, self._tracer.target)

    def _pause(self, step: int) -> bool:
        """Leave a pause. True in each of its trials."""
        dice = random.getstate() if self._effects.seeded else None  # a fork reseeds `random`
        with self._effects.muted():
            trial = self._pauses.leave(step, lambda trial: self._prepare(step, trial))
        if trial:
            self._take(trial)
            if dice:
                random.setstate(dice)
        return bool(trial)

    def _prepare(self, step: int, trial: Message) -> None:
        """Do in the pause what each of its trials would have to."""
        tests = self._tests
        if tests.plan.values["version"] != trial["plan"]:
            tests.plan, self._prepared = KnownTests(self._setting.read("plan")), 0
        if self._prepared != os.getpid():
            self._prepared = os.getpid()
            if tests.survey:
                tests.survey.leave_no_trace()
            tests.survey = None
            self._live.refresh()
            _preload(tests.plan.values["preload"], tests.plan.values["patterns"] if step < COLLECTED else [])
            if step <= COLLECTED:  # what tests make has to stay collectable, or a leak would give no warning
                gc.freeze()  # or each trial's collector would touch, and so copy, every page
        self._swaps = []
        if trial["edit"] and step >= COLLECTED:
            self._swaps = self._live.swaps(trial["edit"], trial["watched_line"])

    def _before_import(self) -> None:
        self._modules = set(sys.modules)
        # A process that has already run may have used the target, and a trial from here would not repeat that.
        is_too_late = self._effects.seen.python_spawned or self._loaded_unseen()
        if (is_too_late or not self._pause(BEFORE_IMPORT)) and self._setting.trace:
            self._tracer.start()

    def _loaded_unseen(self) -> set[int]:
        found = (self._tracer.target(path) for path in module_files().values())
        return {target for target in found if target is not None} - self._effects.opened_targets

    def _collect_error(self, nodeid: str) -> None:
        if self._tests.trial["record"] != "collection" and nodeid not in self._tests.plan.values["collect_errors"]:
            self._setting.finish("failed")

    def _collected(self) -> None:
        is_traced = self._tracer.intact()
        self._tracer.stop()
        self._effects.on_target = None
        self._plugin.silence()
        self._threads = threading.enumerate()
        if self._tests.trial["record"] == "collection":
            self._setting.note(self._collection(is_traced))
            if not self._pause(COLLECTED):
                self._setting.finish("passed")
        if record := self._tests.trial["record"]:
            self._modules = set(sys.modules)
            recorder = self._recorder if record == "lines" else None
            self._tests.survey = Survey(self._setting, self._effects, self._tracer, recorder)
        self._tests.run_tests()

    def _collection(self, is_traced: bool) -> Message:
        plugin, seen, opened = self._plugin, self._effects.take(), self._effects.opened_targets
        # What was read, or run out of the tracer's sight as by a .pth file, may have shaped anything.
        shaping = seen.read_targets | self._loaded_unseen() | (set() if is_traced else opened)
        return {
            "tests": [[plugin.keys[item], item.nodeid, file_of(item)] for item in plugin.session.items],
            "deselected": [item.nodeid for item in plugin.keys.keys() - set(plugin.session.items)],
            "skipped_files": plugin.skipped_files,
            "test_files": sorted({str(item.path) for item in plugin.keys if isinstance(item, pytest.Function)}),
            "collect_errors": {nodeid: text[-2000:] for nodeid, text in plugin.collect_errors.items()},
            "arcs": flat(self._tracer.take()),
            "shaping": sorted(range(len(self._setting.targets)) if seen.python_spawned else shaping),
            "inputs": sorted(seen.read_outside),
            "shared": seen.shared,
            "chancy": seen.chancy,
            "needs_coverage": plugin.needs_coverage(),
            "imported": sorted(set(sys.modules) - self._modules),
            "patterns": _compiled_patterns(),
            "seconds": time.monotonic() - self._began - queued_seconds(),
        }

    def _finish(self, has_passed: bool) -> NoReturn:
        """End a run that got through all its tests. A plugin may have failed it since, or a thread may never end."""
        plan = self._tests.plan.values
        if self._tests.survey:
            ending = {"memory": peak_memory(), "modules": module_files(), "threads_end": self._join_threads(0.5)}
            self._setting.note(
                {"imported": sorted(set(sys.modules) - self._modules), "passed_whole": has_passed, **ending}
            )
            self._setting.finish("passed")
        if plan["threads_end"]:
            self._join_threads(None)
        self._setting.finish("passed" if has_passed or not plan["judged_whole"] else "failed")

    def _join_threads(self, seconds: float | None) -> bool:
        """Wait for the threads that tests started, as Python does before it exits. Says whether they all ended."""
        threads = [thread for thread in threading.enumerate() if not thread.daemon and thread not in self._threads]
        for stop_pool in reversed(getattr(threading, "_threading_atexits", []) if threads else []):
            threading.Thread(target=stop_pool, daemon=True).start()
        for thread in threads:
            thread.join(seconds)
        return not any(thread.is_alive() for thread in threads)


def _preload(modules: list[str], patterns: list[tuple[str, bool, int]]) -> None:
    """Import and compile once what every trial would. Only the standard library: it cannot depend on the project."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in modules:
            if name.partition(".")[0] in sys.stdlib_module_names:
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
        for text, is_bytes, flags in patterns:
            with contextlib.suppress(Exception):
                re.compile(text.encode("latin-1") if is_bytes else text, flags)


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
