"""What a change removes: whole functions that something calls unasked, and parts of the definitions that it keeps."""

import ast
import re
from collections.abc import Iterator, Sequence

from heldout.model.public_tests import Lost
from heldout.mutation.removed.gaps import EditedFile, Gap, Place, Removed
from heldout.mutation.removed.gates import NewGates
from heldout.mutation.removed.kinds import does_the_job_of, is_harmless, kind_of, name_of
from heldout.mutation.removed.parts import EditedDefinition
from heldout.mutation.removed.statements import ALIKE, gained, header_lines, key_of, likeness, statements_in
from heldout.project.definitions import (
    MODULE,
    Definition,
    Function,
    definitions,
    lines_of,
    mentioned,
    without_docstring,
)

_HOOK = re.compile(r"(?i)validat|listen|receiver|before|after|teardown|middleware|handler|register")
_ONLY_CALLS_SUPER = re.compile(r"(return )?(await )?super\(.*\)\.\w+\([\w*, =]*\)")
Key = tuple[str, str]  # a path and a dotted name


class Removals:
    def __init__(self, files: Sequence[EditedFile]) -> None:
        self._files = {file.path: file for file in files}
        self._old = {(file.path, name): node for file in files for name, node in definitions(file.old).items()}
        self._new = {(file.path, name): node for file in files for name, node in definitions(file.new).items()}
        self._arrived = {key: _outline(node) for key, node in self._new.items() if key not in self._old}
        self._kept = {
            key for key in self._old.keys() & self._new.keys() if ast.dump(self._old[key]) == ast.dump(self._new[key])
        }
        edited = (
            (key, node) for key, node in self._new.items() if key not in self._kept and isinstance(node, Function)
        )
        self._gained = [(key, statement) for key, node in edited for statement in gained(self._old.get(key), node)]

    def __iter__(self) -> Iterator[Removed]:
        names, gates = {node.name for node in self._new.values()}, NewGates.of([*self._files.values()])
        for key, old in self._old.items():
            if key in self._kept:
                continue
            if now := self._successor(key, old):
                file, source = self._files[now[0]], self._files[key[0]]
                yield from EditedDefinition(file, source, now[1], old, self._new[now], names, self._stand_ins, gates)
            elif isinstance(old, Function):
                yield from self._override(*key, old)

    def _successor(self, key: Key, old: Definition) -> Key | None:
        """The same definition on the head, perhaps moved or renamed."""
        if key in self._new:
            return key if isinstance(old, Function) == isinstance(self._new[key], Function) else None
        outline = _outline(old)
        scores = {
            each: likeness(outline, other) + (self._new[each].name == old.name or _is_rest_of(old, self._new[each])) / 2
            for each, other in self._arrived.items()
            if type(self._new[each]) is type(old) and not set(other).isdisjoint(outline)
        }
        return max((each for each in scores if scores[each] >= ALIKE), key=scores.__getitem__, default=None)

    def _override(self, path: str, name: str, old: Function) -> Iterator[Removed]:
        """A function that is gone, and that a base class or a framework may call if it is back."""
        file, owner = self._files[path], name.rpartition(".")[0]
        holder = self._new.get((path, owner)) if owner else file.new
        work = [
            each
            for each in without_docstring(old)
            if not (is_harmless(each) or _ONLY_CALLS_SUPER.fullmatch(ast.unparse(each)))
        ]
        if not (work and isinstance(holder, ast.ClassDef | ast.Module)) or old.name in ("__repr__", "__unicode__"):
            return
        if any(self._new[key].name == old.name for key in self._arrived):
            return
        is_hook = any(_HOOK.search(name_of(each)) for each in old.decorator_list)
        may_override = isinstance(holder, ast.ClassDef) and (
            holder.bases or (old.name.startswith("__") and old.name != "__init__")
        )
        lost_its_callers = old.name in mentioned(file.old) - mentioned(file.new) and "super" not in mentioned(old)
        if is_hook or (may_override and not lost_its_callers):
            lines = range(holder.lineno, holder.lineno + 1) if isinstance(holder, ast.ClassDef) else range(0)
            gap = Gap(holder.body, len(holder.body), len(holder.body), [old])
            moved = [place for each in work if kind_of(each) for place in self._stand_ins(each, set())]
            yield Removed(
                Lost.OVERRIDE, file, file, name if owner else MODULE, old, None, lines_of(old), gap, lines, False, moved
            )

    def _stand_ins(self, old: ast.stmt | ast.expr, newly_called: set[str]) -> list[Place]:
        """Statements that may do its job: new ones, and those of a function that its own now calls."""
        called = ((key, node) for key, node in self._new.items() if node.name in newly_called)
        statements = [*self._gained, *((key, each) for key, node in called for each in statements_in(node))]
        return [
            (key[0], _deciding_lines(self._new[key], each)) for key, each in statements if does_the_job_of(each, old)
        ]


def _outline(node: Definition) -> list[str]:
    return [key_of(each) for each in statements_in(node) if not is_harmless(each)]


def _is_rest_of(old: Definition, new: Definition) -> bool:
    """A short function that loses a guard keeps too little to look alike."""
    is_called_alike = (
        isinstance(old, Function) and isinstance(new, Function) and ast.dump(old.args) == ast.dump(new.args)
    )
    return is_called_alike and set(_outline(new)) <= set(_outline(old))


def _deciding_lines(function: Definition, statement: ast.stmt) -> range:
    """For a refusal, those of its condition: a guard has run even where it let the call through."""
    holders = (
        each for each in statements_in(function) if isinstance(each, ast.If) and statement in (*each.body, *each.orelse)
    )
    return header_lines(statement if isinstance(statement, ast.If) else next(holders, statement))
