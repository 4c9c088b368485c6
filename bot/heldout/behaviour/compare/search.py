"""Varies the recorded scenarios towards the changed lines, and collects those on which the two sides differ.

It leaves a function once a few thousand variations reach nothing new. `--seed N` tries other inputs. A faster machine
tries more, so two runs may differ. Input that breaks a habit of the suite may break a precondition, so it counts only
if the code has a line for it, or if it is zero, empty or a tie.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from heldout.behaviour.compare.causes import Causes
from heldout.behaviour.compare.changes import BASE, HEAD, SIDES, Changed
from heldout.behaviour.divergence import Divergence, divergences
from heldout.behaviour.explorer import Aim, Explorer, Sample
from heldout.behaviour.outcomes import Raised
from heldout.behaviour.reading import Sources
from heldout.behaviour.recording import Seed
from heldout.behaviour.runner import InputRunner
from heldout.behaviour.subjects import Calls, Place
from heldout.behaviour.values.shapes import distinct
from heldout.behaviour.variation import Focus
from heldout.deadline import Deadline
from heldout.mutation.options import Progress

_ROUND, _LEAST_BATCH = 400, 60  # variations for all the functions together, and for one
_SECONDS_EACH = 0.003  # a smaller batch would cost less than its fork
# Variations that find nothing new, after which a function is left.
_PATIENCE = 6000
_SHORT_PATIENCE = 1500  # once it has shown a difference, or while no input has entered it
_MOST_LITERALS = 60
_KEPT = 3  # divergences of one outline


@dataclass(frozen=True, eq=False)
class Found:
    divergence: Divergence
    seed: Seed
    cost: int


@dataclass
class Search:
    explorer: Explorer
    causes: Causes
    new_runners: Callable[[], Sequence[InputRunner]]  # for each side, with another hash seed; always the same ones
    found: dict[object, list[Found]] = field(default_factory=dict)  # by outline, the plainest first
    inputs: int = 0
    unvaried: set[Changed] = field(default_factory=set)  # for want of time
    unsettled: set[Changed] = field(default_factory=set)  # seen to differ, with no time to make sure
    _symptoms: set[object] = field(default_factory=set)
    _showing: tuple[set[Place], ...] = field(default_factory=lambda: (set(), set()))  # lines that a divergence ran

    def divergence_of(self, sample: Sample) -> Divergence | None:
        """Its first divergence, if it is on input that the code is meant for."""
        first = next(divergences(sample.calls, *sample.runs), None)
        is_fair = first and self.explorer.is_meant(Sample(first.needed, sample.runs, sample.seed), bare=True)
        return first if is_fair else None

    def note(self, samples: Iterable[Sample]) -> None:
        promising: dict[object, list[Found]] = {}
        for sample in samples:
            divergence = self.divergence_of(sample)
            if divergence or (sample.is_whole and all(run.fits for run in sample.runs) and not _only_crashes(sample)):
                self.inputs += 1
                self.causes.count(sample, differs=not sample.runs[BASE].agrees_with(sample.runs[HEAD]))
            if divergence:
                outline, cost = self.causes.outline(divergence), self.explorer.cost(divergence.needed)
                if sum(each.cost <= cost for each in self.found.get(outline, ())) < _KEPT:
                    promising.setdefault(outline, []).append(Found(divergence, sample.seed, cost))
        # Only these are worth the price of watching for the clock and chance.
        again = [(each.divergence.needed, each.seed) for kept in promising.values() for each in _plainest(kept)]
        self.unsettled = {self.causes.cause_of(kept[0].divergence).function for kept in promising.values()}
        for sample in self.explorer.replay(again, watched=True, until=Deadline.after(1)):
            if divergence := self.divergence_of(sample):
                self._keep(Found(divergence, sample.seed, self.explorer.cost(divergence.needed)))
        self.unsettled = set()

    def _keep(self, found: Found) -> None:
        outline, function = self.causes.outline(found.divergence), self.causes.cause_of(found.divergence).function
        self.found[outline] = _plainest([*self.found.get(outline, ()), found])
        self._symptoms.add((found.divergence.shift, function))
        for side in SIDES:
            self._showing[side].update(function.lines(side))
        self.new_runners()  # they may be slow to start, which must not take the time that is kept for showing

    def run(self, aims: Mapping[Aim, Changed], deadline: Deadline, progress: Progress) -> None:
        """Go on until the time is up, or nothing new has come for a long while."""
        quiet = dict.fromkeys(aims, 0)  # variations since each last led to something new
        self.unvaried = set(aims.values())
        while quiet:
            count = max(_LEAST_BATCH, _ROUND // len(quiet))
            for aim in list(quiet):
                if deadline.is_over:
                    return
                progress("Comparing with the base", self.inputs, 0)
                known = self.explorer.arcs_found, len(self._symptoms)
                earlier, seconds = self.explorer.variations, min(count * _SECONDS_EACH, deadline.left / 2)
                samples = self.explorer.vary(aim, count, seconds, least=_LEAST_BATCH)
                tries = max(count, self.explorer.variations - earlier)
                self.note(samples)
                self.unvaried.discard(aims[aim])
                is_new = known != (self.explorer.arcs_found, len(self._symptoms))
                quiet[aim] = 0 if is_new else quiet[aim] + max(len(samples), tries // 2)
                has_shown = any(not aim.lines[side].isdisjoint(self._showing[side]) for side in SIDES)
                if quiet[aim] > (_SHORT_PATIENCE if has_shown or not aim.paths else _PATIENCE):
                    del quiet[aim]

    def attempt(self, seed: Seed, scenarios: list[Calls]) -> Iterator[Divergence]:
        samples = self.explorer.replay([(calls, seed) for calls in scenarios], watched=True, until=Deadline.after(1))
        return filter(None, map(self.divergence_of, samples))


def _only_crashes(sample: Sample) -> bool:
    """As a route does when it is called without its framework. Agreeing on that says nothing."""
    outcomes = (sample.runs[BASE].at((number, ())) for number in range(len(sample.calls)))
    return all(isinstance(each, Raised) and not each.deliberate for each in outcomes)


def _plainest(found: Iterable[Found]) -> list[Found]:
    return sorted(found, key=lambda each: each.cost)[:_KEPT]


def aim_at(function: Changed, sides: Sequence[Sources], samples: Sequence[Sample], causes: Causes) -> Aim:
    around = tuple(function.around(side) for side in SIDES)
    own = [
        value
        for side in SIDES
        for path, line in sorted(function.places(side))
        for value in sides[side].file(path).literals(line)
    ]
    seeds = [each for each in samples if each.reaches(around) or function in causes.classes_of(each.calls, each.runs)]
    callers = {
        call.subject
        for each in seeds
        for call in each.calls
        if not call.subject.reaches.isdisjoint(function.places(HEAD) | function.places(BASE))
    }
    if not seeds:  # a call that no test makes, such as a copy, may still get there
        kind = function.name.rpartition(".")[0]
        seeds = [each for each in samples if any(_is_of(name, kind) for name in each.runs[HEAD].kinds.values())]
        seeds = seeds or [
            each for each in samples if any(path == function.paths[HEAD] for path, _ in each.runs[HEAD].lines)
        ]
    lines = tuple(frozenset(function.lines(side)) for side in SIDES)
    # The diff's own literals count for as much as all the others.
    own = distinct(own)[:_MOST_LITERALS]
    literals = [*function.literals * max(1, len(own) // max(1, len(function.literals))), *own]
    return Aim(lines, around, Focus(literals, callers), seeds)


def _is_of(class_name: str, name: str) -> bool:
    return class_name.partition(":")[2] == name
