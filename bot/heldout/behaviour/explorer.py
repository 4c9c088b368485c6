"""Replays scenarios on one or more versions of the code, and keeps those that reach something new to vary them."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from heldout.behaviour.outcomes import Arc, Run
from heldout.behaviour.recording import Seed
from heldout.behaviour.runner import InputRunner
from heldout.behaviour.subjects import Calls, Place, whole
from heldout.behaviour.variation import Focus, Variation
from heldout.deadline import Deadline

_HOLDERS = 6  # scenarios kept for each arc
_MOST_PATHS = 400  # combinations of arcs kept for each aim
_SEED_ROUNDS = 3
_TRIES_EACH = 5  # variations for each new scenario, at most
_QUICK = 0.002  # seconds; slower scenarios are varied less often
NOT_IN_TIME = "was not tried before the time budget ran out"
Lines = tuple[frozenset[Place], ...]  # for each version


@dataclass(frozen=True, eq=False)
class Sample:
    calls: Calls
    runs: tuple[Run, ...]  # for each version
    seed: Seed  # that it descends from

    def reaches(self, lines: Lines) -> bool:
        return any(not wanted.isdisjoint(run.lines) for wanted, run in zip(lines, self.runs, strict=True))

    @property
    def seconds(self) -> float:
        return max(run.seconds for run in self.runs)

    @property
    def is_whole(self) -> bool:
        """Whether every version went through it, in time and without reaching outside."""
        return not any(run.late or run.outside or len(run.steps) != len(self.calls) for run in self.runs)


@dataclass(eq=False)
class Aim:
    """Some lines that variation is to reach, and what is known of the way there."""

    lines: Lines
    around: Lines  # the functions that hold them
    focus: Focus
    seeds: list[Sample] = field(default_factory=list)  # that come near
    paths: dict[tuple[frozenset[Arc], ...], Sample] = field(default_factory=dict)  # through those functions


class Explorer:
    def __init__(self, runners: Sequence[InputRunner], variation: Variation, *, watched: bool) -> None:
        """`watched`: notice the clock and chance in every scenario, and not only in the recorded ones."""
        self.runners, self.variation, self._watched = runners, variation, watched
        self.habits, self._chance = variation.habits, variation.chance
        self.seeds: list[Sample] = []
        self.left_alone: dict[Seed, str] = {}  # why some of its calls are not replayed
        self.arcs_found = self.variations = 0
        self._holders: list[dict[Arc, list[Sample]]] = [{} for _ in runners]
        self._full: list[set[Arc]] = [set() for _ in runners]
        self._usual_lines: list[set[Place]] = [set() for _ in runners]
        self._tried: set[int] = set()

    def replay(
        self, scenarios: Sequence[tuple[Calls, Seed]], *, watched: bool = False, until: Deadline | None = None
    ) -> list[Sample]:
        """Run scenarios on every version at once. One that crashed a runner, or for which time ran out, is left out."""

        def on(runner: InputRunner) -> list[Run | None]:
            calls, watch = [calls for calls, _ in scenarios], watched or self._watched
            return runner.replay(calls, watched=watch, until=until)

        with ThreadPoolExecutor(len(self.runners)) as threads:
            rows = zip(scenarios, zip(*threads.map(on, self.runners), strict=True), strict=True)
        return [Sample(calls, tuple(filter(None, runs)), seed) for (calls, seed), runs in rows if all(runs)]

    def replay_recorded(self, seeds: Sequence[Seed], until: Deadline) -> list[Sample]:
        """Replay recorded scenarios, as many as time allows. A call that is slow or reaches outside is dropped."""
        pending, replayed = [(seed.calls, seed) for seed in seeds], []
        for _ in range(_SEED_ROUNDS):
            samples, pending = self.replay(pending, watched=True, until=until), []
            for sample in samples:
                if sample.is_whole:
                    replayed.append(sample)
                    continue
                why = next((run.outside for run in sample.runs if run.outside), "is too slow to try on many inputs")
                self.left_alone.setdefault(sample.seed, why)
                at = min(len(run.steps) for run in sample.runs)
                if at < len(sample.calls) and (rest := whole((*sample.calls[:at], *sample.calls[at + 1 :]))):
                    pending.append((rest, sample.seed))
        if until.is_over:
            reached = {*self.left_alone, *(sample.seed for sample in replayed)}
            self.left_alone |= {seed: NOT_IN_TIME for seed in seeds if seed not in reached}
        for sample in replayed:
            self._tried.add(_key(sample.calls))
            for run in sample.runs[:1] if sample.runs[0].fits else sample.runs[1:]:
                self.habits.learn(sample.calls, run)
        self.seeds += replayed
        self.keep(replayed)
        return replayed

    def vary(self, aim: Aim, count: int, seconds: float, *, least: int = 0) -> list[Sample]:
        """Make `count` variations and try the new ones, or as many as should take `seconds`.

        Most variations of a single number are not new. It makes more of them if that gives the `least` worth a fork.
        """
        scenarios: list[tuple[Calls, Seed]] = []
        parents, spent = self._parents(aim), 0.0
        for made in range(max(count, _TRIES_EACH * least) if parents else 0):
            if made >= count and len(scenarios) >= least:
                break
            self.variations += 1
            parent, other = (self._chance.choice(self._chance.choice(parents)) for _ in range(2))
            if self._chance.random() * parent.seconds > _QUICK and other.seconds < parent.seconds:
                parent = other
            calls = self.variation.varied(parent.calls, parent.runs[0], aim.focus)
            if calls and (key := _key(calls)) not in self._tried:
                self._tried.add(key)
                scenarios.append((calls, parent.seed))
                if (spent := spent + parent.seconds) > seconds:
                    break
        samples = self.replay(scenarios, until=Deadline.after(3 * seconds))
        self.keep(samples)
        for sample in samples:
            self._note_path(aim, sample)
        return samples

    def keep(self, samples: Iterable[Sample]) -> None:
        for sample in (each for each in samples if each.is_whole):
            for run, holders, full, usual in zip(
                sample.runs, self._holders, self._full, self._usual_lines, strict=True
            ):
                if not run.lines <= usual and not self.habits.broken_by(sample.calls).firm:
                    usual |= run.lines
                # Most scenarios take only arcs that have their fill of holders.
                for arc in run.arcs if self._chance.random() < 0.1 else run.arcs - full:
                    held = holders.get(arc)
                    if held is None:
                        held = holders[arc] = []
                        self.arcs_found += 1
                    if len(held) < _HOLDERS:
                        held.append(sample)
                        continue
                    full.add(arc)
                    if sample.seconds < held[0].seconds:
                        held[0] = sample

    def _note_path(self, aim: Aim, sample: Sample) -> None:
        if len(aim.paths) < _MOST_PATHS and sample.is_whole and sample.reaches(aim.around):
            sides = zip(sample.runs, aim.around, strict=True)
            path = tuple(frozenset(arc for arc in run.arcs if (arc[0], arc[2]) in lines) for run, lines in sides)
            aim.paths.setdefault(path, sample)

    def _parents(self, aim: Aim) -> list[Sequence[Sample]]:
        """Groups of scenarios to vary. Each group is as likely, so that a rare arc gets as much as a common one."""
        by_arc = [
            held
            for holders, lines in zip(self._holders, aim.around, strict=True)
            for arc, held in holders.items()
            if (arc[0], arc[2]) in lines
        ]
        there = [held for held in by_arc if held[0].reaches(aim.lines)]
        seeds = [each for each in aim.seeds if each.reaches(aim.lines)]
        paths = list(aim.paths.values())
        # Other branches of the same files set up the state that the aim then meets.
        near = {each.seed for each in aim.seeds}
        far = list(
            dict.fromkeys(held[0] for holders in self._holders for held in holders.values() if held[0].seed in near)
        )
        share = max(1, len(by_arc) // 2)
        return [*by_arc, *there, *[group for group in (aim.seeds, seeds, paths, far) if group] * share]

    def is_meant(self, sample: Sample, *, bare: bool = False) -> bool:
        """Whether the code is evidently meant for this input. On any other, a correct rewrite may do as it likes.

        It may break a firm habit of the suite only if the code has a line for it that usual input does not reach.
        With `bare`, zero, empty values and ties are taken to be fair input anyway.
        """
        if _goes_on_after_a_shallow_copy(sample.calls):
            return False
        broken = self.habits.broken_by(sample.calls)
        if broken.firm <= (broken.bare if bare else 0):
            return True
        return any(not run.lines <= usual for run, usual in zip(sample.runs, self._usual_lines, strict=True))

    def cost(self, calls: Calls) -> int:
        """How hard a scenario is to read and to believe."""
        broken = self.habits.broken_by(calls)
        return sum(len(call.request) - len(call.name) for call in calls) + 40 * broken.firm + 2 * broken.soft


def _goes_on_after_a_shallow_copy(calls: Calls) -> bool:
    """What such a copy shares with its original is an accident, unless the class has its own `__copy__`."""
    return any(call.subject.owner == "copy:copy" for call in calls[:-1])


def _key(calls: Calls) -> int:
    return hash(tuple(call.request for call in calls))
