"""Which removals no test notices. Each is judged as a mutant of the head is, but stays out of the score."""

import ast
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass

from heldout.config.mutation import MutationConfig
from heldout.deadline import Deadline
from heldout.model.mutants import Mutant, MutantStatus, Position
from heldout.model.public_tests import Lost, Removal
from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.generate.scope import Scope, is_in_scope, unusable
from heldout.mutation.generate.source import SourceText
from heldout.mutation.options import no_progress
from heldout.mutation.removed.finding import Removals
from heldout.mutation.removed.gaps import EditedFile, Removed
from heldout.mutation.removed.kinds import written_by
from heldout.mutation.removed.restoring import Restoration
from heldout.mutation.run.session import Session
from heldout.mutation.run.trials import Edit, Unit
from heldout.project.definitions import text_of
from heldout.project.layout import is_product
from heldout.project.project import Project
from heldout.project.syntax_trees import parsed

_MOST_TRIED, _MOST_LINES = 8, 8  # each that no test notices costs a run of the suite
_CODING = re.compile(r"(?:#.*\n)?#.*coding[:=].*\n")


@dataclass(frozen=True)
class RemovedCode:
    scope: Scope
    files: list[EditedFile]
    found: list[Removed]
    earlier: dict[str, bytes]

    @classmethod
    def of(cls, project: Project, scope: Scope, config: MutationConfig) -> "RemovedCode":
        """Read the change. Nothing runs yet."""
        repo, change, files, earlier = scope.repo, scope.change, [], {}
        for old, new in change.within(repo.folder) if repo and change and not scope.paths else ():
            assert repo and change
            if is_in_scope(path := new or old or "", config) and not (new and unusable(project.root, new)):
                earlier[path] = (old and repo.read(change.commits.merge_base, repo.in_project(old))) or b""
                files.append(
                    EditedFile(path, parsed(earlier[path]), parsed((project.root / new).read_bytes() if new else b""))
                )
        found = []
        with suppress(RecursionError):  # as from a chain of hundreds of branches, which must not stop the verdict
            found = [each for each in Removals(files) if each.file.new.body] if any(earlier.values()) else []
        return cls(scope, files, sorted(found, key=lambda each: list(Lost).index(each.kind)), earlier)

    @property
    def paths(self) -> list[str]:
        """The files whose lines have to be traced. One that only loses code has no mutant to ask for that."""
        edited = (file.path for file in self.files if file.new.body and file.old.body)
        return sorted({*edited, *(path for each in self.found for path, _ in each.stand_ins)})

    def unnoticed(self, session: Session, deadline: Deadline) -> tuple[Removal, ...]:
        wanted = [each for each in self.found if self._is_run(each, session) and not self._is_dead(each)]
        restorations = [
            each for each in (Restoration(each, self.files) for each in wanted) if not each.is_of_a_lost_feature
        ]
        tried = [each for each in restorations if each.is_whole][:_MOST_TRIED]
        session.start_workers(len(tried))
        # What a test never reaches was dead code. That is asked first, since a test that does reach it says so at once.
        unsure = [(each.removed, each.text(tripwire=True)) for each in tried if not each.removed.is_sure_to_run]
        dead = [each for each, mutant in _judge(session, unsure, deadline) if not mutant.status.caught]
        judged = _judge(session, [(each.removed, each.text()) for each in tried if each.removed not in dead], deadline)
        unnoticed = [each for each, mutant in judged if mutant.status is MutantStatus.SURVIVED]
        left = [each.removed for each in restorations if each not in tried]
        left += [each for each, mutant in judged if _is_undecided(mutant)]
        untried = [each for each in left if each.kind is not Lost.WRITE and each.is_sure_to_run]
        return tuple(self._removal(each, is_tried=each in unnoticed) for each in (*unnoticed, *untried))

    def _is_run(self, removed: Removed, session: Session) -> bool:
        """Whether tests come by its place, and do not all reach what it may have become."""
        baseline = session.baseline

        def running(path: str, lines: range) -> int:
            number = session.paths.index(path)
            tests = session.facts.usable(baseline.running(number, lines))
            at_import = any((number, line) in baseline.at_import for line in lines)
            return sum(2 << test for test in tests) | at_import

        here = running(removed.file.path, removed.reach) if removed.reach else 1
        elsewhere = 0
        for place in removed.stand_ins:
            elsewhere |= running(*place)
        if removed.kind is Lost.OVERRIDE and not removed.is_sure_to_run:
            return bool(here) and not elsewhere
        return bool(here & ~elsewhere)

    def _is_dead(self, removed: Removed) -> bool:
        """Writes to names that the product no longer has anywhere went with the rest of their feature."""
        assert self.scope.repo and self.scope.change
        repo, head = self.scope.repo, self.scope.change.commits.head

        def is_gone(statement: ast.stmt) -> bool:
            name = written_by(statement)
            definition = re.compile(rb"def %s\b" % re.escape(name.encode(errors="replace")))
            if isinstance(statement, ast.Expr) and not any(map(definition.search, self.earlier.values())):
                return False
            users = (path.removeprefix(repo.in_project("")) for path in repo.files_with(head, [name], ":/"))
            return not any(is_product(path) and not path.endswith((".md", ".rst")) for path in users)

        writes = [each for each in ast.walk(removed.gap.nodes[0]) if isinstance(each, ast.stmt) and written_by(each)]
        return removed.kind is Lost.WRITE and all(map(is_gone, writes))

    def _removal(self, removed: Removed, *, is_tried: bool) -> Removal:
        code = text_of(self.earlier[removed.source.path], removed.shown[:_MOST_LINES])
        return Removal(removed.kind, removed.file.path, removed.reach.start or 1, removed.function, code, is_tried)


def _is_undecided(mutant: Mutant) -> bool:
    """A failure before any test says only that the code no longer fits in."""
    return mutant.status in (MutantStatus.NOT_RUN, MutantStatus.ERROR) or (
        mutant.status is MutantStatus.KILLED and mutant.killer is None
    )


def _judge(session: Session, texts: list[tuple[Removed, str]], deadline: Deadline) -> list[tuple[Removed, Mutant]]:
    candidates = [_candidate(session, removed, text) for removed, text in texts]
    mutants = session.judge(candidates, deadline, no_progress) if texts else []
    return [(removed, mutant) for (removed, _), mutant in zip(texts, mutants, strict=True)]


def _candidate(session: Session, removed: Removed, text: str) -> Candidate:
    """An edit of the whole file, which is put in before that is imported."""
    path = removed.file.path
    source = SourceText.decode((session.root / path).read_bytes())
    text, size = "".join(_CODING.findall(source.text[:200])[:1]) + text, len(source.text)
    name = hashlib.sha256(ascii((path, text)).encode()).hexdigest()[:16]
    mutant = Mutant(name, path, removed.function, "restored", Position(1, 1), source.position(size), source.text, text)
    edit = Edit(session.paths.index(path), 0, size, text, Unit(0, size, 1, "", None), in_function=False)
    return Candidate(mutant, edit, removed.reach, (), traceable=False)
