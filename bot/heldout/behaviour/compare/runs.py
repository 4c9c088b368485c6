"""The suite runs of a comparison: the change's own tests on each commit, and the base's on each."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from heldout.behaviour.boundary.session import SuiteReply, WatchedSuite, Watching
from heldout.behaviour.boundary.traces import Trace
from heldout.behaviour.compare.askers import Asker
from heldout.behaviour.compare.changes import BASE, HEAD, SIDES, Changed
from heldout.behaviour.compare.new_tests import Files, tests_as_in
from heldout.behaviour.recording import RecordedSuite, Seed, Subjects, read_recording
from heldout.behaviour.subjects import Place
from heldout.behaviour.suite import ChangedTests, SuiteResults, read_judged
from heldout.deadline import Deadline
from heldout.project.layout import is_test_code
from heldout.sandbox.channel import Message

# The tests that ran some lines of a merged file in the public run. None: that is not known.
TestsAt = Callable[[str, Collection[int]], Sequence[str] | None]
# Shares of the time that is left: for the change's tests, the base's, and those that only one side has run by then.
_CHANGED, _SUITE, _CATCHING_UP = 0.15, 0.35, 0.15
_FOR_OTHERS, _FOR_OTHERS_IF_BLIND = 0.15, 0.6  # of the suite's share, for tests that are known to run no changed line
_FIRST = 8  # tests for each hunk, and for each function, that both sides run before any other


@dataclass
class SuiteRuns(contextlib.AbstractContextManager["SuiteRuns"]):
    watching: Sequence[Watching]
    changed: Sequence[Changed]
    files: Files
    tests: ChangedTests
    tests_at: TestsAt
    workers: int
    suites: list[WatchedSuite] = field(init=False)  # with the base's tests; open until the block ends
    recordings: list[RecordedSuite] = field(init=False)  # of those
    new: RecordedSuite = field(init=False)  # of the change's tests, on the merge
    new_on_base: SuiteResults = field(init=False)
    traces: list[dict[str, Trace]] = field(init=False)

    def __post_init__(self) -> None:
        self.suites = [self.open_suite(side, records=True) for side in SIDES]

    def open_suite(
        self, side: int, files: Mapping[str, bytes] = {}, named: Sequence[str] = (), *, records: bool = False
    ) -> WatchedSuite:
        """One with the base's tests. Any but the first hashes strings differently."""
        laid = tests_as_in(self.watching[BASE].sources.project, self.files, BASE) if side == HEAD else {}
        return WatchedSuite(self.watching[side], {**laid, **files}, records, named=named, hash_seed=int(not records))

    def run(self, deadline: Deadline) -> None:
        turns = 1 if self.workers > 1 else 2

        def on(side: int) -> tuple[SuiteReply, SuiteReply]:
            new = self._run_changed(side, deadline.share(_CHANGED / turns))
            request, others = self._suite_request(side)
            return new, self.suites[side].ask(request, deadline.share(_SUITE / turns), other_seconds=others)

        with ThreadPoolExecutor(self.workers) as threads:
            self._new, old = zip(*threads.map(on, SIDES), strict=True)
            known, sides = Subjects(), [each.sources for each in self.watching]
            self.new, self.new_on_base = (
                read_recording(self._new[HEAD].answer, sides[HEAD], known),
                read_judged(self._new[BASE].answer),
            )
            self.recordings = [read_recording(old[side].answer, sides[side], known) for side in (HEAD, BASE)][::-1]
            started = [side for side in SIDES if old[side].answer]
            self.traces = [{trace.test: trace for trace in each.traces} for each in old]
            list(threads.map(lambda side: self._catch_up(side, deadline.share(_CATCHING_UP / turns)), started))

    def _run_changed(self, side: int, until: Deadline) -> SuiteReply:
        """Doctests lie in the code, so they cannot be run on the base."""
        names = {path: each for path, each in self.tests.names.items() if side == HEAD or is_test_code(path)}
        if not (names or self.tests.new_data):
            return SuiteReply()
        laid = tests_as_in(self.watching[HEAD].sources.project, self.files, HEAD) if side == BASE else {}
        only = [] if self.tests.new_data else list(names)
        with WatchedSuite(self.watching[side], laid, records=side == HEAD, only=only) as suite:
            return suite.ask({"do": "changed", "names": names, "new_data": self.tests.new_data}, until)

    def _suite_request(self, side: int) -> tuple[Message, float]:
        groups = []
        for each in (each for each in self.changed if each.definitions[HEAD]):
            hunks = ([line for statement in hunk.statements[HEAD] for line in statement.lines] for hunk in each.hunks)
            groups += [
                self.tests_at(each.paths[HEAD], lines) for lines in (*hunks, [line for _, line in each.around(HEAD)])
            ]
        is_known, is_blind = bool(groups) and None not in groups, self.watching[side].is_blind
        stems = (PurePosixPath(path.removesuffix("/__init__.py")).stem for path in self.watching[side].wanted)
        words = {
            word.strip("_") for word in (*stems, *(part for each in self.changed for part in each.name.split(".")))
        }
        request = {
            "do": "suite",
            "first": sorted({test for tests in filter(None, groups) for test in tests[:: -(-len(tests) // _FIRST)]}),
            "reaching": sorted({test for tests in filter(None, groups) for test in tests}),
            "is_reach_known": is_known and not is_blind,
            "words": sorted(words.union(*(each.words for each in self.changed if each.acts_at_import))),
            "heirs": list(self.watching[side].heirs),
            "half": side,
            "whole_files": sorted({path for pair in self.files for path in pair if path}),
        }
        return request, (_FOR_OTHERS_IF_BLIND if is_blind else _FOR_OTHERS) if is_known else 1

    def _catch_up(self, side: int, until: Deadline) -> None:
        """Run the tests that came near the change on the other side, those that run its lines first."""
        others = [trace for test, trace in list(self.traces[1 - side].items()) if test not in self.traces[side]]
        if others:
            cases = [
                {"test": each.test, "variations": None} for each in sorted(others, key=lambda each: not each.lines)
            ]
            reply = self.suites[side].ask({"do": "cases", "cases": cases}, until)
            self.traces[side] = self.traces[side] | {trace.test: trace for trace in reply.traces}
            earlier, later = self.recordings[side].judged, read_judged(reply.answer)
            judged = replace(
                earlier, passed=(earlier.passed | later.passed) - later.failed, failed=earlier.failed | later.failed
            )
            self.recordings[side] = replace(self.recordings[side], judged=judged)

    def reached(self, side: int) -> frozenset[Place]:
        """The lines of changed functions that any test ran."""
        return frozenset().union(*(trace.lines for trace in (*self.traces[side].values(), *self._new[side].traces)))

    @property
    def _fixed(self) -> frozenset[str]:
        """The base's own tests that fail there, and that the change makes pass."""
        return self.recordings[BASE].judged.failed & self.recordings[HEAD].judged.passed

    @property
    def _asking(self) -> frozenset[str]:
        """A changed test asks for something unless it is seen to pass without the change."""
        return self.new.judged.passed - self.new_on_base.passed

    def askers(self) -> list[Asker]:
        on_base = {trace.test: trace for trace in self._new[BASE].traces}
        new = [
            Asker.of(each, on_base.get(each.test)) for each in self._new[HEAD].traces if each.function in self._asking
        ]
        fixed = (each for each in self.traces[HEAD].values() if each.function in self._fixed)
        return [*new, *(Asker.of(each, self.traces[BASE].get(each.test)) for each in fixed)]

    def asked_seeds(self) -> list[Seed]:
        new = (seed for seed in self.new.seeds if seed.test in self._asking)
        fixed = (seed for seed in self.recordings[BASE].seeds if seed.test in self._fixed)
        return [seed for seed in (*new, *fixed) if seed.reaches]

    def __exit__(self, *error: object) -> None:
        for suite in self.suites:
            suite.close()
