"""The edits that a rename collects for one file."""

from dataclasses import dataclass, field

from heldout.errors import UsageError
from heldout.mutation.generate.source import SourceText, TextEdit

Span = tuple[int, int]  # offsets in the decoded text


@dataclass
class Edits:
    source: SourceText
    _made: dict[Span, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return self.source.text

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
        """The edited file. Of two edits that overlap, the first in the text is made."""
        edits: list[TextEdit] = []
        for (start, end), new in sorted(self._made.items()):
            if not edits or start >= edits[-1][1]:
                edits.append((start, end, new))
        try:
            return self.source.edited(edits)
        except UnicodeEncodeError:
            encoding = self.source.encoding
            raise UsageError(f"A hidden file is in {encoding}, which lacks a letter of the new name.") from None
