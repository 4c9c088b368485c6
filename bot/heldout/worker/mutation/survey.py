"""Observing a run with no mutant: what each test reaches and costs, and when a pause is worth leaving."""

import json
import os
import random
import resource
import time
from collections.abc import Callable
from itertools import pairwise

import pytest

from .observe.effects import Effects, Seen
from .observe.recorder import ProbeRecorder
from .observe.tracing import Arc, Tracer
from .pauses import end_pause, pause_pids
from .setting import COLLECTED, Setting
from .supervise import queued_seconds

_LEAST_SECONDS_APART, _LEAST_COSTS_APART = 0.1, 20  # two pauses: the second is in times what leaving one took
_FEWEST_PAUSES, _BYTES_FOR_PAUSES = 10, 1 << 30  # if they shared no memory at all
_CHILDREN = f"{os.path.dirname(__file__)}/observe/child:"


def flat(arcs: set[Arc]) -> list[int]:
    return [number for arc in sorted(arcs) for number in arc]


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


class Survey:
    def __init__(self, setting: Setting, effects: Effects, tracer: Tracer, recorder: ProbeRecorder | None) -> None:
        self._setting, self._effects, self._tracer, self._recorder = setting, effects, tracer, recorder
        self._clock = time.perf_counter  # held here, where a library that freezes time does not look
        self._began = self._now()
        self._fixtures: dict[str, set[Arc]] = {}  # what each shared one ran, which counts for all tests that use it
        self._pauses = {COLLECTED: 0.0}  # the seconds into the run, by step
        self._next_pause, self._follows_forks = _LEAST_SECONDS_APART, True
        setting.note({"at_import": flat(tracer.take())})
        if recorder:
            self._follow_child_processes(recorder)

    def _now(self) -> float:
        return self._clock() - queued_seconds()

    def _follow_child_processes(self, recorder: ProbeRecorder) -> None:
        def in_forked_child() -> None:
            if self._follows_forks:
                recorder.withdraw()
                self._tracer.report_to_parent()

        if os.path.exists(self._setting.child_lines):
            os.unlink(self._setting.child_lines)
        os.environ["HELDOUT_TRACE"] = json.dumps([self._setting.targets, self._setting.child_lines])
        os.environ["PYTHONPATH"] = _CHILDREN + os.environ.get("PYTHONPATH", "")
        os.register_at_fork(after_in_child=in_forked_child)

    def leave_no_trace(self) -> None:
        """Make a pause's process that of a run which nobody watched."""
        if self._recorder:
            self._recorder.stop()
            self._recorder.withdraw()
        os.environ.pop("HELDOUT_TRACE", None)
        if "PYTHONPATH" in os.environ:
            os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].replace(_CHILDREN, "")

    def begin_test(self, step: int) -> None:
        self._arcs, self._seen, self._dice = set[Arc](), list[Seen](), random.getstate()
        if self._recorder:
            self._recorder.start()
        self._effects.take()
        self._step = step
        self._step_began = self._test_began = self._now()

    def end_fixture(self, name: str, next_step: int) -> None:
        self._fixtures[name] = self._end_step()
        self._step, self._step_began = next_step, self._now()

    def end_test(self, number: int, item: pytest.Item, outcome: str, error: str) -> None:
        is_intact = self._recorder.stop() if self._recorder else True
        seconds = max(0.0, self._now() - self._test_began)
        self._end_step()
        of_fixtures = (self._fixtures.get(name, ()) for name in getattr(item, "fixturenames", ()))
        is_generated = getattr(getattr(item, "obj", None), "is_hypothesis_test", False) is True
        seen = self._seen
        self._setting.note(
            {
                "test": number,
                "outcome": outcome,
                "error": error,
                "seconds": seconds,
                "arcs": flat(self._arcs.union(*of_fixtures)),
                "reaches_all": not is_intact or any(each.untraceable for each in seen),
                "reads": sorted({target for each in seen for target in each.read_targets}),
                "chancy": is_generated or random.getstate() != self._dice or any(each.chancy for each in seen),
                "shared": any(each.shared for each in seen),
                "remote": any(each.remote for each in seen),
                "inputs": sorted({path for each in seen for path in each.read_outside}),
            }
        )

    def _end_step(self) -> set[Arc]:
        arcs = self._recorder.take() if self._recorder else set()
        self._seen.append(self._effects.take())
        self._arcs |= arcs
        self._setting.note({"step": self._step, "began": self._step_began - self._began, "arcs": flat(arcs)})
        if self._seen[-1].lasting:  # no later pause could be given the world as it was
            self._next_pause = float("inf")
            self._setting.note({"last_pause": self._step})
        return arcs

    def offer_pause(self, step: int, leave: Callable[[], bool]) -> None:
        """Have a pause left here if one is due. `leave` says whether this process has become a trial."""
        now = self._now() - self._began
        if now < self._next_pause:
            return
        self._follows_forks = False
        if leave():
            return
        self._follows_forks = True
        self._effects.take()  # waiting for the fork is no sign of a server
        self._next_pause = now + _LEAST_COSTS_APART * (self._now() - self._began - now)
        if step not in pause_pids(self._setting):
            return
        self._pauses[step], most = now, max(_FEWEST_PAUSES, _BYTES_FOR_PAUSES // peak_memory())
        self._next_pause = max(self._next_pause, now + _LEAST_SECONDS_APART, now + now / most / 2)
        if len(self._pauses) > most:
            steps = list(self._pauses)
            gaps = {step: self._pauses[step] - self._pauses[before] for before, step in pairwise(steps)}
            closest = min(gaps, key=gaps.__getitem__)
            del self._pauses[closest]
            end_pause(self._setting, closest)
