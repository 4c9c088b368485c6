"""Drives the workers of `heldout grow`. All that they say is untrusted, and is checked by whoever reads it."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from heldout.errors import MeasureError
from heldout.project.copy import ProjectCopy, open_copy
from heldout.project.project import Project
from heldout.sandbox.channel import Channel, Message, WorkerLost
from heldout.worker import WorkerModule

_START_SECONDS = 60


def _channel(copy: ProjectCopy, module: WorkerModule, hash_seed: int) -> AbstractContextManager[Channel]:
    return copy.talk_to(module, copy.suite_variables() | {"PYTHONHASHSEED": str(hash_seed), "PYTHONOPTIMIZE": ""})


def record_calls(
    project: Project, sources: Sequence[str], wanted: Sequence[str], pytest_args: Sequence[str], seconds: float
) -> Message:
    """Run the suite for about `seconds` at most. `wanted` are those of the project's `sources` that have survivors."""
    plan = {"do": "record", "sources": sources, "wanted": wanted, "pytest_args": pytest_args, "seconds": seconds}
    with open_copy(project) as copy, _channel(copy, WorkerModule.SUITE, 0) as channel:
        try:
            return channel.ask(plan, _START_SECONDS + 2 * seconds)
        except WorkerLost:
            raise MeasureError(
                "The tests crashed or hung while their calls were being recorded. "
                "Name fewer of them after `--`, or raise `grow.budget`."
            ) from None


@dataclass(frozen=True)
class Tried:
    passed: frozenset[str] = frozenset()  # names of tests
    failed: frozenset[str] = frozenset()  # in the test itself; an error or a skip is neither


def try_tests(
    project: Project,
    files: Mapping[str, bytes],
    file: str,
    tests: Sequence[str],
    pytest_args: Sequence[str],
    seconds: float,
    *,
    seed: int | None = None,
    after_suite: bool = False,
) -> Tried:
    """Run tests of `file` with the project's pytest, in a new process and a new copy with `files` laid over it."""
    plan = {"do": "try", "file": file, "tests": tests, "pytest_args": pytest_args}
    with open_copy(project, files) as copy, _channel(copy, WorkerModule.SUITE, seed or 0) as channel:
        try:
            answer = channel.ask(plan | {"seed": seed, "after_suite": after_suite}, seconds)
            return Tried(frozenset(answer["passed"]), frozenset(answer["failed"]))
        except (WorkerLost, KeyError, TypeError):
            return Tried()


@dataclass(frozen=True)
class Experiment:
    imports: Sequence[str]
    scripts: Sequence[Message]
    checks: Sequence[str] = ()  # with none, each script's call is observed
    traced: Sequence[str] = ()  # files whose lines are followed
    mutant: tuple[str, bytes] | None = None  # a path, and what stands in for its content


class InputRunner:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def run(self, experiment: Experiment, seconds: float) -> list[Message]:
        """An answer for each script, or fewer if the code hung, crashed or ran out of time."""
        mutant = experiment.mutant
        request = vars(experiment) | {
            "mutant": mutant and {"path": mutant[0], "content": base64.b64encode(mutant[1]).decode()},
            "watched": not mutant,
            "most_late": 3 if mutant else 60,
            "seconds": seconds,
        }
        try:
            answers = self._channel.ask(request, _START_SECONDS + seconds).get("answers")
        except WorkerLost:
            answers = None
        if not isinstance(answers, list) or not all(isinstance(answer, dict) for answer in answers):
            raise MeasureError("The process that tries generated inputs ended unexpectedly.")
        return answers[: len(experiment.scripts)]


@contextmanager
def open_input_runner(project: Project, sources: Sequence[str], hash_seed: int) -> Iterator[InputRunner]:
    with open_copy(project) as copy, _channel(copy, WorkerModule.INPUT_RUNNER, hash_seed) as channel:
        try:
            channel.ask({"sources": sources}, _START_SECONDS)
        except WorkerLost:
            raise MeasureError(f"Generated inputs cannot be tried: {project.interpreter.executable} ended.") from None
        yield InputRunner(channel)
