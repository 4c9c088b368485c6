"""Drives the worker that replays scenarios. All that it says is untrusted."""

import base64
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from heldout.behaviour.budget import open_copy_until
from heldout.behaviour.outcomes import Arc, Run, read_run
from heldout.behaviour.subjects import Calls
from heldout.behaviour.suite import talk_to
from heldout.deadline import BudgetSpent, Deadline
from heldout.errors import MeasureError
from heldout.project.copy import ProjectCopy
from heldout.project.project import Project
from heldout.sandbox.channel import Cancelled, Channel, Message, WorkerLost
from heldout.sandbox.isolation import Isolation
from heldout.worker import WorkerModule
from heldout.worker.behaviour.conditions import Span

CPU_SECONDS = 0.1  # for one scenario
_START_SECONDS = 60
_LONGEST_RUN = 20.0
_RESTARTS = 4
_ENDED = "The process that tries generated inputs ended unexpectedly."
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
    """Once its deadline is over, every request raises BudgetSpent."""

    copy: ProjectCopy
    channel: Channel
    setup: RunnerSetup
    deadline: Deadline
    _imported: bool | None = None  # None until it is first needed, so that several runners can start at once

    def start(self) -> bool:
        """Tell it the set-up, if that is still to do. False: it could not import every module."""
        if self._imported is None:
            request = vars(self.setup) | {"attributes": sorted(self.setup.attributes)}
            self._imported = self._answer(request, 0).get("imported") is True
        return self._imported

    def replay(
        self,
        scenarios: Sequence[Calls],
        *,
        mutant: Mutated | None = None,
        watched: bool = True,
        cpu_seconds: float = CPU_SECONDS,
        until: Deadline | None = None,
    ) -> list[Run | None]:
        """What each scenario does. None: it crashed the process, or there was no time for it `until` then.

        Unless it is `watched`, reading the clock or chance goes unnoticed.
        """
        runs: list[Run | None] = []
        until = until or Deadline.after(_LONGEST_RUN)
        for _ in range(1 if mutant else _RESTARTS):
            pending = scenarios[len(runs) :]
            if not pending or (runs and until.is_over):
                break
            inputs = [f"[{','.join(call.request for call in calls)}]" for calls in pending]
            how = {"watched": watched and not mutant, "cpu_seconds": cpu_seconds}
            known: dict[int, Arc] = {}
            runs += [read_run(answer, known) for answer in self._ask(inputs, mutant, until.left, **how)]
            runs.append(None)
        return [*runs, *[None] * len(scenarios)][: len(scenarios)]

    def check(
        self, imports: Sequence[str], setups: Sequence[str], checks: Sequence[str], mutant: Mutated | None = None
    ) -> list[Message]:
        """Run each check after each set-up, both Python source. There are fewer answers if it hung or crashed."""
        how = {"imports": imports, "checks": checks, "watched": not mutant, "cpu_seconds": CPU_SECONDS}
        return self._ask(setups, mutant, _LONGEST_RUN, **how)

    def _ask(self, inputs: Sequence[str], mutant: Mutated | None, seconds: float, **how: Any) -> list[Message]:
        seconds = max(seconds, 0.5 + how["cpu_seconds"])
        request = {"imports": (), "checks": (), "inputs": inputs, "seconds": seconds} | how
        request["mutant"] = mutant and {"path": mutant[0], "content": base64.b64encode(mutant[1]).decode()}
        request["most_late"] = 3 if mutant else 60
        self.start()
        answers = self._answer(request, seconds).get("answers")
        if not isinstance(answers, list) or not all(isinstance(answer, dict) for answer in answers):
            raise MeasureError(_ENDED)
        return answers[: len(inputs)]

    def _answer(self, request: Message, seconds: float) -> Message:
        self.deadline.need_time()
        try:
            return self.channel.ask(request, _START_SECONDS + seconds)
        except Cancelled:
            raise BudgetSpent from None
        except WorkerLost:
            raise MeasureError(_ENDED) from None


@contextmanager
def open_runner(project: Project, setup: RunnerSetup, deadline: Deadline, hash_seed: int = 0) -> Iterator[InputRunner]:
    """A runner in a copy of its own. What does I/O is left alone, so the project's `setup` runs only for importing."""
    config = project.environment.config
    # Several runners work at once, so each needs a network of its own for that.
    may_set_up = config.setup and not config.ports and project.isolation is Isolation.SANDBOX
    for command in (None, config.setup):
        environment = replace(project.environment, config=replace(config, setup=command, ports=()))
        alone = replace(project, environment=environment, pool=None)
        with open_copy_until(alone, deadline) as copy, talk_to(copy, WorkerModule.INPUT_RUNNER, hash_seed) as channel:
            runner = InputRunner(copy, channel, setup, deadline)
            if command or not may_set_up or runner.start():
                yield runner
                return


@contextmanager
def open_second_runner(project: Project, first: InputRunner, setup: RunnerSetup) -> Iterator[InputRunner]:
    """One that hashes strings differently. It shares the first's copy, unless importing takes a lock there, say."""
    first.deadline.need_time()
    first_imported = first.start()
    with talk_to(first.copy, WorkerModule.INPUT_RUNNER, 1) as channel:
        runner = InputRunner(first.copy, channel, setup, first.deadline)
        if runner.start() or not first_imported:
            yield runner
            return
    with open_runner(project, setup, first.deadline, 1) as runner:
        yield runner
