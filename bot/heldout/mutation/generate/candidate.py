"""A mutant with all that is needed to run it. Kept apart from the parser, which takes long to import."""

from dataclasses import dataclass

from heldout.model.mutants import UNMADE, Mutant, MutantStatus, SkippedFile
from heldout.mutation.generate.scope import Target
from heldout.mutation.run.trials import Edit


@dataclass(frozen=True, slots=True)
class Definition:
    name: str  # dotted
    is_function: bool
    lines: range  # with its decorators
    body: range


@dataclass(frozen=True, slots=True)
class Candidate:
    mutant: Mutant
    edit: Edit
    lines: range  # a test that runs none of these does not reach it
    related: tuple[int, ...]  # lines that use what it defines
    traceable: bool


@dataclass(frozen=True)
class FileCatalogue:
    number: int
    target: Target
    candidates: list[Candidate]
    definitions: list[Definition]  # outer ones first
    skipped: list[SkippedFile]
    under_new_pragmas: int = 0  # mutants that would run but for a pragma of this change

    @property
    def is_unmade(self) -> bool:
        return any(each.reason == UNMADE for each in self.skipped)

    @property
    def is_unreadable(self) -> bool:
        return bool(self.skipped) and not (self.candidates or self.is_unmade)


@dataclass(frozen=True)
class Judgement:
    status: MutantStatus
    killer: int | None = None  # a test's number
    reason: str | None = None


OUT_OF_TIME = Judgement(MutantStatus.NOT_RUN, reason="the time budget was spent")
