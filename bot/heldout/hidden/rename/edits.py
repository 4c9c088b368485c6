"""Edits to a file that leave every other byte of it as it is."""

from dataclasses import dataclass, field

from heldout.errors import UsageError

Span = tuple[int, int]  # offsets in the decoded text


@dataclass
class Edits:
    content: bytes
    encoding: str  # one that takes a byte order mark for a character
    _made: dict[Span, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.text = self.content.decode(self.encoding, "surrogateescape")

    def at(self, span: Span) -> str:
        return self.text[span[0] : span[1]]

    def replace(self, span: Span, new: str) -> None:
        if new != self.at(span):
            self._made[span] = new

    def replace_within(self, span: Span, old: str, new: str) -> None:
        """Replace the last `old` in a span. Text that is written with escapes, or in pieces, stays."""
        if (start := self.text.rfind(old, *span)) >= 0:
            self.replace((start, start + len(old)), new)

    def applied(self) -> bytes:
        """The edited file. What stays is copied, since an encoding may have two ways to write one character."""
        pieces, done, done_bytes = [], 0, 0
        for (start, end), new in sorted(self._made.items()):
            if start >= done:
                start_bytes = done_bytes + len(self._encoded(self.text[done:start]))
                pieces += [self.content[done_bytes:start_bytes], self._encoded(new)]
                done, done_bytes = end, start_bytes + len(self._encoded(self.text[start:end]))
        return b"".join([*pieces, self.content[done_bytes:]])

    def _encoded(self, text: str) -> bytes:
        try:
            return text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError:
            raise UsageError(f"A hidden file is in {self.encoding}, which lacks a letter of the new name.") from None
