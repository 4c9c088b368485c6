"""Whether a file is Python at all. That is part of a check's verdict, so it needs nothing of the slow parser."""

from pathlib import Path

from heldout.errors import MeasureError
from heldout.mutation.generate.source import SourceText
from heldout.sandbox.channel import Message


class DoesNotParse(MeasureError):
    def __init__(self, path: str, line: object, problem: object) -> None:
        super().__init__(
            f"{path}, line {line}: this does not parse: {problem}. Fix it, or list it in `mutation.exclude`."
        )


def read_source(root: Path, path: str) -> SourceText:
    try:
        return SourceText.decode((root / path).read_bytes())
    except (SyntaxError, UnicodeDecodeError) as error:
        line = error.object.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
        raise DoesNotParse(path, line, "it is not in the encoding that it declares, or UTF-8") from None


def compile_results(answer: Message, path: str) -> list[object]:
    """What the project's Python says of a file's edits."""
    if "error" in answer:
        raise DoesNotParse(path, answer.get("line"), answer["error"])
    return list(answer["results"])
