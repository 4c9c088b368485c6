"""A source file's text, and positions in it."""

import bisect
import codecs
import io
import itertools
import re
import tokenize
from dataclasses import dataclass
from functools import cached_property

from heldout.model.mutants import Mutant, Position

_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class SourceText:
    text: str  # with its own line endings, and no byte order mark
    encoding: str

    @classmethod
    def decode(cls, content: bytes) -> "SourceText":
        """Decode a source file as Python would, with its SyntaxError or UnicodeDecodeError."""
        encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        return cls(content.decode(encoding), encoding)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.text))]

    def line(self, offset: int) -> int:
        return bisect.bisect_right(self._line_starts, offset)

    def position(self, offset: int) -> Position:
        line = self.line(offset)
        return Position(line, offset - self._line_starts[line - 1] + 1)

    def offset(self, position: Position) -> int:
        return self._line_starts[position.line - 1] + position.column - 1

    def line_start(self, line: int) -> int:
        return self._line_starts[line - 1] if line <= len(self._line_starts) else len(self.text)

    def lines_of(self, start: int, end: int) -> range:
        return range(self.line(start), self.line(max(start, end - 1)) + 1)


def python_lines(content: bytes, git_lines: frozenset[int]) -> frozenset[int]:
    """The same lines by Python's numbers. git ends a line only at LF; Python at CR too, and where a codec makes one."""
    try:
        decoder = codecs.getincrementaldecoder(SourceText.decode(content).encoding)()
        ends = [len(_LINE_END.findall(decoder.decode(line))) for line in io.BytesIO(content)]
    except (SyntaxError, ValueError, LookupError):
        return git_lines  # it does not parse, which is reported when it is read
    if ends and not content.endswith((b"\n", b"\r")):
        ends[-1] += 1
    starts = [1, *(1 + before for before in itertools.accumulate(ends))]
    spans = (
        range(starts[line - 1], max(starts[line], starts[line - 1] + 1)) for line in git_lines if line <= len(ends)
    )
    return frozenset(itertools.chain.from_iterable(spans))


def mutated_file(content: bytes, mutant: Mutant) -> bytes:
    """A file with one of its mutants applied. Raises ValueError if the file has changed since."""
    source = SourceText.decode(content)
    try:
        start, end = source.offset(mutant.start), source.offset(mutant.end)
    except IndexError:
        start = end = 0
    if source.text[start:end] != mutant.original:
        raise ValueError(f"{mutant.path} has changed since mutant {mutant.id} was made")
    return (source.text[:start] + mutant.replacement + source.text[end:]).encode(source.encoding)
