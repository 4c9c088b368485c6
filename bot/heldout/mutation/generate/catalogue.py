"""The mutants of one file: proposed by the operators, proven to compile, named, and sorted from noise."""

import contextlib
import hashlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

import libcst as cst

from heldout.config.mutation import IgnoreRule, MutationConfig
from heldout.deadline import BudgetSpent
from heldout.model.mutants import CUT, UNMADE, Mutant, MutantStatus, SkippedFile
from heldout.mutation.generate.candidate import Candidate, FileCatalogue
from heldout.mutation.generate.ids import MutantIds
from heldout.mutation.generate.noise import SAME_BYTECODE
from heldout.mutation.generate.operators import Proposal, mutmut, statements
from heldout.mutation.generate.outline import Outline, Site
from heldout.mutation.generate.parsing import compile_results, read_source
from heldout.mutation.generate.quiet import Pragma, Quiet, established, find_pragmas
from heldout.mutation.generate.scope import Target
from heldout.mutation.generate.source import SourceText
from heldout.mutation.generate.syntax import Node, Syntax, Unreadable
from heldout.mutation.run.trials import Edit, Unit
from heldout.project.definitions import MODULE
from heldout.project.layout import matches
from heldout.sandbox.channel import Message

Compiler = Callable[[int, Sequence[Edit]], Message]
# Removing one of these changes the function around it, even where its own line never runs.
_SHAPES_FUNCTION = re.compile(r"\byield\b|:=|^del\b")
_LONG = 2000  # characters, beyond which a table is dealt with item by item
_QUOTED, _NEAR = 300, 80  # characters beside an edit: the most that are quoted whole, and what is kept of more
_EDITS_AT_ONCE = 500
T = TypeVar("T")


@dataclass(frozen=True)
class Cataloguer:
    root: Path
    config: MutationConfig
    compiler: Compiler
    exhaustive: bool
    earlier: Callable[[str], bytes | None] | None = None  # reads a file as it was before the change, if there is one
    python: tuple[int, int] = sys.version_info[:2]  # the project's version
    is_late: Callable[[], bool] = lambda: False

    def catalogue(self, number: int, target: Target) -> FileCatalogue:
        try:
            return self._catalogue(number, target)
        except BudgetSpent:
            return FileCatalogue(number, target, [], [], [SkippedFile(target.path, UNMADE)])

    def _in_time(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if self.is_late():
                raise BudgetSpent
            yield item

    def _catalogue(self, number: int, target: Target) -> FileCatalogue:
        if self.is_late():
            raise BudgetSpent
        source = read_source(self.root, target.path)
        try:
            syntax = Syntax(source)
        except Unreadable as error:
            self._compile(number, target, [])
            return FileCatalogue(number, target, [], [], [SkippedFile(target.path, str(error))])
        outline, pragmas = Outline(syntax), list(find_pragmas(syntax))
        quiet = Quiet(syntax, pragmas, self.python, noise=not self.exhaustive)
        proposals, skipped = self._propose(syntax, target)
        sites = [outline.site(proposal.start, proposal.end) for proposal in proposals]
        edits = [
            Edit(number, p.start, p.end, p.text, site.unit, site.in_function)
            for p, site in zip(proposals, sites, strict=True)
        ]
        candidates, under_pragmas = [], []
        compiled, ids = self._check(number, target, syntax, edits), MutantIds(target.path, source)
        for proposal, site, edit, result in self._in_time(zip(proposals, sites, edits, compiled, strict=True)):
            if result == "invalid":
                continue
            mutant = _mutant(ids.of(proposal, site), target.path, source, proposal, site)
            reason = quiet.reason(proposal) or _ignored(mutant, self.config.ignore)
            reason = reason or (SAME_BYTECODE if result == "same" and not self.exhaustive else None)
            if reason and reason.startswith("pragma") and result != "same" and not _ignored(mutant, self.config.ignore):
                under_pragmas.append((proposal, site.function))
            if reason:
                mutant = replace(mutant, status=MutantStatus.IGNORED, reason=reason)
            elif doubt := quiet.doubt(proposal):
                mutant = replace(mutant, aside=doubt)
            reshapes = site.in_function and _SHAPES_FUNCTION.search(mutant.original)
            lines = site.function_lines if reshapes else site.lines
            candidates.append(Candidate(mutant, edit, lines, site.related, site.traceable))
        newly = self._under_new_pragmas(syntax, target, pragmas, under_pragmas)
        return FileCatalogue(number, target, candidates, outline.definitions, skipped, newly)

    def _under_new_pragmas(
        self, syntax: Syntax, target: Target, pragmas: list[Pragma], quieted: list[tuple[Proposal, str]]
    ) -> int:
        """Count the `quieted` mutants that this change put under a pragma. An old region covers no new function."""
        if not (self.earlier and quieted):
            return 0
        earlier = None
        with contextlib.suppress(SyntaxError, ValueError, Unreadable):
            earlier = Syntax(SourceText.decode(self.earlier(target.path) or b""))
        without_them = Quiet(
            syntax, established(pragmas, earlier, target.edited or target.lines), self.python, noise=True
        )
        without_any = Quiet(syntax, (), self.python, noise=True)
        known = {MODULE, *(definition.name for definition in (Outline(earlier).definitions if earlier else ()))}
        return sum(
            not (without_them if function in known else without_any).reason(proposal) for proposal, function in quieted
        )

    def _check(self, number: int, target: Target, syntax: Syntax, edits: list[Edit]) -> list[object]:
        """Compile each edit. In a long table that takes only its own item, unless the item does not compile alone."""
        items = {at: _as_item(syntax, edit) for at, edit in enumerate(edits) if edit.unit.end - edit.unit.start > _LONG}
        alone = {at: edit for at, edit in items.items() if edit}
        results = dict(zip(alone, self._compile(number, target, list(alone.values())), strict=True)) if alone else {}
        rest = [at for at in range(len(edits)) if results.get(at, "invalid") == "invalid"]
        results |= zip(rest, self._compile(number, target, [edits[at] for at in rest]), strict=True)
        return [results[at] for at in range(len(edits))]

    def _compile(self, number: int, target: Target, edits: list[Edit]) -> list[object]:
        results = []
        for first in self._in_time(range(0, len(edits) or 1, _EDITS_AT_ONCE)):
            results += compile_results(self.compiler(number, edits[first : first + _EDITS_AT_ONCE]), target.path)
        return results

    def _propose(self, syntax: Syntax, target: Target) -> tuple[list[Proposal], list[SkippedFile]]:
        source, proposals, skipped = syntax.source, list[Proposal](), []

        def touched(start: int, end: int) -> bool:
            return target.lines is None or not target.lines.isdisjoint(source.lines_of(start, end))

        def wanted(node: Node) -> bool:
            docstring = isinstance(node.cst, cst.BaseString) and node.parent and isinstance(node.parent.cst, cst.Expr)
            return not docstring and touched(node.start, node.end)

        with_mutmut = "mutmut" in self.config.operators
        if "cosmic-ray" in self.config.operators:
            try:
                proposals += _cosmic_ray(source, target)
            except Unreadable as error:
                skipped.append(SkippedFile(target.path, str(error)))
                with_mutmut = True
        if with_mutmut:
            proposals[:0] = self._in_time(mutmut.propose(syntax, wanted))
        if "statements" in self.config.operators:  # last, so that a mutant which two sets make keeps its earlier id
            proposals += self._in_time(statements.propose(syntax, touched))
        unique: dict[object, Proposal] = {}
        for proposal in self._in_time(proposals):
            if touched(proposal.start, proposal.end):
                unique.setdefault(_effect(syntax, proposal), proposal)
        return sorted(unique.values(), key=lambda each: (each.start, each.end, each.text)), skipped


def _cosmic_ray(source: SourceText, target: Target) -> list[Proposal]:
    from heldout.mutation.generate.operators import cosmic_ray

    return cosmic_ray.propose(source, target.lines)


def _as_item(syntax: Syntax, edit: Edit) -> Edit | None:
    item = syntax.item(edit.start, edit.end)
    return replace(edit, unit=Unit(item.start, item.end, 1, "_ = ", None)) if item else None


def _whole_lines(source: SourceText, proposal: Proposal) -> tuple[int, int]:
    lines = source.lines_of(proposal.start, proposal.end)
    return source.line_start(lines[0]), source.line_start(lines[-1] + 1)


def _around(source: SourceText, proposal: Proposal) -> tuple[str, str]:
    """The lines that a proposal touches, before and after it. What lies far from it on a long line is cut."""
    text, (start, end) = source.text, _whole_lines(source, proposal)
    is_far_left, is_far_right = proposal.start - start > _QUOTED, end - proposal.end > _QUOTED
    left = CUT + text[proposal.start - _NEAR : proposal.start] if is_far_left else text[start : proposal.start]
    right = text[proposal.end : proposal.end + _NEAR] + CUT if is_far_right else text[proposal.end : end]
    return left + text[proposal.start : proposal.end] + right, left + proposal.text + right


def _effect(syntax: Syntax, proposal: Proposal) -> object:
    """A key that is equal for two proposals that give the same code, however each cuts it and spaces it."""
    text, (start, end) = syntax.source.text, _whole_lines(syntax.source, proposal)
    if end - start > _LONG and (item := syntax.item(proposal.start, proposal.end)):
        start, end = item.start, item.end
    after = text[start : proposal.start] + proposal.text + text[proposal.end : end]
    words = re.findall(r"""\w+|"[^"\n]*"|'[^'\n]*'|\S""", after)
    return start, end, hashlib.blake2b(" ".join(words).replace(", )", ")").encode(errors="replace")).digest()


def _mutant(id: str, path: str, source: SourceText, proposal: Proposal, site: Site) -> Mutant:
    before, after = (text.rstrip("\r\n").replace("\r\n", "\n") for text in _around(source, proposal))
    return Mutant(
        id=id,
        path=path,
        function=site.function,
        operator=proposal.operator,
        start=source.position(proposal.start),
        end=source.position(proposal.end),
        original=source.text[proposal.start : proposal.end],
        replacement=proposal.text,
        before=before,
        after=after,
    )


def _ignored(mutant: Mutant, rules: Sequence[IgnoreRule]) -> str | None:
    for rule in rules:
        function = rule.function is None or any(
            fnmatchcase(mutant.function, pattern) for pattern in (rule.function, f"{rule.function}.*")
        )
        path = rule.path is None or matches(mutant.path, [rule.path])
        if function and path and rule.id in (None, mutant.id) and rule.operator in (None, mutant.operator):
            return rule.reason
    return None
