"""libcst's tree with a span for every node, got from one pass of its code generator.

That is several times quicker than libcst's visitors and position metadata, and a mutated node can then be rendered
alone. `CodegenState` is internal to libcst; tests/mutation/test_operators.py holds it to what is used here.
"""

import bisect
import itertools
from collections.abc import Iterator

import libcst as cst
from libcst._nodes.internal import CodegenState

from heldout.mutation.generate.source import SourceText

# Nodes that only lay code out.
_LAYOUT = frozenset(
    {
        cst.SimpleWhitespace, cst.ParenthesizedWhitespace, cst.TrailingWhitespace, cst.Newline, cst.Comma, cst.Dot,
        cst.LeftParen, cst.RightParen, cst.LeftSquareBracket, cst.RightSquareBracket, cst.AssignEqual,
    }
)  # fmt: skip
_HOLDERS = (cst.Element, cst.DictElement, cst.Arg)


class Unreadable(Exception):
    """libcst cannot parse the file, or cannot give it back unchanged."""


class Node:
    __slots__ = ("children", "cst", "end", "first_token", "indents", "last_token", "parent", "start")
    start: int
    end: int
    last_token: int

    def __init__(self, node: cst.CSTNode, parent: "Node | None", first_token: int, indents: tuple[str, ...]) -> None:
        self.cst, self.parent, self.first_token, self.indents = node, parent, first_token, indents
        self.children: list[Node] = []

    def ancestors(self) -> Iterator["Node"]:
        """The nodes that hold this one: itself first, the module last."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def descendants(self) -> Iterator["Node"]:
        """Itself, and all that it holds."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.children


class _NodeRecorder(CodegenState):
    def __init__(self, module: cst.Module) -> None:
        super().__init__(module.default_indent, module.default_newline)
        self.nodes: list[Node] = []
        self._open: Node | None = None

    def before_codegen(self, node: cst.CSTNode) -> None:
        if type(node) not in _LAYOUT:
            parent, self._open = self._open, Node(node, self._open, len(self.tokens), tuple(self.indent_tokens))
            self.nodes.append(self._open)
            if parent:
                parent.children.append(self._open)

    def after_codegen(self, node: cst.CSTNode) -> None:
        if self._open and type(node) not in _LAYOUT:
            self._open.last_token = len(self.tokens)
            self._open = self._open.parent


class Syntax:
    def __init__(self, source: SourceText) -> None:
        self.source = source
        text = source.text if source.text.endswith("\n") else source.text + "\n"
        try:
            self._module = cst.parse_module(text)
            recorder = _NodeRecorder(self._module)
            self._module._codegen(recorder)
        except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
            raise Unreadable("libcst cannot parse it") from None
        if "".join(recorder.tokens) != text:
            raise Unreadable("libcst does not give its text back unchanged, so no position in it can be trusted")
        self.nodes, self._tokens = recorder.nodes, recorder.tokens  # parents first
        self._offsets = [0, *itertools.accumulate(map(len, recorder.tokens))]
        for node in self.nodes:
            node.start = min(self._offsets[node.first_token], len(source.text))
            node.end = min(self._offsets[node.last_token], len(source.text))
        self._by_identity = {id(node.cst): node for node in self.nodes}

    def __getitem__(self, node: cst.CSTNode) -> Node:
        return self._by_identity[id(node)]

    def text(self, node: cst.CSTNode) -> str:
        return self.source.text[self[node].start : self[node].end]

    def code_start(self, node: Node) -> int:
        """Where the first line of a statement begins, past the blank lines and comments above it."""
        leading = getattr(node.cst, "leading_lines", ())
        return self[leading[-1]].end if leading else node.start

    def innermost(self, start: int, end: int) -> Node:
        node = self.nodes[0]
        while (at := bisect.bisect_left(node.children, end, key=lambda child: child.end)) < len(node.children):
            if node.children[at].start > start:
                break
            node = node.children[at]
        return node

    def item(self, start: int, end: int) -> Node | None:
        """The innermost expression around a span that is an item of a list, a dict or the like, or an argument."""
        for node in self.innermost(start, end).ancestors():
            if node.parent and isinstance(node.parent.cst, _HOLDERS) and isinstance(node.cst, cst.BaseExpression):
                return node
        return None

    def difference(self, node: Node, replacement: cst.CSTNode) -> tuple[int, int, str] | None:
        """The fewest whole tokens to replace, as start, end and new text."""
        state = CodegenState(self._module.default_indent, self._module.default_newline, None, list(node.indents))
        replacement._codegen(state)
        old = [token for token in self._tokens[node.first_token : node.last_token] if token]
        new = [token for token in state.tokens if token]
        if old == new:
            return None
        head = _shared(old, new, len(old) - 1)
        while head and old[head].isspace():  # an insertion, shown with the word before it
            head -= 1
        tail = _shared(old[::-1], new[::-1], min(len(old) - head - 1, len(new) - head))
        start = node.start + sum(map(len, old[:head]))
        end = start + sum(map(len, old[head : len(old) - tail]))
        return start, min(end, len(self.source.text)), "".join(new[head : len(new) - tail])


def _shared(old: list[str], new: list[str], most: int) -> int:
    return min(most, next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(new)))
