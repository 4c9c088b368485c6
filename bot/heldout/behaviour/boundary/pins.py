"""A test that pins one answer: the test in which it was seen, up to that call, with the variation written in."""

import ast
import copy
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.mismatches import How, Mismatch, Path
from heldout.behaviour.boundary.respelling import Unwritable, call_in, respelled
from heldout.behaviour.boundary.traces import Boundary, Observed
from heldout.behaviour.compare.changes import BASE
from heldout.mutation.removed.statements import blocks
from heldout.project.definitions import Function, defined, definitions, lines_of, mentioned, owner_of, used_by

_ALWAYS_USED = re.compile(r"pytestmark|set_?up\w*|tear_?down\w*", re.IGNORECASE)
_RESULTS = {
    Boundary.REQUEST: "response",
    Boundary.COMMAND: "result",
    Boundary.PROCESS: "result",
    Boundary.CALL: "result",
}
_LONGEST_LINE = 200


@dataclass(frozen=True)
class PinningTest:
    name: str  # of its function
    file: str  # that stands alone beside the test's own
    forms: tuple[str, ...]  # to show, the fullest first: a later one leaves out lines that may hold a password


def pin(case: WatchedCall, mismatch: Mismatch, side: int, module: ast.Module) -> PinningTest | None:
    """`module` holds the test, and is left as it is."""
    module, line = copy.deepcopy(module), case.original.line
    known = definitions(module)
    owner = owner_of(known, line)
    test, holder = known.get(owner), known.get(owner.rpartition(".")[0], module)
    if not isinstance(test, Function) or isinstance(holder, Function) or owner.count(".") > 1:
        return None
    try:
        block = cut_at(test, line)
        first, call = respelled(call_in(statement := block.pop(), case.original), case, test)
        block += ast.parse(ending := "\n".join([*first, *_ending(case, mismatch, side, call)])).body
    except (Unwritable, SyntaxError, ValueError, LookupError, TypeError):
        return None
    path, name, suffix = (
        case.trace.function.partition("::")[0],
        test.name,
        "as_before" if side == BASE else "as_changed",
    )
    test.name = f"{name}_{suffix}"
    if isinstance(holder, ast.ClassDef):
        holder.body = [each for each in holder.body if each is test or not _is_test(each)]
        holder.name += suffix.title().replace("_", "")
    top = holder if isinstance(holder, ast.ClassDef) else test
    file = "\n".join(map(_text, [*_needed(top, module, "pytest." in ending), top])).strip() + "\n"
    forms = (
        f"# A new file beside {path}\n{file}",
        f"# In {path}, beside {name}\n{textwrap.indent(ast.unparse(test), '    ' if top is holder else '')}\n",
        f"# In a copy of {name}, from line {statement.lineno} of {path} on\n{ending}\n",
    )
    return PinningTest(test.name, file, forms)


def _text(statement: ast.stmt) -> str:
    return ("\n\n" if isinstance(statement, Function | ast.ClassDef) else "") + ast.unparse(statement)


def _is_test(statement: ast.stmt) -> bool:
    return isinstance(statement, Function) and statement.name.startswith("test")


def cut_at(holder: ast.stmt, line: int) -> list[ast.stmt]:
    """Drop all that follows the statement at a line, and give the block that it now ends."""
    for block in blocks(holder).values():
        for at, statement in enumerate(block):
            if line in lines_of(statement):
                del block[at + 1 :]
                if (
                    isinstance(statement, ast.With | ast.AsyncWith)
                    and "raises" in ast.unparse(statement.items[0]).lower()
                ):
                    block[at:] = statement.body
                    return cut_at(holder, line)
                return cut_at(statement, line) if blocks(statement) else block
    raise Unwritable


def _needed(top: ast.stmt, module: ast.Module, needs_pytest: bool) -> list[ast.stmt]:
    """The imports, helpers and fixtures of its file that a test or a class uses."""

    def uses(node: ast.stmt) -> set[str]:
        return mentioned(node).union(*(used_by(each) for each in ast.walk(node) if isinstance(each, Function)))

    others = [each for each in module.body if each is not top and not _is_test(each)]
    chosen = [
        each
        for each in others
        if any(map(_ALWAYS_USED.fullmatch, defined(each))) or "autouse" in ast.unparse(each).partition("def ")[0]
    ]
    used = uses(top).union(*map(uses, chosen))
    while more := [each for each in others if each not in chosen and defined(each) & used]:
        chosen += more
        used = used.union(*map(uses, more))
    for each in others:
        if isinstance(each, ast.Import | ast.ImportFrom):
            is_future = getattr(each, "module", "") == "__future__"
            each.names = [n for n in each.names if is_future or (n.asname or n.name.partition(".")[0]) in used | {"*"}]
            chosen += [each] if each.names else []
    needed = [each for each in others if each in chosen]
    lacks_pytest = needs_pytest and "import pytest" not in map(ast.unparse, needed)
    imports = [each for each in needed if isinstance(each, ast.Import | ast.ImportFrom)]
    return [
        *imports,
        *(ast.parse("import pytest").body if lacks_pytest else ()),
        *(each for each in needed if each not in imports),
    ]


def _ending(case: WatchedCall, mismatch: Mismatch, side: int, call: str) -> Iterator[str]:
    own, other = (mismatch.before, mismatch.after) if side == BASE else (mismatch.after, mismatch.before)
    result = _RESULTS[case.original.kind]
    if isinstance(own, Observed) and own.raises and case.original.kind is not Boundary.COMMAND:
        yield f"with pytest.raises(Exception) as raised:\n    {call}\nassert raised.typename == {own.raises!r}"
        return
    yield f"{result} = {call}"
    if isinstance(own, Observed):
        yield from _of_outcome(own, other, result, case.original.kind)
    elif mismatch.how is How.TEXT:
        text = f"{result}.text" if case.original.kind is Boundary.REQUEST else f"{result}.stdout"
        line = (own or other).partition("\n")[0]
        if len(line) > _LONGEST_LINE:
            raise Unwritable
        yield f"assert {line!r} {'in' if own else 'not in'} {text}"
    elif mismatch.how in (How.ADDED, How.REMOVED) and mismatch.path[:-1] != ("mocks",):
        is_there = (mismatch.how is How.ADDED) == (side != BASE)
        holder = _reading(case, mismatch.path[:-1], result)
        yield f"assert {mismatch.path[-1]!r} {'in' if is_there else 'not in'} {holder}"
    elif mismatch.how in (How.LENGTH, How.ADDED, How.REMOVED):
        yield f"assert len({_reading(case, mismatch.path, result)}) == {len(own or ())}"
    else:
        yield f"assert {_reading(case, mismatch.path, result)} == {own!r}"


def _of_outcome(own: Observed, other: Observed, result: str, kind: Boundary) -> Iterator[str]:
    if own.status:
        yield f"assert {result}.status_code == {own.status}"
        if own.status == other.status:
            yield f"assert {result}.headers['location'].startswith({own.location.partition('?')[0]!r})"
    elif own.raises:
        yield f"assert type({result}.exception).__name__ == {own.raises!r}"
    elif own.exit is not None:
        yield f"assert {result}.{'returncode' if kind is Boundary.PROCESS else 'exit_code'} == {own.exit}"
    elif type(own.value) in (bool, int, type(None)):
        yield f"assert {result} == {own.value!r}"


def _reading(case: WatchedCall, path: Path, result: str) -> str:
    keys: Any
    match path:
        case ("json", *keys):
            start = f"{result}.{case.original.json_source}"
        case ("value", *keys):
            start = result
        case ("location",):
            start, keys = f"{result}.headers", path
        case ("mocks", str(name)):
            start, keys = f"{case.original.mock_sources[name]}.call_args_list", ()
        case ("mocks", str(name), number, part, *keys):
            start = f"{case.original.mock_sources[name]}.call_args_list[{number}].{part}"
        case _:  # no test should pin the text of a query
            raise Unwritable
    return start + "".join(f"[{key!r}]" for key in keys)
