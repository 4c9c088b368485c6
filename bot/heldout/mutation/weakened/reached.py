"""The mutants that suspect tests reach on the base, each with its twin on the head."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from heldout.model.mutants import MutantStatus
from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.generate.changed import statements_of
from heldout.mutation.generate.scope import Target
from heldout.mutation.run.session import Session
from heldout.mutation.weakened.suspects import Suspects


@dataclass(frozen=True)
class Twins:
    """One mutant on both sides. Its line may have moved, and its function or its file may have another name."""

    base: Candidate
    head: Candidate


@dataclass(frozen=True)
class Reached:
    base: Session
    suspects: Suspects
    on_head: Mapping[str, str]  # each file's name there
    _setting: dict[str, set[int]] = field(default_factory=dict)  # by file, the lines that set a name of theirs

    @cached_property
    def _tests(self) -> int:
        tests = self.base.baseline.tests
        return sum(1 << number for number, test in enumerate(tests) if self.suspects.include(test.key))

    @cached_property
    def _lines(self) -> dict[str, set[int]]:
        """By file, the lines that the suspects run, and those that run at import and may set what they use."""
        baseline, paths, lines = self.base.baseline, self.base.paths, dict[str, set[int]]()
        for (target, line), tests in baseline.by_line.items():
            if tests & self._tests:
                lines.setdefault(paths[target], set()).add(line)
        for target in baseline.arcs if self._tests else ():
            if self._sets_a_name((self.base.root / paths[target]).read_bytes().decode(errors="replace")):
                lines.setdefault(paths[target], set())
        for target, line in baseline.at_import:
            lines.get(paths[target], set()).add(line)
        return lines

    @property
    def paths(self) -> list[str]:
        return sorted(self._lines)

    def twins(self, head: Session, changed: Mapping[str, frozenset[int]], is_late: Callable[[], bool]) -> list[Twins]:
        """Leaves out the mutants of the head's `changed` lines, which are reported anyway."""
        found = []
        for file in self.base.catalogue([Target(path, self._statements(path)) for path in self.paths], is_late=is_late):
            reached, path = [each for each in file.candidates if self._is_reached(each)], self.on_head[file.target.path]
            then, own = _by_likeness(reached), changed.get(path, frozenset())
            by_id = {each.mutant.id: each for each in reached}
            now = _by_likeness(self._on_head(head, file.target.path, reached))
            kept = {each.mutant.id for each in now.values()}
            for likeness, each in now.items():
                moved = then.get(likeness)
                twin = by_id.get(each.mutant.id) or (moved if moved and moved.mutant.id not in kept else None)
                is_own = not own.isdisjoint(range(each.mutant.start.line, each.mutant.end.line + 1))
                if twin and not is_own and MutantStatus.IGNORED not in (each.mutant.status, twin.mutant.status):
                    found.append(Twins(twin, each))
        return found

    def _statements(self, path: str) -> frozenset[int] | None:
        """The whole of each statement that has one of the lines."""
        statements = statements_of((self.base.root / path).read_bytes())
        if statements is None:
            return None
        return frozenset(
            line for each in statements if not self._lines[path].isdisjoint(each.lines) for line in each.lines
        ).union(self._lines[path])

    def _on_head(self, head: Session, path: str, reached: list[Candidate]) -> list[Candidate]:
        before, now = (self.base.root / path).read_bytes(), (head.root / self.on_head[path]).read_bytes()
        if not reached or (before == now and path == self.on_head[path]):
            return [head.adopt(each) for each in reached]
        old = before.splitlines()
        texts = {text.strip() for each in reached for text in old[each.mutant.start.line - 1 : each.mutant.end.line]}
        lines = frozenset(number for number, text in enumerate(now.splitlines(), 1) if text.strip() in texts)
        return head.catalogue([Target(self.on_head[path], lines)])[0].candidates

    def _is_reached(self, each: Candidate) -> bool:
        if self.base.baseline.running_or_using(each) & self._tests:
            return True
        return not each.edit.in_function and self._line_sets_a_name(each.mutant.path, each.mutant.start.line)

    def _line_sets_a_name(self, path: str, line: int) -> bool:
        if path not in self._setting:
            lines = (self.base.root / path).read_bytes().splitlines()
            self._setting[path] = {
                n for n, text in enumerate(lines, 1) if self._sets_a_name(text.decode(errors="replace"))
            }
        return line in self._setting[path]

    def _sets_a_name(self, text: str) -> bool:
        assigned = re.findall(r"(\w+)\s*(?::[^=\n]+)?=", text)
        return "" in self.suspects.prefixes or not self.suspects.names.isdisjoint(assigned)


def _by_likeness(candidates: list[Candidate]) -> dict[object, Candidate]:
    """By what a rename leaves alone: the line, the edit, and how many such came before."""
    seen, found = Counter[object](), dict[object, Candidate]()
    for each in candidates:
        edit = each.mutant.before.strip(), each.mutant.after.strip()
        found[edit, seen[edit]] = each
        seen[edit] += 1
    return found
