"""The calls that a suite makes. The recorder's answer is untrusted, so whatever makes no sense is left out."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from heldout.behaviour.reading import Sources
from heldout.behaviour.subjects import SELF, Calls, Form, Passing, Place, Subject, SubjectCall, SubjectParameter, whole
from heldout.behaviour.suite import ChangedTestResults, ChangedTests, read_judged, run_suite
from heldout.deadline import Deadline
from heldout.errors import MeasureError
from heldout.script import Script
from heldout.spelling import checked_name
from heldout.worker.scenario import modules_of
from heldout.worker.values import NotPlain, decode

_UNREADABLE = (NotPlain, KeyError, TypeError, ValueError, IndexError, AttributeError, RecursionError)


@dataclass(frozen=True, eq=False)
class Seed:
    """A recorded scenario."""

    calls: Calls
    reaches: frozenset[Place]  # functions of the wanted files
    test: str | None = None  # the test that made it, if the change adds or edits that
    inner: bool = False  # the project made these calls itself, on behalf of a test


@dataclass(frozen=True)
class RecordedSuite:
    subjects: list[Subject]
    seeds: list[Seed]
    reached: Mapping[str, frozenset[Place]]  # by each changed test; under "" by the others
    judged: ChangedTestResults
    hypothesis: bool  # the project has it


@dataclass
class Subjects:
    """Subjects by their signature, so that two versions of a project share those that they have in common."""

    _known: dict[object, Subject] = field(default_factory=dict)

    def shared(self, subject: Subject) -> Subject:
        signature = tuple((each.name, each.passing, each.required) for each in subject.parameters)
        known = self._known.setdefault((subject.owner, subject.form, subject.attribute, signature), subject)
        known.direct |= subject.direct
        known.unordered |= subject.unordered
        return known


def modules_in(seeds: Sequence[Seed]) -> list[str]:
    return list(modules_of(tuple(call.step for seed in seeds for call in seed.calls)))


@dataclass(frozen=True)
class RecordingPlan:
    """Which tests to record, and which first."""

    changed: ChangedTests = field(default_factory=ChangedTests)  # these come first
    words: Sequence[str] = ()  # then the files that have most of these
    aims: Sequence[Place] = ()  # a test that reaches none of these functions counts against its neighbours
    half: int | None = None  # 0 or 1: only this half of the tests
    whole_files: Sequence[str] = ()  # are in both halves
    most_alike: int = 150  # scenarios that call and reach the same functions


def record(
    sources: Sources,
    wanted: Sequence[str],
    pytest_args: Sequence[str],
    plan: RecordingPlan,
    deadline: Deadline,
    share: float,
) -> dict[str, Any]:
    """Run the suite for about that `share` of the time. `wanted` are those of the `sources` that matter."""
    request = vars(plan) | {"do": "record", "sources": sources.paths, "wanted": wanted}
    answer = run_suite(sources.project, {}, request, (*pytest_args, "--assert=plain"), plan.changed, deadline, share)
    if answer is None:
        raise MeasureError("The tests crashed or hung while their calls were being recorded. Name fewer after `--`.")
    return answer


def read_recording(answer: Mapping[str, Any], sources: Sources, known: Subjects | None = None) -> RecordedSuite:
    subjects: dict[int, Subject] = {}
    known, seeds, reached = known or Subjects(), [], {}
    for number, each in enumerate(_listed(answer.get("subjects"))):
        with contextlib.suppress(*_UNREADABLE):
            if (subject := _read_subject(each)).is_callable and (subject.path is None or subject.path in sources):
                subject.unordered = bool(subject.path and sources.file(subject.path).lists_a_set(subject.line))
                subjects[number] = known.shared(subject)
                subjects[number].reaches |= _places(each["reaches"], sources)
    for each in _listed(answer.get("scenarios")):
        with contextlib.suppress(*_UNREADABLE):
            if (seed := _read_seed(each, subjects, sources)).calls:
                seeds.append(seed)
    with contextlib.suppress(*_UNREADABLE):
        reached = {str(test): _places(places, sources) for test, places in answer["reached"].items()}
    return RecordedSuite(list(subjects.values()), seeds, reached, read_judged(answer), answer.get("hypothesis") is True)


def _listed(data: Any) -> list[Any]:
    return data if isinstance(data, list) else []


def _places(data: Any, sources: Sources) -> frozenset[Place]:
    return frozenset((path, int(line)) for path, line in data if path in sources)


def _read_subject(data: Mapping[str, Any]) -> Subject:
    form = Form(data["form"])
    parameters = [SubjectParameter(SELF)] if form.has_receiver else []
    parameters += [
        SubjectParameter(
            checked_name(each["name"]),
            Passing[each["kind"]],
            bool(each["required"]) and not each["kind"].startswith("VAR"),
            _writable([each["default"]] if "default" in each else []),
            _writable(each["hinted"]),
            bool(each.get("closed")),
        )
        for each in data["parameters"]
    ]
    module, name = map(checked_name, data["owner"].split(":"))
    flags: dict[str, Any] = {flag: bool(data[flag]) for flag in ("direct", "unlisted", "awaits", "enters")}
    attribute = data["attribute"] and checked_name(data["attribute"])
    return Subject(f"{module}:{name}", form, attribute, tuple(parameters), data["path"], int(data["line"]), **flags)


def _writable(encoded: list[Any]) -> tuple[Any, ...]:
    values = []
    for data in encoded:
        with contextlib.suppress(NotPlain):
            Script().spell(value := decode(data))
            values.append(value)
    return tuple(values)


def _read_seed(data: Mapping[str, Any], subjects: Mapping[int, Subject], sources: Sources) -> Seed:
    reaches: dict[SubjectCall, frozenset[Place]] = {}
    for each in data["calls"]:
        with contextlib.suppress(*_UNREADABLE):
            subject = subjects[each["subject"]]
            passed = [p.name for p in subject.parameters if p.required or p.name in each["arguments"]]
            arguments = {name: decode(each["arguments"][name]) for name in passed}
            call = SubjectCall(subject, arguments, checked_name(each["name"]), recorded=True)
            if call.request and call.uses is not None:
                reaches[call] = _places(each["reaches"], sources)
    calls = whole(reaches)
    for call in calls:
        call.subject.calls.append(call)
        call.subject.reaches |= reaches[call]
    test = data["test"] and str(data["test"])
    return Seed(calls, frozenset().union(*(reaches[call] for call in calls)), test, data["inner"] is True)
