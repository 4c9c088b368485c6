"""The smallest example on which an oracle case still fails. This runs after grading, and changes only the detail."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from heldout.deadline import Deadline
from heldout.errors import HeldoutError
from heldout.hidden.cases.catalog import Case
from heldout.hidden.results import CaseResult, Kind, Outcome
from heldout.hidden.run.caller import Caller
from heldout.hidden.run.failures import Failure
from heldout.hidden.run.oracle import BadOracle, References, open_references
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.run.provenance import Provenance
from heldout.hidden.run.questions import Question
from heldout.hidden.run.workers import CodeUnderTest
from heldout.project.project import Project
from heldout.worker.scenario import SUBJECT, Action, Scenario, Step
from heldout.worker.values import encode

SECONDS = 10  # for one case
_MOST_SHRUNK = 5
_SIMPLER = 4  # other values that are tried in the place of each
_Found = tuple[Scenario, Failure]


def shrunk(
    results: Sequence[CaseResult], project: Project, suite: PreparedCases, other: Project | None = None
) -> tuple[CaseResult, ...]:
    """`results`, with a smaller example for the first few oracle cases that gave a wrong answer or raised."""
    failed = [each for each in results if each.kind is Kind.ORACLE and each.outcome is Outcome.FAILED and each.reached]
    details: dict[str, str] = {}
    if failed:
        with contextlib.suppress(HeldoutError):  # the failure as it was found is still there to show
            details.update(_smaller_details(failed[:_MOST_SHRUNK], project, suite, other))
    return tuple(replace(result, detail=details.get(result.id, result.detail)) for result in results)


def _smaller_details(
    failed: list[CaseResult], project: Project, suite: PreparedCases, other: Project | None
) -> Iterator[tuple[str, str]]:
    base, project = (replace(each, environment=suite.environment) for each in (suite.base_names.base, project))
    subject = CodeUnderTest.of(project, suite.product_paths, other, Provenance(project, suite.product_paths, {}, base))
    cases = {case.id: case for case in suite.catalog.cases}
    with (
        open_references(suite.catalog, suite.policy, base, suite.paths) as references,
        subject.copy({}) as copy,
        Caller(subject, copy) as caller,
    ):
        for result in failed:
            questions = [each for each in suite.questions[result.case] if isinstance(each, Question)]
            search = _Search(cases[result.case], result, references, caller, Deadline.after(SECONDS))
            yield result.id, search.smallest(questions) or result.detail


@dataclass
class _Search:
    case: Case
    result: CaseResult
    references: References
    caller: Caller
    deadline: Deadline

    def smallest(self, questions: Sequence[Question]) -> str | None:
        """The detail of the smallest failure. Every value in it was generated, so it keeps to the case's inputs."""
        ordered = sorted(
            questions, key=lambda question: _size([(step.args, step.kwargs) for step in question.scenario])
        )
        best = self._first(self._fails, ordered)
        if best is None:
            return None
        assert self.case.entry
        if self.case.entry.methods:
            best = self._simplest(best, _Seen([step for question in questions for step in question.scenario]))
        return best[1].detail

    def _simplest(self, best: _Found, seen: "_Seen") -> _Found:
        assert self.case.entry
        ways = [_with_fewer_steps, seen.with_simpler_start]
        # Where a method is told the time, another value could turn the clock back.
        if not self.case.entry.clock or any(step.action is Action.SET for step in seen.steps):
            ways.append(seen.with_simpler_values)
        before = None
        while best is not before:
            before = best
            for way in ways:
                while better := self._first(self._try, way(best[0])):
                    best = better
        return best

    def _first(self, attempt: Callable[[Any], _Found | None], candidates: Iterable[Any]) -> _Found | None:
        for candidate in candidates:
            if self.deadline.is_over:
                break
            if found := attempt(candidate):
                return found
        return None

    def _try(self, scenario: Scenario) -> _Found | None:
        with contextlib.suppress(BadOracle):
            return self._fails(self.references.question(self.case, scenario))
        return None

    def _fails(self, question: Question) -> _Found | None:
        """The steps up to its failure, if that is of the kind that was graded."""
        self.caller.allow(self.deadline.left)
        failure = question.put(self.caller)
        if failure and (failure.outcome, failure.raised) == (self.result.outcome, self.result.raised):
            return question.scenario[: failure.steps], failure
        return None


def _size(value: Any) -> tuple[int, str]:
    """An order in which what is shorter to write comes first."""
    try:
        text = ascii(value)
    except ValueError:  # Python will not write out a very long int
        text = str(encode(value))
    return len(text), text


def _start(scenario: Scenario) -> int:
    """The number of the step that builds the object."""
    return next(number for number, step in enumerate(scenario) if step.name == SUBJECT)


def _with_fewer_steps(scenario: Scenario) -> Iterator[Scenario]:
    """Without runs of its calls, the longest first."""
    first = _start(scenario) + 1
    run = len(scenario) - first - 1
    while run > 0:
        yield from (scenario[:at] + scenario[at + run :] for at in range(first, len(scenario) - run, max(1, run // 2)))
        run = run // 2 if run > 4 else run - 1


def _arguments(step: Step) -> list[tuple[str, Any]]:
    """The arguments of a method's call, each with its place."""
    if step.action is not Action.CALL or step.name:
        return []
    given = {**{str(index): value for index, value in enumerate(step.args)}, **step.kwargs}
    return [(f"{step.target} {place}", value) for place, value in given.items()]


class _Seen:
    """What was generated in each place, to be tried in the place of something longer."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        starts = {_size((step.args, step.kwargs)): step for step in steps if step.name == SUBJECT}
        self._starts = [starts[size] for size in sorted(starts)]
        self._values: dict[str, dict[tuple[int, str], Any]] = defaultdict(dict)
        for place, value in itertools.chain.from_iterable(map(_arguments, steps)):
            self._values[place][_size(value)] = value

    def with_simpler_start(self, scenario: Scenario) -> Iterator[Scenario]:
        at = _start(scenario)
        for start in self._starts[: 4 * _SIMPLER]:
            if _size((start.args, start.kwargs)) < _size((scenario[at].args, scenario[at].kwargs)):
                yield (*scenario[:at], start, *scenario[at + 1 :])

    def with_simpler_values(self, scenario: Scenario) -> Iterator[Scenario]:
        """With one value replaced wherever it occurs, since a key that is put must be the key that is read."""
        places = defaultdict(list)
        for place, value in itertools.chain.from_iterable(map(_arguments, scenario)):
            places[_size(value)].append(self._values[place])
        for size, seen in places.items():
            simpler = sorted(other for other in seen[0] if other < size and all(other in values for values in seen))
            yield from (
                tuple(_replaced(step, size, seen[0][other]) for step in scenario) for other in simpler[:_SIMPLER]
            )


def _replaced(step: Step, old: tuple[int, str], new: Any) -> Step:
    if not _arguments(step):
        return step
    args = [new if _size(value) == old else value for value in step.args]
    return replace(
        step, args=args, kwargs={name: new if _size(value) == old else value for name, value in step.kwargs.items()}
    )
