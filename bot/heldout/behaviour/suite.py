"""Runs of the project's own pytest. All that they say is untrusted."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from heldout.behaviour.budget import open_copy_until
from heldout.deadline import NEVER, Deadline
from heldout.project.copy import ProjectCopy
from heldout.project.project import Project
from heldout.sandbox.channel import Channel, WorkerLost
from heldout.worker import WorkerModule

OVERRUN = 1.5  # times its seconds, after which a run is interrupted in the middle of a test
ENDING_SECONDS = 10.0


def talk_to(copy: ProjectCopy, module: WorkerModule, hash_seed: int) -> AbstractContextManager[Channel]:
    return copy.talk_to(module, copy.suite_variables() | {"PYTHONHASHSEED": str(hash_seed), "PYTHONOPTIMIZE": ""})


@dataclass(frozen=True)
class ChangedTests:
    """The tests that a change adds or edits."""

    names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of functions, by path
    new_data: Sequence[str] = ()  # a test counts too if the id of its parameters has one of these words

    def __bool__(self) -> bool:
        return bool(self.names or self.new_data)


@dataclass(frozen=True)
class SuiteResults:
    """How some tests fared, each as "path::function"."""

    passed: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()
    broken: frozenset[str] = frozenset()  # files that could not be collected
    ran: bool = False  # pytest got as far as a test
    whole: bool = False  # it did not run out of time


def read_judged(answer: Mapping[str, Any]) -> SuiteResults:
    try:
        passed, failed = (
            frozenset(str(test) for test, outcome in answer["outcomes"].items() if outcome == wanted)
            for wanted in ("passed", "failed")
        )
        broken = frozenset(map(str, answer["broken"]))
        return SuiteResults(passed, failed, broken, bool(answer["tests"]), answer["whole"] is True)
    except (KeyError, TypeError, AttributeError):
        return SuiteResults()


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
    deadline: Deadline = NEVER,
) -> Tried:
    """Run tests of `file` with the project's pytest, in a new process and a clean copy with `files` laid over it."""
    plan = {"do": "try", "file": file, "tests": tests, "pytest_args": pytest_args}
    with open_copy_until(project, deadline, files) as copy, talk_to(copy, WorkerModule.SUITE, seed or 0) as channel:
        try:
            answer = channel.ask(plan | {"seed": seed, "after_suite": after_suite}, seconds)
            return Tried(frozenset(answer["passed"]), frozenset(answer["failed"]))
        except (WorkerLost, KeyError, TypeError):
            return Tried()
