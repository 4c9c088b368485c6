"""A source file laid out for the HTML report: coloured lines, the mutants on each, and what may be folded away."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from pygments.lexers.python import PythonLexer
from pygments.token import Token, is_token_subtype

from heldout.model.mutants import Mutant, MutantStatus
from heldout.report.sources import MutatedFile

_CONTEXT = 4  # lines kept in view around a mutant
_SHORTEST_FOLD = 4
_WORST_FIRST = (
    MutantStatus.SURVIVED,
    MutantStatus.NO_COVERAGE,
    MutantStatus.ERROR,
    MutantStatus.NOT_RUN,
    MutantStatus.TIMEOUT,
    MutantStatus.KILLED,
    MutantStatus.IGNORED,
)
_COLOURS = (
    (Token.Comment, "comment"),
    (Token.String, "string"),
    (Token.Number, "number"),
    (Token.Keyword, "keyword"),
    (Token.Operator.Word, "keyword"),
    (Token.Name.Function, "name"),
    (Token.Name.Class, "name"),
    (Token.Name.Decorator, "name"),
)


@dataclass(frozen=True)
class ListedLine:
    number: int
    pieces: tuple[tuple[str, str], ...]  # (colour, text)
    mutants: tuple[Mutant, ...]  # those that start here, the worst first


@dataclass(frozen=True)
class ListedStretch:
    lines: tuple[ListedLine, ...]
    folded: bool


def listing(file: MutatedFile) -> list[ListedStretch]:
    on_line: dict[int, list[Mutant]] = defaultdict(list)
    for mutant in sorted(file.mutants, key=lambda mutant: _WORST_FIRST.index(mutant.status)):
        on_line[mutant.start.line].append(mutant)
    lines = [
        ListedLine(number, pieces, tuple(on_line.get(number, ())))
        for number, pieces in enumerate(_coloured(file.lines), 1)
        if file.whole or pieces or number in on_line
    ]
    near = {number + step for number in on_line for step in range(-_CONTEXT, _CONTEXT + 1)}
    runs = [(in_view, tuple(run)) for in_view, run in groupby(lines, lambda line: line.number in near)]
    return [ListedStretch(run, folded=not in_view and len(run) >= _SHORTEST_FOLD) for in_view, run in runs]


def _coloured(lines: Sequence[str]) -> Iterator[tuple[tuple[str, str], ...]]:
    pieces: list[tuple[str, str]] = []
    for _, token, text in PythonLexer().get_tokens_unprocessed("".join(f"{line}\n" for line in lines)):
        colour = next((colour for kind, colour in _COLOURS if is_token_subtype(token, kind)), "")
        for index, part in enumerate(text.split("\n")):
            if index:
                yield tuple(pieces)
                pieces = []
            if part and pieces and pieces[-1][0] == colour:
                pieces[-1] = (colour, pieces[-1][1] + part)
            elif part:
                pieces.append((colour, part))
