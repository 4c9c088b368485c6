"""Which hidden cases reach which mutants, from one run of each file that records the lines."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from heldout.hidden.run.all_files import parts_of
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.run.workers import CodeUnderTest, Recording
from heldout.mutation.generate.candidate import Candidate

Line = tuple[str, int]  # a path from the project's root, and a line in it


@dataclass(repr=False)
class FileReach:
    """What one file's cases run. It errs towards more: a case that could not be followed reaches everything."""

    cases: Sequence[str]  # ids of results
    by_line: dict[Line, set[str]] = field(default_factory=lambda: defaultdict(set))
    at_import: set[Line] = field(default_factory=set)  # every case reaches these
    unfollowed: set[str] = field(default_factory=set)
    loaded: set[str] = field(default_factory=set)  # the product's files that were imported
    traced: set[str] = field(default_factory=set)  # and those of which a line was seen
    imported: set[str] = field(default_factory=set)  # names and files of modules, for a standby to load ahead

    def reaching(self, candidate: Candidate) -> set[str]:
        path = candidate.mutant.path
        lines = [(path, line) for line in candidate.lines]
        is_unseen = path in self.loaded and not (path in self.traced and candidate.traceable)
        if is_unseen or not self.at_import.isdisjoint(lines):
            return set(self.cases)
        return self.unfollowed.union(*(self.by_line.get(line, ()) for line in lines))

    def running_any_of(self, paths: Collection[str]) -> set[str]:
        """The cases that may run code in these files, other than by importing it."""
        running = (cases for (path, _), cases in self.by_line.items() if path in paths)
        return self.unfollowed.union(*running) if paths else set()


def record_reach(subject: CodeUnderTest, suite: PreparedCases, cases: Sequence[str], paths: Iterable[str]) -> FileReach:
    """Run `cases`, which are of one file. `paths` are followed, and so is the rest of the product."""
    recorder = _ReachRecorder(subject, FileReach(cases, unfollowed=set(cases)), paths)
    recording = replace(subject, recording=Recording(recorder.files, recorder.note))
    for part in parts_of(suite, frozenset(cases), None).values():
        for result in part(recording):
            recorder.end_case(result.id, passed=result.passed)
    return recorder.reach


class _ReachRecorder:
    def __init__(self, subject: CodeUnderTest, reach: FileReach, paths: Iterable[str]) -> None:
        assert subject.provenance
        self.reach, self._sources, self._folder = reach, subject.provenance.sources, subject.project.folder
        product = (file for files in self._sources.values() for file in files)
        self.files = sorted({*product, *(posixpath.join(self._folder, path) for path in paths)})
        self._paths = dict(enumerate(map(self._from_root, self.files)))
        self._lines: set[Line] = set()
        self._lost_case = self._lost_import = False

    def note(self, answer: dict[str, Any]) -> None:
        """Take in an answer, which may have any shape."""
        pairs = _pairs(answer.get("lines"), int)
        lines = {(self._paths[number], line) for number, line in pairs if number in self._paths}
        lost = any(number not in self._paths for number, _ in pairs)
        if "collected" in answer or "loaded" in answer:
            self.reach.at_import |= lines
            self._lost_import |= lost
        else:
            self._lines |= lines
            self._lost_case |= lost
        self.reach.traced.update(path for path, _ in lines)
        for name, _ in _pairs(answer.get("modules"), str):
            self.reach.loaded.update(map(self._from_root, self._sources.get(name, [])[:1]))
        for names in (answer.get("imported_here"), answer.get("imported_in_fork")):
            self.reach.imported.update(map(str, names if isinstance(names, list) else ()))

    def end_case(self, id: str, *, passed: bool) -> None:
        for line in self._lines:
            self.reach.by_line[line].add(id)
        if passed and not (self._lost_case or self._lost_import):
            self.reach.unfollowed.discard(id)
        self._lines, self._lost_case = set(), False

    def _from_root(self, file: str) -> str:
        return posixpath.relpath(file, self._folder or ".")


def _pairs(sent: Any, kind: type) -> list[list[Any]]:
    rows = sent if isinstance(sent, list) else ()
    return [row for row in rows if isinstance(row, list) and list(map(type, row)) == [kind, kind]]
