"""Cases as pytest files that stand alone: each has the set-up that its cases need."""

import ast
import copy
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from heldout.behaviour.draft.boundary.excerpt import HERE, Excerpt
from heldout.behaviour.draft.boundary.helpers import HELPERS
from heldout.behaviour.draft.boundary.set_up import Needs, Piece, SuiteSource, at_home, clash, without_tests
from heldout.behaviour.draft.writing import HEADER, unused
from heldout.project.definitions import Function, defined, mentioned

_WIDTH = 120


class Hint(StrEnum):
    ANSWER = "Check all that a valid request answers."
    READ = "Check who may read this, and all that each caller gets to see."
    WRITE = "Check all that a valid request answers, and what a later read shows."
    ACCESS = "Check who may make this request, and what each caller gets."
    INPUT = "Check which requests are accepted: at the limits, with fields left out or added, and sent twice."
    OUTPUT = "Check the exit code and the output."

    @property
    def constant(self) -> str:
        return f"ON_{self.name}"


@dataclass(frozen=True)
class Opening:
    """All of a case that comes before its own requests."""

    excerpt: Excerpt
    suite: SuiteSource
    shares_fixtures: bool

    def case(self, name: str, marks: Sequence[str], lines: Sequence[str], fixtures: Iterable[str]) -> "PytestCase":
        """Raises `Unwritable` if its set-up gives one name two meanings."""
        excerpt, test = self.excerpt, copy.deepcopy(self.excerpt.test)
        test.name, present = name, {each.arg for each in test.args.args}
        test.args.args += (ast.arg(each) for each in dict.fromkeys(fixtures) if each not in present)
        of_file = (each for each in self.suite.tree(excerpt.path).body if "pytestmark" in defined(each))
        values = [value for each in of_file if (value := getattr(each, "value", None))]
        test.decorator_list[:0] = [mark for value in values for mark in getattr(value, "elts", [value])]
        text = "".join(f"@{mark}\n" for mark in marks) + at_home(ast.unparse(test), excerpt.path)
        text = re.sub(rf"(?m)^( *){HERE}$", lambda found: textwrap.indent("\n".join(lines), found[1]), text)
        function, holder = ast.parse(text), self._holder
        nodes = [function, *filter(None, [holder])]
        set_up = self.suite.set_up(excerpt.path, Needs.of(*nodes), self.shares_fixtures)
        return PytestCase(name, text, at_home(ast.unparse(holder), excerpt.path) if holder else None, set_up)

    @cached_property
    def _holder(self) -> ast.ClassDef | None:
        """The test's class, without its tests and the methods that only they call."""
        if not (original := self.excerpt.holder):
            return None
        holder = without_tests(original)
        assert isinstance(holder, ast.ClassDef)
        of_tests = {name for each in original.body if each not in holder.body for name in mentioned(each)}
        kept = set[str]().union(*map(mentioned, (self.excerpt.test, self.excerpt.request, *holder.body)))
        idle = [each for each in holder.body if isinstance(each, Function) and each.name in of_tests - kept]
        holder.body = [each for each in holder.body if each not in idle] or [ast.Pass()]
        holder.name = "Test" + re.sub(r"^Test|Test(Case|s)?$", "", holder.name)
        return holder


@dataclass(frozen=True, eq=False)
class PytestCase:
    name: str
    text: str
    holder: str | None  # its class, without it
    set_up: tuple[Piece, ...]


@dataclass
class PytestFile:
    cases: list[PytestCase] = field(default_factory=list)
    pieces: dict[Piece, None] = field(default_factory=dict)

    def takes(self, case: PytestCase) -> bool:
        alone = [{each.text for each in some if each.acts_alone} for some in (self.pieces, case.set_up)]
        new = [each for each in case.set_up if each not in self.pieces]
        return not self.cases or (alone[0] == alone[1] and not (new and clash(self.pieces, new)))

    def add(self, case: PytestCase) -> None:
        self.cases.append(case)
        self.pieces |= dict.fromkeys(case.set_up)

    def render(self, *, uses_asyncio: bool) -> str:
        blocks = [each.text for each in self.pieces if not each.is_import]
        cases = list(self._blocks())
        blocks += (
            text for name, text in HELPERS.items() if any(re.search(rf"(?<![\w.]){name}\(", each) for each in cases)
        )
        hints = [f"{each.constant} = {each.value!r}" for each in Hint if any(each.constant in text for text in cases)]
        blocks += ["\n".join(hints)] * bool(hints)
        body = "\n\n\n".join([*blocks, *cases])
        imports = {"import pytest", *(each.text for each in self.pieces if each.is_import)}
        imports |= {"import os"} if "os.path.abspath(" in body else set()
        if uses_asyncio:  # whose automatic mode is a setting of the project's, which hidden cases do not get
            body, count = re.subn(r"@pytest(\.fixture.*\n *async def)", r"@pytest_asyncio\1", body)
            imports |= {"import pytest_asyncio"} if count else set()
        return f"{HEADER}{_import_lines(imports)}\n\n\n{body}\n"

    def _blocks(self) -> Iterator[str]:
        by_class: dict[str | None, list[str]] = {}
        for case in self.cases:
            by_class.setdefault(case.holder, []).append(_folded(case.text, 4 * bool(case.holder)))
        yield from by_class.pop(None, [])
        taken = [name for each in self.pieces for name in each.names]
        for holder, texts in by_class.items():
            named = re.search(r"(?m)^class (\w+)", holder or "")
            assert holder and named
            taken.append(unused(named[1], taken, "{}"))
            opening = (holder[: named.start(1)] + taken[-1] + holder[named.end(1) :]).removesuffix("\n    pass")
            yield "\n\n".join([opening, *(textwrap.indent(text, "    ") for text in texts)])


def _import_lines(imports: Iterable[str]) -> str:
    names: dict[str, list[str]] = {}
    for text in sorted(imports, key=lambda each: ("__future__" not in each, each.startswith("from"), each)):
        start, _, name = text.partition(" import ")
        names.setdefault(start + "*" * (name == "*"), []).append(name)
    return "\n".join(
        f"{start.rstrip('*')} import {', '.join(each)}" if each[0] else start for start, each in names.items()
    )


def _folded(text: str, indent: int) -> str:
    """With each long mark, or mapping that is expected, on several lines."""

    def fold(found: re.Match[str]) -> str:
        if len(found[0]) + indent <= _WIDTH:
            return found[0]
        match ast.parse(f"f{found[3]}", mode="eval").body:
            case ast.Call(args=[ast.Dict(keys, values)]):
                entries = [
                    f"{ast.unparse(key)}: {ast.unparse(value)}" for key, value in zip(keys, values, strict=True) if key
                ]
                brackets = "({", "})"
            case call:
                entries, brackets = [ast.unparse(each) for each in getattr(call, "keywords", ())], ("(", ")")
        inner = "".join(f"\n{found[1]}    {entry}," for entry in entries)
        return f"{found[1]}{found[2]}{brackets[0]}{inner}\n{found[1]}{brackets[1]}"

    return re.sub(r"(?m)^( *)(assert \S+ == Has|@pytest\.mark\.heldout)(\(.*\))$", fold, text)


def into_files(cases: Iterable[PytestCase], most: int) -> list[PytestFile]:
    """In their order, as far as their set-ups can share a file."""
    files: list[PytestFile] = []
    for case in cases:
        file = next((each for each in reversed(files) if len(each.cases) < most and each.takes(case)), None)
        if file is None:
            files.append(file := PytestFile())
        file.add(case)
    return files
