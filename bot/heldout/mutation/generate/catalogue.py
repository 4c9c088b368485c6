"""The mutants of one file: proposed by the operators, proven to compile, named, and sorted from noise."""

import contextlib
import hashlib
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import libcst as cst

from heldout.config.mutation import IgnoreRule, MutationConfig
from heldout.errors import MeasureError, UsageError
from heldout.model.mutants import Mutant, MutantStatus, SkippedFile
from heldout.mutation.generate.candidate import MODULE, Candidate, FileCatalogue
from heldout.mutation.generate.noise import SAME_BYTECODE
from heldout.mutation.generate.operators import Proposal, mutmut, statements
from heldout.mutation.generate.outline import Outline, Site
from heldout.mutation.generate.quiet import Pragma, Quiet, established, find_pragmas
from heldout.mutation.generate.scope import Target
from heldout.mutation.generate.source import SourceText
from heldout.mutation.generate.syntax import Node, Syntax, Unreadable
from heldout.mutation.run.trials import Edit
from heldout.project.layout import matches
from heldout.sandbox.channel import Message

Compiler = Callable[[int, Sequence[Edit]], Message]
# Removing one of these changes the function around it, even where its own line never runs.
_SHAPES_FUNCTION = re.compile(r"\byield\b|:=|^del\b")


class DoesNotParse(MeasureError):
    def __init__(self, path: str, line: object, problem: object) -> None:
        super().__init__(
            f"{path}, line {line}: this does not parse: {problem}. Fix it, or list it in `mutation.exclude`."
        )


@dataclass(frozen=True)
class Cataloguer:
    root: Path
    config: MutationConfig
    compiler: Compiler
    exhaustive: bool
    earlier: Callable[[str], bytes | None] | None = None  # reads a file as it was before the change, if there is one
    python: tuple[int, int] = sys.version_info[:2]  # the project's version

    def catalogue(self, number: int, target: Target) -> FileCatalogue:
        try:
            source = SourceText.decode((self.root / target.path).read_bytes())
        except (SyntaxError, UnicodeDecodeError) as error:
            line = error.object.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
            raise DoesNotParse(target.path, line, "it is not in the encoding that it declares, or UTF-8") from None
        try:
            syntax = Syntax(source)
        except Unreadable as error:
            self._compile(number, target, [])
            return FileCatalogue(number, target, [], [], [SkippedFile(target.path, str(error))])
        outline, pragmas = Outline(syntax), list(find_pragmas(syntax))
        quiet = Quiet(syntax, pragmas, self.python, noise=not self.exhaustive)
        proposals, skipped = self._propose(syntax, target)
        sites = [outline.site(proposal.start, proposal.end) for proposal in proposals]
        edits = [Edit(number, p.start, p.end, p.text, site.unit) for p, site in zip(proposals, sites, strict=True)]
        candidates, under_pragmas = [], []
        compiled = self._compile(number, target, edits)
        for proposal, site, edit, result in zip(proposals, sites, edits, compiled, strict=True):
            if result == "invalid":
                continue
            mutant = _mutant(target.path, source, proposal, site)
            reason = quiet.reason(proposal) or _ignored(mutant, self.config.ignore)
            reason = reason or (SAME_BYTECODE if result == "same" and not self.exhaustive else None)
            if reason and reason.startswith("pragma") and result != "same" and not _ignored(mutant, self.config.ignore):
                under_pragmas.append((proposal, site.function))
            if reason:
                mutant = replace(mutant, status=MutantStatus.IGNORED, reason=reason)
            reshapes = site.in_function and _SHAPES_FUNCTION.search(mutant.original)
            lines = site.function_lines if reshapes else site.lines
            candidates.append(
                Candidate(mutant, edit, lines, site.related, site.in_function, site.traceable, site.constant)
            )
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

    def _compile(self, number: int, target: Target, edits: list[Edit]) -> list[object]:
        answer = self.compiler(number, edits)
        if "error" in answer:
            raise DoesNotParse(target.path, answer.get("line"), answer["error"])
        return list(answer["results"])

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
            proposals[:0] = mutmut.propose(syntax, wanted)
        if "statements" in self.config.operators:  # last, so that a mutant which two sets make keeps its earlier id
            proposals += statements.propose(syntax, touched)
        unique: dict[object, Proposal] = {}
        for proposal in proposals:
            if touched(proposal.start, proposal.end):
                unique.setdefault(_effect(source, proposal), proposal)
        return sorted(unique.values(), key=lambda each: (each.start, each.end, each.text)), skipped


def _cosmic_ray(source: SourceText, target: Target) -> list[Proposal]:
    try:
        from heldout.mutation.generate.operators import cosmic_ray
    except ImportError:
        raise UsageError("cosmic-ray's operators need the `cosmic-ray` extra. Install heldout with it.") from None
    return cosmic_ray.propose(source, target.lines)


def _around(source: SourceText, proposal: Proposal) -> tuple[str, str]:
    """The whole lines that a proposal touches, before and after it."""
    lines = source.lines_of(proposal.start, proposal.end)
    left = source.text[source.line_start(lines[0]) : proposal.start]
    right = source.text[proposal.end : source.line_start(lines[-1] + 1)]
    return left + source.text[proposal.start : proposal.end] + right, left + proposal.text + right


def _effect(source: SourceText, proposal: Proposal) -> object:
    """A key that is equal for two proposals that give the same code, however each cuts it and spaces it."""
    before, after = _around(source, proposal)
    words = re.findall(r"""\w+|"[^"\n]*"|'[^'\n]*'|\S""", after)
    return source.line(proposal.start), len(before), " ".join(words).replace(", )", ")")


def _mutant(path: str, source: SourceText, proposal: Proposal, site: Site) -> Mutant:
    original = source.text[proposal.start : proposal.end]
    # Nothing here depends on line numbers, indentation or line endings.
    place = " ".join(source.text[site.start : proposal.start].split())
    parts = (path, site.identity, place, " ".join(original.split()), " ".join(proposal.text.split()))
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()
    before, after = (text.rstrip("\r\n").replace("\r\n", "\n") for text in _around(source, proposal))
    return Mutant(
        # It starts with a letter, so that YAML never takes it for a number.
        id="abcdf"[int(digest[-8:], 16) % 5] + digest[:7],
        path=path,
        function=site.function,
        operator=proposal.operator,
        start=source.position(proposal.start),
        end=source.position(proposal.end),
        original=original,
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


def with_unique_ids(files: list[FileCatalogue]) -> None:
    """Give a suffix to the later of two equal ids, which happen among tens of thousands of mutants."""
    taken: set[str] = set()
    for file in files:
        for at, candidate in enumerate(file.candidates):
            name = candidate.mutant.id
            while name in taken:
                name += "0"
            taken.add(name)
            if name != candidate.mutant.id:
                file.candidates[at] = replace(candidate, mutant=replace(candidate.mutant, id=name))
