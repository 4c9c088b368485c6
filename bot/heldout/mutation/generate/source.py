"""A source file's text, positions in it, and edits to it."""

import bisect
import codecs
import io
import itertools
import re
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import AnyStr

from heldout.model.mutants import Mutant, Position

TextEdit = tuple[int, int, str]  # a start and an end, in characters, and the text to put in their place
_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class SourceText:
    text: str  # with its own line endings. With "utf-8-sig", it lacks the byte order mark
    encoding: str
    content: bytes | None = field(default=None, repr=False, compare=False)  # what it was decoded from

    @classmethod
    def decode(cls, content: bytes) -> "SourceText":
        """Decode a source file as Python would, with its SyntaxError or UnicodeDecodeError."""
        encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        return cls(content.decode(encoding), encoding, content)

    @classmethod
    def decode_as(cls, content: bytes, encoding: str) -> "SourceText":
        """Bytes that are not valid in `encoding` become surrogates, and are written back as they were."""
        return cls(content.decode(encoding, "surrogateescape"), encoding, content)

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

    def edited(self, edits: Iterable[TextEdit]) -> bytes:
        """The file with these edits, which may come in any order.

        Raises ValueError if two overlap, and its subclass UnicodeEncodeError if the encoding lacks a character.
        """
        ordered = sorted(edits)
        encoded = self._encoded(_spliced(self.text, ordered))
        if self.content is None or self.content == self._encoded(self.text):
            return encoded
        # The encoding has two ways to write some character, so what stays is copied. That fails if it has states.
        size = {offset: len(self._encoded(self.text[:offset])) for edit in ordered for offset in edit[:2]}
        copied = _spliced(self.content, [(size[start], size[end], self._encoded(new)) for start, end, new in ordered])
        reads_alike = copied.decode(self.encoding, "replace") == encoded.decode(self.encoding, "replace")
        return copied if reads_alike else encoded

    def _encoded(self, text: str) -> bytes:
        return text.encode(self.encoding, "surrogateescape")


def _spliced(whole: AnyStr, ordered: Iterable[tuple[int, int, AnyStr]]) -> AnyStr:
    pieces: list[AnyStr] = []
    done = 0
    for start, end, new in ordered:
        if start < done:
            raise ValueError(f"two edits overlap at offset {start}")
        pieces += [whole[done:start], new]
        done = end
    pieces.append(whole[done:])
    return whole[:0].join(pieces)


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


def mutated_file(content: bytes, *mutants: Mutant) -> bytes:
    """A file with some of its mutants applied. Raises ValueError if the file has changed since, or they overlap."""
    source = SourceText.decode(content)
    return source.edited(_edit(source, mutant) for mutant in mutants)


def _edit(source: SourceText, mutant: Mutant) -> TextEdit:
    try:
        start, end = source.offset(mutant.start), source.offset(mutant.end)
    except IndexError:
        start = end = 0
    if source.text[start:end] != mutant.original:
        raise ValueError(f"{mutant.path} has changed since mutant {mutant.id} was made")
    return start, end, mutant.replacement
