"""Many inputs of one function, with what the real code does on each, and which of them a test may rest on."""

import contextlib
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from heldout.behaviour.explorer import Sample
from heldout.behaviour.grow.signature import Signature
from heldout.behaviour.habits import clues_of
from heldout.behaviour.outcomes import OUTSIDE, Arc, Opaque, Outcome, Raised, Run, Value
from heldout.behaviour.recording import Seed
from heldout.behaviour.runner import Mutated
from heldout.behaviour.study import Study
from heldout.behaviour.subjects import Form, Subject, SubjectCall
from heldout.behaviour.values.domain import Domain
from heldout.behaviour.values.scalars import BrokenHabits
from heldout.sandbox.channel import Message
from heldout.worker.values import NotPlain

_VARIATIONS = 3  # for each example that Hypothesis draws
_MOST_BASES = 12
_MOST_RECORDED = 150
_MOST_REPEATED = 400
_LONGEST_SETUP = 4000
_UNSTEADY = "does not always give the same result for the same arguments"
_DRAWN = Seed((), frozenset())


class LeftAlone(Exception):
    """A subject gets no tests. The message says why, completing a sentence that starts with the subject's name."""


@dataclass(frozen=True, eq=False)
class TriedCall:
    """One call of the function."""

    call: SubjectCall
    setup: str  # its arguments as variables
    run: Run
    broken_habits: BrokenHabits = field(default_factory=BrokenHabits)

    @cached_property
    def sample(self) -> Sample:
        return Sample((self.call,), (self.run,), _DRAWN)

    @property
    def arcs(self) -> frozenset[Arc]:
        return self.run.arcs

    @property
    def is_lazy(self) -> bool:
        return (0, ("drain",)) in self.run.looks

    @cached_property
    def outcome(self) -> Outcome:
        """An iterator counts as the list of its items."""
        return self.run.at((0, ("drain",) if self.is_lazy else ()))

    @property
    def returned(self) -> bool:
        return isinstance(self.outcome, Value | Opaque)

    @property
    def is_answered(self) -> bool:
        return self.returned or (isinstance(self.outcome, Raised) and self.outcome.deliberate)

    @property
    def plainness(self) -> tuple[int, int, int, str]:
        """A sort key that puts first the input most like the suite's own, and then the shortest."""
        return self.broken_habits.firm, self.broken_habits.soft, len(self.setup) + len(self.call.arguments), self.setup


@dataclass(frozen=True)
class InputPool:
    signature: Signature
    domain: Domain
    recorded: list[TriedCall]
    near: list[TriedCall]  # drawn from the strategies that a written test would use
    trials: list[TriedCall]  # all of them, plainest first
    trusted: list[TriedCall]  # likewise

    @property
    def subject(self) -> Subject:
        return self.signature.subject

    def check(
        self, study: Study, trials: Sequence[TriedCall], checks: Sequence[str], mutant: Mutated | None = None
    ) -> list[Message]:
        setups = [trial.setup for trial in trials]
        return study.runner.check(self.signature.names.rough_imports([*setups, *checks]), setups, checks, mutant)


def plain_calls(subject: Subject) -> list[SubjectCall]:
    """The recorded calls of a function, as far as they need no earlier call."""
    if subject.form not in (Form.FUNCTION, Form.STATIC) or subject.awaits or subject.enters:
        return []
    calls = [call for call in subject.calls if not call.uses]
    return calls[:: 1 + len(calls) // _MOST_RECORDED]


class _TriedCalls:
    def __init__(self, signature: Signature, study: Study) -> None:
        self._signature, self._study = signature, study
        self.tried: dict[str, TriedCall | None] = {}

    def observe(self, calls: Iterable[SubjectCall], most: int | None = None) -> list[TriedCall]:
        """The trials of `calls`, making at most so many new ones."""
        keys, pending = [], list[tuple[SubjectCall, str]]()
        for call in calls:
            with contextlib.suppress(NotPlain, IndexError):
                keys.append(key := call.key)
                if key not in self.tried and len(setup := self._signature.setup(call)) < _LONGEST_SETUP:
                    self.tried[key] = None
                    pending.append((call, setup))
            if len(pending) == most:
                break
        for (call, setup), run in zip(
            pending, self._study.runner.replay([(call,) for call, _ in pending]), strict=True
        ):
            if run and run.outside not in (None, OUTSIDE["warning"]):
                raise LeftAlone(run.outside)
            self.tried[call.key] = TriedCall(call, setup, run) if run else None
        return list(filter(None, map(self.tried.get, dict.fromkeys(keys))))


def taking_new_branches(trials: Iterable[TriedCall], known: Iterable[Arc] = ()) -> list[TriedCall]:
    """The trials that take a branch that none before them took."""
    seen, found = set(known), []
    for trial in trials:
        if not trial.arcs <= seen:
            seen |= trial.arcs
            found.append(trial)
    return found


def _returning(trials: Iterable[TriedCall]) -> list[TriedCall]:
    return sorted((each for each in trials if each.returned), key=lambda each: each.plainness)


def replay(signature: Signature, study: Study) -> list[TriedCall]:
    """Make the suite's own calls again, or raise LeftAlone."""
    if not signature.subject.calls:
        raise LeftAlone("gets arguments that a test cannot build")
    trials = _TriedCalls(signature, study).observe(plain_calls(signature.subject))
    if not any(trial.run.steps and trial.run.steps[0] for trial in trials):
        raise LeftAlone("is too slow to try on many inputs, or its arguments cannot be built again")
    if not any(trial.is_answered for trial in trials):
        raise LeftAlone("fails when the suite's calls are made again, outside their tests")
    return trials


def explore(signature: Signature, study: Study, examples: int, seed: int) -> InputPool:
    """Try a function on recorded, drawn and varied inputs. Raises LeftAlone if it is no pure function of them."""
    subject, trials = signature.subject, _TriedCalls(signature, study)
    recorded = trials.observe(plain_calls(subject))
    if not (returning := _returning(recorded) or [trial for trial in recorded if trial.is_answered]):
        raise LeftAlone(_UNSTEADY)
    domain = Domain(subject, [trial.call for trial in returning], clues_of(subject, study.sources.file))

    def vary(bases: list[TriedCall], most: int) -> None:
        trials.observe(domain.variations([trial.call for trial in bases[:_MOST_BASES]]), most)

    near = trials.observe(domain.near(examples // 3, seed))
    trials.observe(domain.far(examples - examples // 3, seed))
    vary(list(dict.fromkeys([*taking_new_branches(returning), *returning[:3]])), _VARIATIONS * examples)
    # Branches that the suite's calls did not take have boundaries of their own, and small inputs meet them exactly.
    taken = {arc for trial in returning for arc in trial.arcs}
    found = _returning(_ranked(trials.tried, domain).values())
    vary([*found[:2], *taking_new_branches(found, taken)], examples)

    ranked = _ranked(trials.tried, domain)
    recorded, near = ([ranked[each.call.key] for each in group] for group in (recorded, near))
    every = sorted(ranked.values(), key=lambda trial: trial.plainness)
    trusted = _trusted(every, recorded)
    _require_determinism(study, trusted)
    return InputPool(signature, domain, recorded, near, every, trusted)


def _ranked(trials: Mapping[str, TriedCall | None], domain: Domain) -> dict[str, TriedCall]:
    return {key: replace(each, broken_habits=domain.broken_habits(each.call)) for key, each in trials.items() if each}


def _trusted(trials: list[TriedCall], recorded: list[TriedCall]) -> list[TriedCall]:
    """Inputs that the code was evidently meant for. On the others, a correct rewrite may do as it likes.

    An input that breaks a firm habit of the suite counts only if the code has a branch for it that usual inputs miss.
    """
    trusted: list[TriedCall] = []
    taken: set[Arc] = set()
    for firm, group in itertools.groupby(trials, key=lambda trial: trial.broken_habits.firm):
        answered = (trial for trial in group if trial.is_answered)
        level = [
            each for each in answered if not firm or not each.arcs <= taken or (each in recorded and not each.returned)
        ]
        trusted += level
        taken.update(*(trial.arcs for trial in level))
    return trusted


def _require_determinism(study: Study, trials: list[TriedCall]) -> None:
    """Run trials again, backwards and in another process, to show up hidden state, addresses and set order."""
    again = trials[:: -1 - len(trials) // _MOST_REPEATED]
    for trial, run in zip(again, study.other_runner.replay([(trial.call,) for trial in again]), strict=True):
        if run and not run.late and not run.agrees_with(trial.run):
            raise LeftAlone(_UNSTEADY)
