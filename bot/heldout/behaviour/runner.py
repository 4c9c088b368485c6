"""Drives the worker that replays scenarios. All that it says is untrusted."""

import base64
import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from heldout.behaviour.outcomes import Arc, Run, read_run
from heldout.behaviour.subjects import Calls
from heldout.behaviour.suite import talk_to
from heldout.errors import MeasureError
from heldout.project.copy import open_copy
from heldout.project.project import Project
from heldout.sandbox.channel import Channel, Message, WorkerLost
from heldout.sandbox.isolation import Isolation
from heldout.worker import WorkerModule
from heldout.worker.behaviour.conditions import Span

CPU_SECONDS = 0.1  # for one scenario
_START_SECONDS = 60
_LONGEST_RUN = 20.0
_RESTARTS = 4
Mutated = tuple[str, bytes]  # a path, and what stands in for its content


@dataclass(frozen=True)
class RunnerSetup:
    """What a runner is told once."""

    sources: Sequence[str]
    modules: Sequence[str]  # to import
    attributes: Collection[str]  # that may be read from a result
    traced: Sequence[str] = ()  # files whose statements are followed
    tolerated: Sequence[str] = ()  # ways of reaching outside
    ordered: bool = False  # the order of a mapping's items counts
    conditions: Mapping[str, Sequence[Span]] = field(default_factory=dict)  # in traced files; their outcomes are noted


@dataclass
class InputRunner:
    channel: Channel
    setting: RunnerSetup | None  # until it has been told, so that several runners can start at once
    deadline: float = math.inf  # after it, a request gets a moment only

    def start(self) -> bool:
        """Tell it the setting, if that is still to do. False: it could not import every module."""
        setting, self.setting = self.setting, None
        if setting is None:
            return True
        answer = self.channel.ask(vars(setting) | {"attributes": sorted(setting.attributes)}, _START_SECONDS)
        return answer.get("imported") is True

    def replay(
        self,
        scenarios: Sequence[Calls],
        *,
        mutant: Mutated | None = None,
        watched: bool = True,
        cpu_seconds: float = CPU_SECONDS,
        seconds: float = _LONGEST_RUN,
    ) -> list[Run | None]:
        """What each scenario does. None: it crashed the process, or there was no time for it.

        Unless it is `watched`, reading the clock or chance goes unnoticed.
        """
        runs: list[Run | None] = []
        end = time.monotonic() + seconds
        for _ in range(1 if mutant else _RESTARTS):
            pending = scenarios[len(runs) :]
            if not pending or (runs and time.monotonic() > min(end, self.deadline)):
                break
            inputs = [f"[{','.join(call.request for call in calls)}]" for calls in pending]
            how = {"watched": watched and not mutant, "cpu_seconds": cpu_seconds}
            known: dict[int, Arc] = {}
            runs += [read_run(answer, known) for answer in self._ask(inputs, mutant, end - time.monotonic(), **how)]
            runs.append(None)
        return [*runs, *[None] * len(scenarios)][: len(scenarios)]

    def check(
        self, imports: Sequence[str], setups: Sequence[str], checks: Sequence[str], mutant: Mutated | None = None
    ) -> list[Message]:
        """Run each check after each set-up, both Python source. There are fewer answers if it hung or crashed."""
        how = {"imports": imports, "checks": checks, "watched": not mutant, "cpu_seconds": CPU_SECONDS}
        return self._ask(setups, mutant, _LONGEST_RUN, **how)

    def _ask(self, inputs: Sequence[str], mutant: Mutated | None, seconds: float, **how: Any) -> list[Message]:
        seconds = max(min(seconds, self.deadline - time.monotonic()), 0.5 + how["cpu_seconds"])
        request = {"imports": (), "checks": (), "inputs": inputs, "seconds": seconds} | how
        request["mutant"] = mutant and {"path": mutant[0], "content": base64.b64encode(mutant[1]).decode()}
        request["most_late"] = 3 if mutant else 60
        try:
            self.start()
            answers = self.channel.ask(request, _START_SECONDS + seconds).get("answers")
        except WorkerLost:
            answers = None
        if not isinstance(answers, list) or not all(isinstance(answer, dict) for answer in answers):
            raise MeasureError("The process that tries generated inputs ended unexpectedly.")
        return answers[: len(inputs)]


@contextmanager
def open_runner(
    project: Project, setting: RunnerSetup, hash_seed: int, deadline: float = math.inf
) -> Iterator[InputRunner]:
    """A runner in a copy of its own. What does I/O is left alone, so `setup` runs only if importing needs it."""
    config = project.environment.config
    # Several runners work at once, so each needs a network of its own for that.
    may_set_up = config.setup and not config.ports and project.isolation is Isolation.SANDBOX
    for setup in (None, config.setup):
        environment = replace(project.environment, config=replace(config, setup=setup, ports=()))
        alone = replace(project, environment=environment, pool=None)
        with open_copy(alone) as copy, talk_to(copy, WorkerModule.INPUT_RUNNER, hash_seed) as channel:
            runner = InputRunner(channel, setting, deadline)
            if setup or not may_set_up or runner.start():
                yield runner
                return
