"""The calls that a suite makes. The recorder's answer is untrusted, so whatever makes no sense is left out."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from heldout.behaviour.budget import open_copy_until
from heldout.behaviour.reading import Sources
from heldout.behaviour.subjects import SELF, Calls, Form, Passing, Place, Subject, SubjectCall, SubjectParameter, whole
from heldout.behaviour.suite import ENDING_SECONDS, OVERRUN, SuiteResults, read_judged, talk_to
from heldout.deadline import Deadline
from heldout.errors import MeasureError
from heldout.sandbox.channel import WorkerLost
from heldout.script import Script
from heldout.spelling import checked_name
from heldout.worker import WorkerModule
from heldout.worker.scenario import modules_of
from heldout.worker.values import NotPlain, decode

_UNREADABLE = (NotPlain, KeyError, TypeError, ValueError, IndexError, AttributeError, RecursionError)
_MOST_ALIKE = 3000  # scenarios that call and reach the same functions: so it is known which inputs the tests use


@dataclass(frozen=True, eq=False)
class Seed:
    """A recorded scenario."""

    calls: Calls
    reaches: frozenset[Place]  # functions of the wanted files
    test: str | None = None  # the test that made it, if the change adds or edits that, or it failed
    inner: bool = False  # the project made these calls itself, on behalf of a test


@dataclass(frozen=True)
class RecordedSuite:
    subjects: list[Subject]
    seeds: list[Seed]
    judged: SuiteResults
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


def record_all(
    sources: Sources, wanted: Sequence[str], pytest_args: Sequence[str], deadline: Deadline, share: float
) -> RecordedSuite:
    """Run the suite for that `share` of the time that copying and `setup` leave. `wanted` are the files that matter."""
    plan = {"do": "record", "sources": sources.paths, "wanted": wanted, "most_alike": _MOST_ALIKE}
    with open_copy_until(sources.project, deadline) as copy, talk_to(copy, WorkerModule.SUITE, 0) as channel:
        seconds = deadline.left * share
        limits = {
            "pytest_args": (*pytest_args, "--assert=plain"),
            "seconds": seconds,
            "most_seconds": OVERRUN * seconds,
        }
        try:
            return read_recording(channel.ask(plan | limits, OVERRUN * seconds + ENDING_SECONDS), sources)
        except WorkerLost:
            raise MeasureError(
                "The tests crashed or hung while their calls were being recorded. Name fewer after `--`."
            ) from None


def read_recording(answer: Mapping[str, Any], sources: Sources, known: Subjects | None = None) -> RecordedSuite:
    subjects: dict[int, Subject] = {}
    known, seeds = known or Subjects(), []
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
    return RecordedSuite(list(subjects.values()), seeds, read_judged(answer), answer.get("hypothesis") is True)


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
