"""The source files that a report's mutants were made from."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from heldout.git.repo import Repo
from heldout.model.mutants import CUT, Mutant
from heldout.model.report import Report
from heldout.mutation.generate.source import SourceText
from heldout.project.layout import is_python_file

Reader = Callable[[str], bytes | None]  # from a path within the project to its content


@dataclass(frozen=True)
class MutatedFile:
    path: str
    lines: tuple[str, ...]  # without their endings
    mutants: tuple[Mutant, ...]  # in the order of the source
    whole: bool  # False: the file is gone or has changed, and `lines` has only those that the mutants quote

    def utf16_column(self, line: int, column: int) -> int:
        """A column as JavaScript viewers count it: an emoji takes two."""
        ahead = self.lines[line - 1][: column - 1] if line <= len(self.lines) else ""
        return column + sum(ord(character) > 0xFFFF for character in ahead)


def read_from_folder(root: Path) -> Reader:
    """Read only Python files that really lie within `root`, since the report that names them may come from anywhere."""

    def read(path: str) -> bytes | None:
        with suppress(OSError, ValueError, RuntimeError):
            file = (root / path).resolve()
            if file.is_relative_to(root.resolve()) and file.is_file() and is_python_file(file):
                return file.read_bytes()
        return None

    return read


def sources_at(repo: Repo, report: Report) -> Reader:
    """Read files from the commit that was measured."""
    return lambda path: repo.read(report.commits.head, repo.in_project(path)) if report.commits else None


def _split(text: str) -> list[str]:
    """Split into lines as Python does: a form feed ends no line."""
    return re.split(r"\r\n|\r|\n", text)


def matching_lines(content: bytes | None, mutants: Iterable[Mutant]) -> list[str] | None:
    """A file's lines, provided that each mutant's own still stand where they did."""
    if content is None:
        return None
    try:
        lines = _split(SourceText.decode(content).text)
    except (SyntaxError, ValueError):
        return None
    for mutant in mutants:
        quoted = _split(mutant.before)
        found = lines[mutant.start.line - 1 : mutant.start.line - 1 + len(quoted)]
        if found != quoted and not _is_cut_from("\n".join(found), mutant):
            return None
    return lines if lines[-1] else lines[:-1]


def _is_cut_from(text: str, mutant: Mutant) -> bool:
    part = mutant.before.removeprefix(CUT).removesuffix(CUT)
    return part != mutant.before and text.find(part, max(0, mutant.start.column - len(part))) >= 0


def _quoted_lines(mutants: Sequence[Mutant]) -> list[str]:
    known = {number: line for m in mutants for number, line in enumerate(_split(m.before), m.start.line)}
    return [known.get(number, "") for number in range(1, max(known) + 1)]


def mutated_files(report: Report, read: Reader) -> list[MutatedFile]:
    by_path: dict[str, list[Mutant]] = defaultdict(list)
    for mutant in sorted(report.mutants, key=lambda mutant: (mutant.path, mutant.start)):
        by_path[mutant.path].append(mutant)
    files = []
    for path, mutants in by_path.items():
        lines = matching_lines(read(path), mutants)
        files.append(MutatedFile(path, tuple(lines or _quoted_lines(mutants)), tuple(mutants), whole=bool(lines)))
    return files
