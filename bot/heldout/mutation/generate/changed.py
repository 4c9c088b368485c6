"""Which of the lines in a diff do something new. Comments, layout, annotations, casts and moves do not."""

import ast
import copy
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

_SHORTEST_MOVE = 3  # statements; fewer may be alike by chance, as `return None` is
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_Part = ast.stmt | ast.ExceptHandler | ast.match_case


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple statement, or the header of a compound one."""

    node: _Part
    owner: str  # the dotted name of its function or class; empty at the top level
    in_function: bool
    lines: range
    meaning: str  # equal for two that do the same


def statements_of(content: bytes) -> list[Statement] | None:
    """In the order of the source. None: heldout's own Python cannot parse it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_walk(ast.parse(content), "", in_function=False))
    except (SyntaxError, ValueError, RecursionError):
        return None


def new_statements(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> dict[str, list[Statement]]:
    """For each new file that can be read, the statements that no old one accounts for. Both go by the new paths."""
    before = _by_owner({path: statements_of(content) or [] for path, content in old.items()})
    files = {path: found for path, content in new.items() if (found := statements_of(content)) is not None}
    after = _by_owner(files)
    departed = {key[1].rpartition(".")[2]: key for key in before.keys() - after.keys() if key[1]}
    added: list[list[Statement]] = []
    removed: list[list[Statement]] = []
    for key, statements in after.items():
        earlier = key if key in before else departed.pop(key[1].rpartition(".")[2], key)
        gone, come = _unmatched(before.pop(earlier, []), statements)
        removed += gone
        added += come
    new_ones = _not_moved(added, [*removed, *before.values()])
    return {path: [each for each in statements if each in new_ones] for path, statements in files.items()}


def _by_owner(files: Mapping[str, list[Statement]]) -> dict[tuple[str, str], list[Statement]]:
    grouped = defaultdict(list)
    for path, statements in files.items():
        for statement in statements:
            grouped[path, statement.owner].append(statement)
    return dict(grouped)


def _unmatched(old: list[Statement], new: list[Statement]) -> tuple[list[list[Statement]], list[list[Statement]]]:
    """The runs of statements that only one version of a function has."""
    matcher = SequenceMatcher(None, _meanings(old), _meanings(new), autojunk=False)
    edits = [opcode for opcode in matcher.get_opcodes() if opcode[0] != "equal"]
    return [old[start:end] for _, start, end, _, _ in edits], [new[start:end] for _, _, _, start, end in edits]


def _not_moved(added: list[list[Statement]], removed: list[list[Statement]]) -> set[Statement]:
    def keys(run: Sequence[Statement]) -> Iterator[tuple[tuple[str, ...], Sequence[Statement]]]:
        for at, statement in enumerate(run):
            # Outside a function, a statement is a definition, which means the same wherever it stands.
            length = _SHORTEST_MOVE if statement.in_function else 1
            if len(part := run[at : at + length]) == length:
                yield tuple(_meanings(part)), part

    gone = {key for run in removed for key, _ in keys(run)}
    moved = {statement for run in added for key, part in keys(run) if key in gone for statement in part}
    return {statement for run in added for statement in run} - moved


def _meanings(statements: Sequence[Statement]) -> list[str]:
    return [statement.meaning for statement in statements]


def _walk(holder: ast.AST, owner: str, *, in_function: bool) -> Iterator[Statement]:
    for node in (node for block in _BLOCKS for node in getattr(holder, block, ())):
        name = f"{owner}.{node.name}".lstrip(".") if isinstance(node, _DEFINITIONS) else owner
        header = copy.copy(node)
        for block in filter(vars(node).__contains__, _BLOCKS):
            setattr(header, block, [])
        yield Statement(node, name, in_function, _lines(header), repr(_meaning(header)))
        inside = in_function or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        yield from _walk(node, name, in_function=inside)


def _lines(header: ast.AST) -> range:
    placed: list[Any] = [part for part in ast.walk(header) if hasattr(part, "lineno")]
    is_compound = any(block in vars(header) for block in _BLOCKS)
    ends = (part.lineno if is_compound and id(part) == id(header) else part.end_lineno for part in placed)
    return range(min(part.lineno for part in placed), max(ends) + 1)


def _meaning(node: Any) -> Any:
    """A tree as plain values, without what only a type checker reads."""
    match node:
        case list():
            return [_meaning(each) for each in node]
        case ast.Call(ast.Name("cast") | ast.Attribute(ast.Name("typing" | "t"), "cast"), [_, value]):
            return _meaning(value)
        case ast.AnnAssign(target, annotation, ast.expr() as value) if not _acts(annotation):
            return _meaning(ast.Assign([target], value))
        case ast.AST():
            fields = {name: getattr(node, name, None) for name in node._fields if name not in ("kind", "type_comment")}
            fields |= {name: None for name in ("annotation", "returns") if name in fields and not _acts(fields[name])}
            return type(node).__name__, [_meaning(value) for value in fields.values()]
    return node


def _acts(annotation: ast.expr | None) -> bool:
    """Whether it calls something, as `Annotated[int, Field(gt=0)]` does."""
    return annotation is not None and any(isinstance(part, ast.Call) for part in ast.walk(annotation))
