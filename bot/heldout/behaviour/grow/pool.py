"""Many inputs of one subject, with what the real code does on each, and which of them a test may rest on."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from heldout.behaviour.outcomes import Outcome, Raised, Returned, read_outcome
from heldout.behaviour.reading import File
from heldout.behaviour.subjects import Call, Subject
from heldout.behaviour.values.domain import Domain
from heldout.behaviour.values.scalars import Clues, Strays
from heldout.behaviour.workers import Experiment, InputRunner
from heldout.sandbox.channel import Message
from heldout.worker.values import NotPlain

Arc = tuple[str, int, int]  # a path, and a step from one line of it to the next; 0 is the way in or out
_VARIATIONS = 3  # for each example that Hypothesis draws
_MOST_BASES = 12
_MOST_REPEATED = 400
_RESTARTS = 3
_LONGEST_RUN = 20.0
_UNSTEADY = "does not always give the same result for the same arguments"
_OUTSIDE = {
    "io": "does I/O",
    "clock": "reads the clock",
    "chance": "uses randomness",
    "environment": "reads the environment",
}


class LeftAlone(Exception):
    """A subject gets no tests. The message says why, completing a sentence that starts with the subject's name."""


@dataclass(frozen=True)
class InputRunners:
    """The two processes in which inputs are tried, with the project's source files and the time allowed."""

    runner: InputRunner
    other_runner: InputRunner  # hashes strings differently
    file: Callable[[str], File]
    deadline: float

    def run(self, subject: Subject, scripts: Sequence[Message], *, other: bool = False, **how: Any) -> list[Message]:
        texts = [*(script["setup"] + "\n" + script["call"] for script in scripts), *how.get("checks", ())]
        experiment = Experiment(subject.names.rough_imports(texts), scripts, **how)
        seconds = max(1.0, min(_LONGEST_RUN, self.deadline - time.monotonic()))
        return (self.other_runner if other else self.runner).run(experiment, seconds)


@dataclass(frozen=True, eq=False)
class Sample:
    call: Call
    script: Message
    outcome: Outcome
    arcs: frozenset[Arc]
    answer: Any = None  # the outcome as it came, for exact comparison
    strays: Strays = field(default_factory=Strays)

    @property
    def plainness(self) -> tuple[int, int, int, str]:
        """A sort key that puts first the input most like the suite's own, and then the shortest."""
        return *self.strays, len(self.script["setup"]) + len(self.script["call"]), self.script["setup"]

    def runs(self, path: str, lines: frozenset[int]) -> bool:
        return not lines or any(arc[2] in lines and arc[0] == path for arc in self.arcs)


@dataclass(frozen=True)
class Pool:
    subject: Subject
    domain: Domain
    recorded: list[Sample]
    near: list[Sample]  # drawn from the strategies that a written test would use
    samples: list[Sample]  # all of them, plainest first
    trusted: list[Sample]  # likewise
    unordered: bool  # its result lists a set


def essence(answer: Message) -> Any:
    return answer.get("views"), answer.get("raised")


class _Explorer:
    def __init__(self, subject: Subject, runners: InputRunners) -> None:
        self._subject, self._runners = subject, runners
        self._traced = sorted({path for path, _ in subject.reaches} | ({subject.path} if subject.path else set()))
        self.samples: dict[tuple[str, str], Sample | None] = {}

    def observe(self, calls: Iterable[Call], most: int | None = None) -> list[Sample]:
        """The samples for `calls`, trying at most so many new ones."""
        keys, pending = [], list[tuple[Call, Message]]()
        for call in calls:
            with contextlib.suppress(NotPlain, IndexError):
                script = self._subject.script(call)
                keys.append(_key(script))
                if keys[-1] not in self.samples and len(script["setup"]) < 4000:
                    self.samples[keys[-1]] = None
                    pending.append((call, script))
            if len(pending) == most:
                break
        for _ in range(_RESTARTS):
            if pending:
                answers = self._runners.run(self._subject, [script for _, script in pending], traced=self._traced)
                self._keep(pending, answers)
                pending = pending[len(answers) + 1 :]  # the next one crashed or hung
        return list(filter(None, map(self.samples.get, dict.fromkeys(keys))))

    def _keep(self, tried: list[tuple[Call, Message]], answers: list[Message]) -> None:
        known: list[Arc] = []
        for (call, script), answer in zip(tried, answers, strict=False):
            if answer.get("outside"):
                raise LeftAlone(_OUTSIDE.get(str(answer["outside"]), _OUTSIDE["io"]))
            try:
                known += [(str(path), int(start), int(end)) for path, start, end in answer["new"]]
                arcs = frozenset(known[number] for number in answer["arcs"])
            except (KeyError, TypeError, ValueError, IndexError):
                raise LeftAlone("disturbs the process that runs it") from None
            self.samples[_key(script)] = Sample(call, script, read_outcome(answer), arcs, essence(answer))


def _key(script: Message) -> tuple[str, str]:
    return script["setup"], script["call"]


def pathfinders(samples: Iterable[Sample], known: Iterable[Arc] = ()) -> list[Sample]:
    """The samples that take a step from line to line that none before them took."""
    seen, found = set(known), []
    for sample in samples:
        if not sample.arcs <= seen:
            seen |= sample.arcs
            found.append(sample)
    return found


def _returning(samples: Iterable[Sample]) -> list[Sample]:
    return sorted((each for each in samples if isinstance(each.outcome, Returned)), key=lambda each: each.plainness)


def _clues(subject: Subject, file: Callable[[str], File]) -> Callable[[str], Clues]:
    own = [(subject.path, subject.line)] if subject.path else []
    places = dict.fromkeys([*own, *sorted(subject.reaches)])
    found = {repr(value): value for path, line in places for value in file(path).literals(line)}
    literals = tuple(found.values())[:80]
    return lambda name: Clues(literals, tuple(v for path, line in own for v in file(path).compared_with(line, name)))


def replay(subject: Subject, runners: InputRunners) -> list[Sample]:
    """Make the suite's own calls again, or raise LeftAlone."""
    if not subject.calls:
        raise LeftAlone("gets arguments that a test cannot build")
    samples = _Explorer(subject, runners).observe(subject.calls)
    if not any(sample.outcome for sample in samples):
        raise LeftAlone("is too slow to try on many inputs, or its arguments cannot be built again")
    if not any(_is_answer(sample.outcome) for sample in samples):
        raise LeftAlone("fails when the suite's calls are made again, outside their tests")
    return samples


def explore(subject: Subject, runners: InputRunners, examples: int, seed: int) -> Pool:
    """Try a subject on recorded, drawn and varied inputs. Raises LeftAlone if it is no pure function of them."""
    explorer = _Explorer(subject, runners)
    recorded = explorer.observe(subject.calls)
    if not (returning := _returning(recorded) or [sample for sample in recorded if _is_answer(sample.outcome)]):
        raise LeftAlone(_UNSTEADY)
    domain = Domain(subject, [sample.call for sample in returning], _clues(subject, runners.file))

    def vary(bases: list[Sample], most: int) -> None:
        explorer.observe(domain.variations([sample.call for sample in bases[:_MOST_BASES]]), most)

    near = explorer.observe(domain.near(examples // 3, seed))
    explorer.observe(domain.far(examples - examples // 3, seed))
    vary(list(dict.fromkeys([*pathfinders(returning), *returning[:3]])), _VARIATIONS * examples)
    # Branches that the suite's calls did not take have boundaries of their own, and small inputs meet them exactly.
    taken = {arc for sample in returning for arc in sample.arcs}
    found = _returning(_ranked(explorer.samples, domain).values())
    vary([*found[:2], *pathfinders(found, taken)], examples)

    ranked = _ranked(explorer.samples, domain)
    recorded, near = ([ranked[_key(each.script)] for each in group] for group in (recorded, near))
    samples = sorted(ranked.values(), key=lambda sample: sample.plainness)
    trusted = _trusted(samples, recorded)
    _require_determinism(subject, runners, trusted)
    unordered = bool(subject.path and runners.file(subject.path).lists_a_set(subject.line))
    return Pool(subject, domain, recorded, near, samples, trusted, unordered)


def _ranked(samples: Mapping[tuple[str, str], Sample | None], domain: Domain) -> dict[tuple[str, str], Sample]:
    return {key: replace(each, strays=domain.strays(each.call)) for key, each in samples.items() if each}


def _trusted(samples: list[Sample], recorded: list[Sample]) -> list[Sample]:
    """Inputs that the code was evidently meant for. On the others, a correct rewrite may do as it likes.

    An input that breaks a firm habit of the suite counts only if the code has a branch for it that tamer inputs miss.
    """
    trusted: list[Sample] = []
    taken: set[Arc] = set()
    for firm, group in itertools.groupby(samples, key=lambda sample: sample.strays.firm):
        level = [
            sample
            for sample in group
            if (isinstance(sample.outcome, Raised) and sample.outcome.deliberate and (not firm or sample in recorded))
            or (isinstance(sample.outcome, Returned) and not firm)
            or (firm and not sample.arcs <= taken and _is_answer(sample.outcome))
        ]
        trusted += level
        taken.update(*(sample.arcs for sample in level))
    return trusted


def _is_answer(outcome: Outcome) -> bool:
    return isinstance(outcome, Returned) or (isinstance(outcome, Raised) and outcome.deliberate)


def _require_determinism(subject: Subject, runners: InputRunners, samples: list[Sample]) -> None:
    """Run samples again, backwards and in another process, to show up hidden state, addresses and set order."""
    again = samples[:: -1 - len(samples) // _MOST_REPEATED]
    answers = runners.run(subject, [sample.script for sample in again], other=True)
    for sample, answer in zip(again, answers, strict=False):
        if "late" not in answer and essence(answer) != sample.answer:
            raise LeftAlone(_UNSTEADY)
