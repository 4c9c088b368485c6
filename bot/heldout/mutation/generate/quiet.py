"""The stretches of a file whose mutants are not run: those under a pragma, and those under a noise rule."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import libcst as cst

from heldout.model.mutants import OTHER_PLATFORM
from heldout.mutation.generate.noise import RULES
from heldout.mutation.generate.operators import Proposal
from heldout.mutation.generate.outline import dotted_name
from heldout.mutation.generate.platforms import Platform
from heldout.mutation.generate.syntax import Node, Syntax
from heldout.mutation.generate.unused import Uses
from heldout.project.definitions import MODULE

_PRAGMA = re.compile(r"#.*?\bpragma[:\s]?\s*no\s*(mutate|cover)\b[:\s]*(block|start|end)?", re.IGNORECASE)
_CLAUSES = (cst.BaseStatement, cst.Else, cst.Finally, cst.ExceptHandler, cst.ExceptStarHandler, cst.MatchCase)


@dataclass(frozen=True, slots=True)
class Stretch:
    start: int
    end: int
    reason: str
    whole_lines: bool = False  # a mutant that only starts here is covered too
    only: str | None = None  # covers just the edit that puts this in its place
    operator: str | None = None  # covers just the edits of this one
    is_sure: bool = True


@dataclass(frozen=True, slots=True)
class Pragma:
    stretch: Stretch
    lines: tuple[int, ...]  # of its comment, and of the one that opened its region
    kind: tuple[str, ...]  # what it says, and how far that reaches
    function: str


class Quiet:
    def __init__(self, syntax: Syntax, pragmas: Iterable[Pragma], python: tuple[int, int], *, noise: bool) -> None:
        self._source = syntax.source
        self._by_line: dict[int, list[Stretch]] = {}
        self._edits: dict[tuple[int, int, str], Stretch] = {}
        for stretch in (*(pragma.stretch for pragma in pragmas), *(_noise(syntax, python) if noise else ())):
            if stretch.only:
                self._edits.setdefault((stretch.start, stretch.end, stretch.only), stretch)
                continue
            for line in self._source.lines_of(stretch.start, stretch.end):
                self._by_line.setdefault(line, []).append(stretch)

    def reason(self, proposal: Proposal) -> str | None:
        """Why it is not run."""
        return next((each.reason for each in self._around(proposal) if each.is_sure), None)

    def doubt(self, proposal: Proposal) -> str | None:
        """Why it would be of little interest as a survivor."""
        return next((each.reason for each in self._around(proposal)), None)

    def _around(self, proposal: Proposal) -> Iterator[Stretch]:
        start, end = proposal.start, proposal.end
        # Dropping an argument takes its comma, and the space on one side, along.
        text = self._source.text[start:end]
        if core := text.strip(", \t\r\n"):
            start += text.index(core)
            end = start + len(core)
        for stretch in self._by_line.get(self._source.line(start), ()):
            is_inside = stretch.start <= start < stretch.end and (stretch.whole_lines or end <= stretch.end)
            if is_inside and stretch.operator in (None, proposal.operator):
                yield stretch
        yield from filter(None, [self._edits.get((start, end, proposal.text.strip()))])


def _noise(syntax: Syntax, python: tuple[int, int]) -> list[Stretch]:
    def stretches(
        parts: Iterable[cst.CSTNode],
        reason: str,
        only: str | None = None,
        operator: str | None = None,
        is_sure: bool = True,
    ) -> Iterator[Stretch]:
        for part in parts:
            end = syntax[part.body].start if isinstance(part, cst.With) else syntax[part].end  # only its header
            yield Stretch(syntax[part].start, end, reason, only=only, operator=operator, is_sure=is_sure)

    by_kind = {kind: [rule for rule in RULES if kind in rule.nodes] for each in RULES for kind in each.nodes}
    found = list[Stretch]()
    for node in syntax.nodes:
        for rule in by_kind.get(type(node.cst), ()):
            found += stretches(rule.parts(node.cst, syntax), rule.reason, rule.only, rule.operator, rule.is_sure)
    shown = {
        at for each in found if each.reason in ("logging", "message wording") for at in range(each.start, each.end)
    }
    uses = Uses(syntax)
    return [
        *found,
        *stretches(Platform(syntax, python).parts(), OTHER_PLATFORM),
        *stretches(uses.thrown_away(), "assigned to `_`"),
        *stretches(uses.defaults(), "a default that is never used"),
        *stretches(uses.for_messages(lambda name: name.start in shown), "only reaches a message"),
    ]


def find_pragmas(syntax: Syntax) -> Iterator[Pragma]:
    source, opened = syntax.source, None
    for node in syntax.nodes:
        match = _PRAGMA.match(node.cst.value) if isinstance(node.cst, cst.Comment) else None
        if not match:
            continue
        what, extent, line = match[1].lower(), (match[2] or "").lower(), source.line(node.start)
        start, end = source.line_start(line), source.line_start(line + 1)
        if extent == "start":
            opened = start if opened is None else opened
        elif extent == "end" and opened is not None:
            start, opened = opened, None
        elif extent == "block" or (what == "cover" and source.text[start : node.start].strip()):
            start, end = _clause(node, syntax)
            extent = re.split(r"\W", source.text[start:end].strip())[0] if _opens_block(node) else "statement"
        lines = (source.line(start), line) if extent == "end" else (line,)
        yield Pragma(Stretch(start, end, f"pragma: no {what}", True), lines, (what, extent), dotted_name(node))
    if opened is not None:
        stretch = Stretch(opened, len(source.text), "pragma: no mutate", True)
        yield Pragma(stretch, (source.line(opened),), ("mutate", "never closed"), MODULE)


def established(pragmas: list[Pragma], earlier: Syntax | None, changed: frozenset[int] | None) -> list[Pragma]:
    """The pragmas that the `earlier` file already had over some code. Editing its line keeps a pragma old."""
    before = [pragma for pragma in find_pragmas(earlier) if _covers_code(pragma, earlier)] if earlier else []
    had, has = (Counter((each.kind, each.function) for each in side) for side in (before, pragmas))
    kinds = {pragma.kind for pragma in before}

    def is_old(pragma: Pragma) -> bool:
        if changed is not None and changed.isdisjoint(pragma.lines):
            return pragma.kind in kinds
        return has[pragma.kind, pragma.function] <= had[pragma.kind, pragma.function]

    return list(filter(is_old, pragmas))


def _covers_code(pragma: Pragma, syntax: Syntax) -> bool:
    text = syntax.source.text[pragma.stretch.start : pragma.stretch.end]
    return any(line.strip() and not line.lstrip().startswith("#") for line in text.splitlines())


def _opens_block(comment: Node) -> bool:
    clause = next((node for node in comment.ancestors() if isinstance(node.cst, _CLAUSES)), comment)
    return not isinstance(clause.cst, cst.SimpleStatementLine)


def _clause(comment: Node, syntax: Syntax) -> tuple[int, int]:
    """The statement that a comment is on, with its block but without the `else` or `except` that follows."""
    clause = next((node for node in comment.ancestors() if isinstance(node.cst, _CLAUSES)), comment)
    if comment.start < syntax.code_start(clause) and clause.parent:  # on a line of its own: the rest of its block
        return comment.start, clause.parent.end
    blocks = (child for child in clause.children if isinstance(child.cst, cst.BaseSuite))
    return syntax.code_start(clause), next(blocks, clause).end
