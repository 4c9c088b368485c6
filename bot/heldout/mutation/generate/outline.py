"""Where a piece of code stands: in which statement, in which function, and what runs it."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import libcst as cst

from heldout.mutation.generate.candidate import Definition
from heldout.mutation.generate.syntax import Node, Syntax
from heldout.mutation.run.trials import Unit
from heldout.project.definitions import MODULE
from heldout.worker.mutation.observe.tracing import attribute_line

_STATEMENTS = (
    cst.SimpleStatementLine, cst.SimpleStatementSuite, cst.BaseCompoundStatement, cst.ExceptHandler,
    cst.ExceptStarHandler, cst.MatchCase,
)  # fmt: skip
_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)
_BLOCKS = (cst.IndentedBlock, cst.SimpleStatementSuite, cst.MatchCase)
# Decorators that compile a function from its bytecode or source, after which no tracer sees it run.
_COMPILERS = re.compile(r"\b(n?jit|(gu)?vectorize|cfunc|stencil|script|compile|kernel|tf\.function)\b")


@dataclass(frozen=True, slots=True)
class Site:
    """A statement, or the header of a compound one."""

    function: str
    start: int
    identity: str  # stays the same when other lines move
    lines: range  # when any of these runs, the statement has been reached
    function_lines: range
    related: tuple[int, ...]  # lines that use what it defines
    in_function: bool
    traceable: bool
    unit: Unit


class Outline:
    def __init__(self, syntax: Syntax) -> None:
        self._syntax, self._source = syntax, syntax.source
        self._sites: dict[Node, Site] = {}
        self._identities: dict[Node, str] = {}
        counts: Counter[str] = Counter()
        for node in syntax.nodes:
            if isinstance(node.cst, _STATEMENTS):
                text = f"{dotted_name(node)}:{' '.join(self._source.text[slice(*self._header(node))].split())}"
                self._identities[node] = f"{text}#{counts[text]}"
                counts[text] += 1

    @cached_property
    def definitions(self) -> list[Definition]:
        """The file's functions and classes, outer ones first."""
        return [
            Definition(dotted_name(node), isinstance(node.cst, cst.FunctionDef), self._lines(node), self._body(node))
            for node in self._syntax.nodes
            if isinstance(node.cst, _DEFINITIONS)
        ]

    def site(self, start: int, end: int) -> Site:
        inner = self._syntax.innermost(start, end)
        node = next((node for node in inner.ancestors() if isinstance(node.cst, _STATEMENTS)), inner)
        if isinstance(node.cst, cst.MatchCase) and node.parent and end > self._header(node)[1]:
            node = node.parent  # the whole case is dropped
        if node not in self._sites:
            self._sites[node] = self._describe(node)
        return self._sites[node]

    def _describe(self, node: Node) -> Site:
        functions = [outer for outer in node.ancestors() if isinstance(outer.cst, cst.FunctionDef)]
        around = [function for function in functions if function is not node]
        decorators = (self._syntax.text(each.decorator) for f in around for each in f.cst.decorators)  # type: ignore[attr-defined]
        start, end = self._header(node)
        return Site(
            function=dotted_name(node),
            start=start,
            identity=self._identities.get(node, ""),
            lines=self._source.lines_of(start, end),
            function_lines=self._body(around[0]) if around else range(0),
            related=() if around else self._related(node),
            in_function=bool(around),
            traceable=not any(_COMPILERS.search(text.partition("(")[0]) for text in decorators),
            unit=self._unit(functions[-1] if functions else node),
        )

    def _header(self, node: Node) -> tuple[int, int]:
        """A statement's own text: no block, no comment after it."""
        start = self._syntax.code_start(node)
        if isinstance(node.cst, (cst.SimpleStatementLine, cst.SimpleStatementSuite)) and node.cst.body:
            return self._syntax[node.cst.body[0]].start, self._syntax[node.cst.body[-1]].end
        if isinstance(node.cst, cst.Match):
            return start, self._syntax[node.cst.subject].end
        return start, next((child.start for child in node.children if isinstance(child.cst, _BLOCKS)), node.end)

    def _lines(self, node: Node) -> range:
        return self._source.lines_of(self._syntax.code_start(node), node.end)

    def _body(self, node: Node) -> range:
        block = next(child for child in node.children if isinstance(child.cst, _BLOCKS))
        lines = self._source.lines_of(block.start, block.end)
        return lines[1:] if isinstance(block.cst, cst.IndentedBlock) else lines

    def _related(self, node: Node) -> tuple[int, ...]:
        if isinstance(node.cst, _DEFINITIONS):
            return (*self._body(node), *self._lines_using(_name(node)), attribute_line(_name(node)))
        bound = re.match(r"\s*(\w+)", self._source.text[slice(*self._header(node))])
        uses = [*self._lines_using(bound[1]), attribute_line(bound[1])] if bound else []
        owner = next((outer for outer in node.ancestors() if isinstance(outer.cst, cst.ClassDef)), None)
        if owner and bound and bound[1].endswith("__"):  # such as `__slots__`, which Python uses for every instance
            uses += self._lines_using(_name(owner))
            uses += self._body(owner)
        return tuple(uses)

    @cached_property
    def _uses(self) -> dict[str, dict[range, None]]:
        uses: dict[str, dict[range, None]] = {}
        for node in self._syntax.nodes:
            if isinstance(node.cst, cst.Name):
                # Any line of its statement may be the one that the tracer reports.
                statement = next((outer for outer in node.ancestors() if isinstance(outer.cst, _STATEMENTS)), node)
                uses.setdefault(node.cst.value, {})[self._source.lines_of(*self._header(statement))] = None
        return uses

    def _lines_using(self, name: str) -> list[int]:
        return [line for lines in self._uses.get(name, ()) for line in lines]

    def _unit(self, node: Node) -> Unit:
        """A function or a simple statement compiles alone, under the headers of its classes."""
        if not isinstance(node.cst, (cst.FunctionDef, cst.SimpleStatementLine)) or self._in_loop(node):
            node = [*node.ancestors()][-2:][0]
        classes = [outer for outer in node.ancestors() if isinstance(outer.cst, cst.ClassDef) and outer is not node]
        header = "if 1:\n" if (classes[-1] if classes else node).indents else ""
        header += "".join(f"{''.join(outer.indents)}class {_name(outer)}:\n" for outer in reversed(classes))
        start = self._syntax.code_start(node)
        function = _name(node) if isinstance(node.cst, cst.FunctionDef) else None
        return Unit(start, node.end, self._source.line(start), header, function)

    def _in_loop(self, node: Node) -> bool:
        """Whether it stands in a loop: `break` does not compile without its loop."""
        loops = any(isinstance(outer.cst, (cst.For, cst.While)) for outer in node.ancestors())
        return loops and not isinstance(node.cst, cst.FunctionDef)


def _name(node: Node) -> str:
    assert isinstance(node.cst, _DEFINITIONS)
    return node.cst.name.value


def dotted_name(node: Node) -> str:
    return (
        ".".join(reversed([_name(outer) for outer in node.ancestors() if isinstance(outer.cst, _DEFINITIONS)]))
        or MODULE
    )
