"""Which of the lines in a diff do something new. Comments, layout, annotations, casts and moves do not.

These do nothing new:

- an edit of a comment, the indentation, the layout, a `cast`, or an annotation that calls nothing;
- a function, a class or a module's statement that moved, also to another file;
- three or more statements in a row that moved to another function. Fewer may be alike by chance.

A statement does count if it leaves or enters a block that was there before, loses the block around it, changes places
within its function, or joins an existing class. Under a new or edited `if`, only the condition counts.
"""

import ast
import copy
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from heldout.project.syntax_trees import syntax_tree

_SHORTEST_MOVE = 3  # statements; fewer may be alike by chance, as `return None` is
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LEAVES = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_IMPORTS_CAST = re.compile(r"from typing(_extensions)? import\s*(\([^)]*|[^\n(]*)\bcast\b")
_Part = ast.stmt | ast.ExceptHandler | ast.match_case
_Nesting = tuple[tuple["Statement", str], ...]


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple statement, or the header of a compound one."""

    node: _Part
    owner: str  # the dotted name of its function or class; empty at the top level
    in_function: bool
    lines: range
    meaning: str  # equal for two that do the same
    place: _Nesting  # each header around it within its owner, with the block that holds it


def typing_casts(source: str) -> tuple[str, ...]:
    """How a file can spell typing's `cast`. Another function of that name, such as SQLAlchemy's, does something."""
    return ("typing.cast", "t.cast", *(["cast"] if _IMPORTS_CAST.search(source) else []))


def statements_of(content: bytes) -> list[Statement] | None:
    """In the order of the source. None: it does not parse."""
    with suppress(RecursionError):
        if tree := syntax_tree(content):
            return list(_walk(tree, None, typing_casts(content.decode(errors="replace"))))
    return None


def new_statements(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> dict[str, list[Statement]]:
    """For each new file that can be read, the statements that no old one accounts for. Both go by the new paths."""
    before = _by_owner({path: statements_of(content) or [] for path, content in old.items()})
    known = set(before)
    files = {path: found for path, content in new.items() if (found := statements_of(content)) is not None}
    after = _by_owner(files)
    departed = {key[1].rpartition(".")[2]: key for key in before.keys() - after.keys() if key[1]}
    added: list[list[Statement]] = []
    removed: list[list[Statement]] = []
    displaced: set[Statement] = set()
    for key, statements in after.items():
        earlier = key if key in before else departed.pop(key[1].rpartition(".")[2], key)
        gone, come, kept = _compared(before.pop(earlier, []), statements)
        removed += gone
        added += come
        displaced |= _in_another_block(kept, [each for run in come for each in run])
        if _has_changed_its_class(earlier[1], key[1], {name for _, name in known}, {name for _, name in after}):
            displaced.update(statements)
        if key[1] and key in known:
            # Order matters within a function, and a class that gains an attribute changes, wherever that came from.
            arrived = {each for run in come for each in run}
            reordered = arrived - _not_moved(come, gone)
            displaced |= {each for each in arrived if each in reordered or not each.in_function}
    new_ones = displaced | _not_moved(added, [*removed, *before.values()])
    return {path: [each for each in statements if each in new_ones] for path, statements in files.items()}


def _has_changed_its_class(old: str, new: str, before: set[str], after: set[str]) -> bool:
    """There it has other callers, and another `self`. Not so if only the class's name has changed."""
    old_class, new_class = old.rpartition(".")[0], new.rpartition(".")[0]
    return bool(old_class and new_class) and old_class != new_class and (old_class in after or new_class in before)


def _by_owner(files: Mapping[str, list[Statement]]) -> dict[tuple[str, str], list[Statement]]:
    grouped = defaultdict(list)
    for path, statements in files.items():
        for statement in statements:
            grouped[path, statement.owner].append(statement)
    return dict(grouped)


def _compared(
    old: list[Statement], new: list[Statement]
) -> tuple[list[list[Statement]], list[list[Statement]], dict[Statement, Statement]]:
    """The runs of statements that only one version of a function has, and the old edition of each other one."""
    matcher = SequenceMatcher(None, _meanings(old), _meanings(new), autojunk=False)
    edits = [opcode for opcode in matcher.get_opcodes() if opcode[0] != "equal"]
    kept = {new[b + at]: old[a + at] for a, b, size in matcher.get_matching_blocks() for at in range(size)}
    return [old[start:end] for _, start, end, _, _ in edits], [new[start:end] for _, _, _, start, end in edits], kept


def _in_another_block(kept: Mapping[Statement, Statement], added: Sequence[Statement]) -> set[Statement]:
    """Statements that left or entered a block. A header that is new or edited answers for its whole block."""
    still_there, found = set(kept.values()), set()
    for statement, earlier in kept.items():
        now = [(kept[header], block) for header, block in statement.place if header in kept]
        successors = {type(each.node) for each in added if each.lines[0] <= statement.lines[0]}
        if now != [each for each in earlier.place if each[0] in still_there or type(each[0].node) not in successors]:
            found.add(statement)
    return found


def _not_moved(added: list[list[Statement]], removed: list[list[Statement]]) -> set[Statement]:
    def keys(run: Sequence[Statement]) -> Iterator[tuple[tuple[str, ...], Sequence[Statement]]]:
        for at, statement in enumerate(run):
            if not statement.in_function:  # a definition, which means the same anywhere under the same conditions
                yield (statement.meaning, *(header.meaning + block for header, block in statement.place)), [statement]
            elif len(part := run[at : at + _SHORTEST_MOVE]) == _SHORTEST_MOVE:
                yield tuple(_meanings(part)), part

    gone = {key for run in removed for key, _ in keys(run)}
    moved = {statement for run in added for key, part in keys(run) if key in gone for statement in part}
    return {statement for run in added for statement in run} - moved


def _meanings(statements: Sequence[Statement]) -> list[str]:
    return [statement.meaning for statement in statements]


def _walk(tree: ast.AST, holder: Statement | None, casts: Sequence[str]) -> Iterator[Statement]:
    owner = holder.owner if holder else ""
    in_function = isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef) or bool(holder and holder.in_function)
    for block in _BLOCKS:
        for node in getattr(tree, block, ()):
            name = f"{owner}.{node.name}".lstrip(".") if isinstance(node, _DEFINITIONS) else owner
            header = copy.copy(node)
            for each in filter(vars(node).__contains__, _BLOCKS):
                setattr(header, each, [])
            place = _place(holder, block) if name == owner else ()
            yield (found := Statement(node, name, in_function, _lines(header), repr(_meaning(header, casts)), place))
            yield from _walk(node, found, casts)


def _place(holder: Statement | None, block: str) -> _Nesting:
    if holder is None or isinstance(holder.node, _DEFINITIONS):
        return ()
    if isinstance(holder.node, ast.If) and block == "orelse" and isinstance(holder.node.body[-1], _LEAVES):
        return holder.place  # the same as standing after it
    return (*holder.place, (holder, block))


def _lines(header: ast.AST) -> range:
    placed: list[Any] = [part for part in ast.walk(header) if hasattr(part, "lineno")]
    is_compound = any(block in vars(header) for block in _BLOCKS)
    ends = (part.lineno if is_compound and id(part) == id(header) else part.end_lineno for part in placed)
    return range(min(part.lineno for part in placed), max(ends) + 1)


def _meaning(node: Any, casts: Sequence[str]) -> Any:
    """A tree as plain values, without what only a type checker reads."""
    match node:
        case list():
            return [_meaning(each, casts) for each in node]
        case ast.Call(ast.Name("cast") | ast.Attribute(attr="cast"), [_, value]) if ast.unparse(node.func) in casts:
            return _meaning(value, casts)
        case ast.AnnAssign(target, annotation, ast.expr() as value) if not _acts(annotation):
            return _meaning(ast.Assign([target], value), casts)
        case ast.AST():
            fields = {name: getattr(node, name, None) for name in node._fields if name not in ("kind", "type_comment")}
            fields |= {name: None for name in ("annotation", "returns") if name in fields and not _acts(fields[name])}
            return type(node).__name__, [_meaning(value, casts) for value in fields.values()]
    return node


def _acts(annotation: ast.expr | None) -> bool:
    """Whether it calls something, as `Annotated[int, Field(gt=0)]` does."""
    return annotation is not None and any(isinstance(part, ast.Call) for part in ast.walk(annotation))
