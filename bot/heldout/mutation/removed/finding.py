"""What a change removes from the functions and classes that it keeps."""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from heldout.model.public_tests import Lost
from heldout.mutation.removed import kinds
from heldout.mutation.removed.kinds import blocks, called_in, header, is_harmless, kind_of, name_of
from heldout.project.definitions import (
    MODULE,
    Definition,
    Function,
    assigned,
    definitions,
    lines_of,
    mentioned,
    without_docstring,
)

_ALIKE = 0.6  # of its statements, for a function to be another one renamed
_HOOK = re.compile(r"(?i)validat|listen|receiver|before|after|teardown|middleware|handler|register")
Place = tuple[str, range]  # a file of the head, and lines of it


@dataclass(frozen=True)
class Version:
    """One file. A deleted or added one is empty on the other side."""

    path: str
    old: ast.Module
    new: ast.Module


@dataclass(frozen=True)
class Gap:
    """Putting `nodes` in the place of `holder[start:stop]`, a list in the head's tree, undoes one removal."""

    holder: list[Any]
    start: int
    stop: int
    nodes: Sequence[ast.AST]


@dataclass(frozen=True)
class Removed:
    kind: Lost
    file: Version  # of the head
    source: Version  # of the base, which differs if the function has moved
    function: str
    before: Definition | None  # the function or class on the base
    after: Definition | None
    shown: range  # the base's lines
    gap: Gap
    reach: range  # lines of the head that run wherever it would
    is_sure_to_run: bool = True  # when those do
    stand_ins: Sequence[Place] = ()  # where it may have moved to


@dataclass
class Removals:
    files: Sequence[Version]
    _old: dict[tuple[str, str], Definition] = field(init=False)
    _new: dict[tuple[str, str], Definition] = field(init=False)

    def __post_init__(self) -> None:
        self._old = {(file.path, name): node for file in self.files for name, node in definitions(file.old).items()}
        self._new = {(file.path, name): node for file in self.files for name, node in definitions(file.new).items()}
        self._by_path = {file.path: file for file in self.files}
        self._arrived = [key for key in self._new if key not in self._old]
        self._gained = [
            (key, statement)
            for key, node in self._new.items()
            if isinstance(node, Function)
            for statement in _gained(self._old.get(key), node)
        ]

    def __iter__(self) -> Iterator[Removed]:
        for key, old in self._old.items():
            if now := self._successor(key, old):
                if ast.dump(old) != ast.dump(self._new[now]):
                    yield from _Definition(
                        self, self._by_path[now[0]], self._by_path[key[0]], now[1], old, self._new[now]
                    )
            elif isinstance(old, Function):
                yield from self._override(*key, old)

    def _successor(self, key: tuple[str, str], old: Definition) -> tuple[str, str] | None:
        """The same definition on the head, perhaps moved or renamed."""
        if key in self._new:
            return key if isinstance(old, Function) == isinstance(self._new[key], Function) else None
        arrived = [each for each in self._arrived if type(self._new[each]) is type(old)]
        scores = {each: _likeness(old, self._new[each]) + (self._new[each].name == old.name) / 2 for each in arrived}
        return max((each for each in arrived if scores[each] >= _ALIKE), key=scores.__getitem__, default=None)

    def _override(self, path: str, name: str, old: Function) -> Iterator[Removed]:
        """A function that is gone, and that a base class or a framework would call if it were back."""
        file, owner = self._by_path[path], name.rpartition(".")[0]
        holder = self._new.get((path, owner)) if owner else file.new
        work = [each for each in without_docstring(old) if not (is_harmless(each) or _only_calls_super(each))]
        if not (work and isinstance(holder, ast.ClassDef | ast.Module)) or old.name in ("__repr__", "__unicode__"):
            return
        if any(self._new[key].name == old.name for key in self._arrived):
            return
        is_inherited = isinstance(holder, ast.ClassDef) and (holder.bases or old.name.startswith("__"))
        was_only_called = _is_named_in(file.old, old.name) and not _is_named_in(file.new, old.name)
        is_hook = any(_HOOK.search(name_of(each)) for each in old.decorator_list)
        if is_hook or (is_inherited and (not was_only_called or "super" in mentioned(old))):
            lines = range(holder.lineno, holder.lineno + 1) if isinstance(holder, ast.ClassDef) else range(0)
            gap = Gap(holder.body, len(holder.body), len(holder.body), [old])
            moved = [place for each in work if kind_of(each) for place in self.stand_ins(each, set())]
            yield Removed(
                Lost.OVERRIDE, file, file, name if owner else MODULE, old, None, lines_of(old), gap, lines, False, moved
            )

    def stand_ins(self, old: ast.stmt, newly_called: set[str]) -> list[Place]:
        """Statements that may do its job: new ones, and those of a function that its own now calls."""
        called = ((key, node) for key, node in self._new.items() if node.name in newly_called)
        statements = [*self._gained, *((key, each) for key, node in called for each in _statements(node))]
        found = [(key, each) for key, each in statements if kinds.does_the_job_of(each, old)]
        return [(key[0], _deciding_lines(self._new[key], each)) for key, each in found]

    def is_known(self, name: str) -> bool:
        return any(node.name == name for node in self._new.values())


@dataclass
class _Definition:
    """The removals from one function or class."""

    all: Removals
    file: Version
    source: Version
    name: str
    old: Definition
    new: Definition

    def __post_init__(self) -> None:
        self._newly_called = _uses(self.new) - _uses(self.old)
        # What may do a guard's job out of sight: a decorator, a base class, a dependency or a bare call.
        outer = _uses(ast.Tuple(_signature(self.new))) - _uses(ast.Tuple(_signature(self.old)))
        bare = {kinds.written_by(each) for each in _statements(self.new) if kind_of(each) is Lost.GUARD}
        self._has_new_guard = bool(outer) or any(not self.all.is_known(name) for name in bare & self._newly_called)

    def __iter__(self) -> Iterator[Removed]:
        yield from self._around()
        if isinstance(self.new, Function):
            yield from self._in_block(self.old.body, self.new.body, self.new)

    def _removed(self, kind: Lost, shown: range, gap: Gap, reach: range, *more: Any) -> Removed:
        return Removed(kind, self.file, self.source, self.name, self.old, self.new, shown, gap, reach, *more)

    def _around(self) -> Iterator[Removed]:
        """Decorators, their arguments, and a class's bases and attributes."""
        old, new = self.old, self.new
        gained = (
            [each for each in _gained(old, new) if kind_of(each) is Lost.GUARD] if isinstance(new, Function) else []
        )
        if self._has_new_guard or gained:
            return
        reach = range(new.body[0].lineno, lines_of(new).stop) if isinstance(new, Function) else lines_of(new)
        kept = {name_of(each): each for each in new.decorator_list}
        for at, decorator in enumerate(old.decorator_list):
            if (now := kept.get(name_of(decorator))) is None and not kinds.is_harmless_decorator(decorator):
                place = sum(name_of(each) in kept for each in old.decorator_list[:at])
                yield self._removed(
                    Lost.DECORATOR, lines_of(decorator), Gap(new.decorator_list, place, place, [decorator]), reach
                )
            elif isinstance(decorator, ast.Call) and isinstance(now, ast.Call):
                for keyword in decorator.keywords:
                    if kinds.PROTECTS.search(keyword.arg or "") and keyword.arg not in {
                        each.arg for each in now.keywords
                    }:
                        yield self._removed(
                            Lost.GUARD, lines_of(keyword.value), Gap(now.keywords, 0, 0, [keyword]), reach
                        )
        if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
            for at, base in enumerate(old.bases):
                if kinds.PROTECTS.search(name_of(base)) and name_of(base) not in map(name_of, new.bases):
                    yield self._removed(Lost.GUARD, lines_of(base), Gap(new.bases, at, at, [base]), reach)
            still_set = set().union(*map(assigned, new.body))
            for statement in old.body if new.bases else ():
                is_setting = isinstance(statement, ast.Assign) and not isinstance(statement.value, ast.Call)
                if is_setting and any(map(kinds.PROTECTS.search, assigned(statement) - still_set)):
                    gap = Gap(new.body, len(new.body), len(new.body), [statement])
                    yield self._removed(Lost.OVERRIDE, lines_of(statement), gap, reach)

    def _in_block(self, old: list[ast.stmt], new: list[ast.stmt], holder: ast.stmt) -> Iterator[Removed]:
        matcher = SequenceMatcher(None, list(map(_key, old)), list(map(_key, new)), autojunk=False)
        for tag, start, stop, first, last in matcher.get_opcodes():
            if tag == "equal":
                for before, after in zip(old[start:stop], new[first:last], strict=True):
                    yield from self._within(before, after)
            elif stop > start:
                yield from self._in_hunk(old[start:stop], new, range(first, last), holder)

    def _within(self, old: ast.stmt, new: ast.stmt) -> Iterator[Removed]:
        now = {} if isinstance(old, Definition) else blocks(new)
        for name, block in blocks(old).items():
            if name in now:
                yield from self._in_block(block, now[name], new)

    def _in_hunk(self, gone: list[ast.stmt], block: list[ast.stmt], come: range, holder: ast.stmt) -> Iterator[Removed]:
        waiting, at = list(come), come.start
        lost: list[tuple[ast.stmt, int]] = []
        for old in gone:
            if inside := _unwrapped(old, block, waiting):
                waiting, at = [each for each in waiting if each >= inside.stop], inside.stop
                if kind := _kind_of_wrapper(old):
                    yield from self._unless_replaced(
                        kind, old, Gap(block, inside.start, inside.stop, [old]), _head(block[inside.start])
                    )
            elif (twin := next((each for each in waiting if _is_edition(old, block[each])), None)) is not None:
                waiting.remove(twin)
                at = twin + 1
                yield from self._within(old, block[twin])
                yield from self._narrowed(old, block, twin)
            else:
                lost.append((old, at))
        others = [block[each] for each in waiting if not is_harmless(block[each])]
        is_rewritten = any(blocks(each) or _decides(each) for each in others) or any(
            called_in(block[each]) & self._newly_called for each in come if not is_harmless(block[each])
        )
        for old, at in () if is_rewritten else lost:
            if (kind := kind_of(old)) and not (others and isinstance(old, ast.Raise)):
                yield from self._unless_replaced(kind, old, Gap(block, at, at, [old]), _reach(block, at, holder))

    def _narrowed(self, old: ast.stmt, block: list[ast.stmt], at: int) -> Iterator[Removed]:
        """A guard that has only lost one of its conditions."""
        new = block[at]
        if not (isinstance(old, ast.If) and isinstance(new, ast.If) and isinstance(old.test, ast.BoolOp)):
            return
        is_alike = isinstance(new.test, ast.BoolOp) and type(new.test.op) is type(old.test.op)
        kept = set(map(ast.dump, new.test.values if isinstance(new.test, ast.BoolOp) and is_alike else [new.test]))
        dropped = [each for each in old.test.values if ast.dump(each) not in kept]
        # With `or`, the guard lets more through. With `and` around the work itself, more gets to it.
        is_looser = isinstance(old.test.op, ast.Or) == isinstance(
            old.body[-1], ast.Raise | ast.Return | ast.Continue
        ) or _refuses(old.orelse)
        if kept < set(map(ast.dump, old.test.values)) and is_looser and kind_of(old):
            whole, alone = copy.copy(new), ast.If(dropped[0], [ast.Return()], [])
            whole.test = old.test
            if not (self._has_new_guard or kinds.is_for_another_python(old)):
                places = [p for p in self.all.stand_ins(alone, self._newly_called) if p != (self.file.path, _head(new))]
                yield self._removed(
                    Lost.GUARD, lines_of(old.test), Gap(block, at, at + 1, [whole]), _head(new), True, places
                )

    def _unless_replaced(self, kind: Lost, old: ast.stmt, gap: Gap, reach: range) -> Iterator[Removed]:
        if kind is Lost.GUARD and self._has_new_guard:
            return
        is_wrapper = gap.stop > gap.start
        job = ast.If(old.test, [ast.Return()], []) if is_wrapper and isinstance(old, ast.If) else old
        places = [] if is_wrapper and job is old else self.all.stand_ins(job, self._newly_called)
        is_sure = kind is Lost.GUARD or is_wrapper or not blocks(old)
        yield self._removed(kind, _head(old) if is_wrapper else lines_of(old), gap, reach, is_sure, places)


def _statements(node: ast.AST | None) -> list[ast.stmt]:
    return [each for each in ast.walk(node) if isinstance(each, ast.stmt) and each is not node] if node else []


def _key(statement: ast.stmt) -> str:
    name = statement.name if isinstance(statement, Definition) else "".join(map(ast.dump, header(statement)))
    return type(statement).__name__ + name


def _gained(old: Definition | None, new: Definition) -> list[ast.stmt]:
    """The statements that are new in a function, or stand under another condition."""

    def placed(node: ast.AST | None, under: str = "") -> Iterator[tuple[str, ast.stmt]]:
        for statement in (each for block in blocks(node).values() for each in block) if node else ():
            yield under + _key(statement), statement
            yield from placed(statement, _key(statement))

    before, after = list(placed(old)), list(placed(new))
    matcher = SequenceMatcher(None, [key for key, _ in before], [key for key, _ in after], autojunk=False)
    return [each for tag, _, _, start, stop in matcher.get_opcodes() if tag != "equal" for _, each in after[start:stop]]


def _likeness(old: Definition, new: Definition) -> float:
    before, after = ([_key(each) for each in _statements(node) if not is_harmless(each)] for node in (old, new))
    return SequenceMatcher(None, before, after, autojunk=False).ratio() if before and after else 0


def _signature(node: Definition) -> list[ast.expr]:
    applied = [ast.Call(each, [], []) for each in node.decorator_list if not kinds.is_harmless_decorator(each)]
    if isinstance(node, ast.ClassDef):
        return [*applied, *(ast.Call(base, [], []) for base in node.bases)]
    annotations = [each.annotation for each in ast.walk(node.args) if isinstance(each, ast.arg) and each.annotation]
    protecting = [ast.Call(each, [], []) for each in annotations if re.search("(?i)user|dep|auth", name_of(each))]
    return [*applied, *node.args.defaults, *filter(None, node.args.kw_defaults), *annotations, *protecting]


def _uses(node: ast.AST) -> set[str]:
    """What it calls, and what it has FastAPI's `Depends` and its kin call."""
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call) and name_of(each) in ("Depends", "Security"))
    return called_in(node) | {name_of(argument) for call in calls for argument in call.args}


def _is_named_in(tree: ast.Module, name: str) -> bool:
    return name in mentioned(tree)


def _only_calls_super(statement: ast.stmt) -> bool:
    return bool(re.fullmatch(r"(return )?(await )?super\(.*\)\.\w+\([\w*, =]*\)", ast.unparse(statement)))


def _head(statement: ast.stmt) -> range:
    parts = [getattr(part, "context_expr", part) for part in header(statement)]
    return range(statement.lineno, max((lines_of(part).stop for part in parts), default=statement.lineno + 1))  # type: ignore[arg-type]


def _deciding_lines(function: Definition, statement: ast.stmt) -> range:
    """Its own, or those of the condition that it stands under: a guard has run even where it let the call through."""
    holders = (
        each for each in _statements(function) if isinstance(each, ast.If) and statement in (*each.body, *each.orelse)
    )
    return _head(next(holders, statement))


def _reach(block: list[ast.stmt], at: int, holder: ast.stmt) -> range:
    beside = [
        each for each in (*block[at:], *block[:at][::-1]) if not isinstance(each, ast.Pass | ast.Global | ast.Nonlocal)
    ]
    running = (each for each in beside if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant)))
    if isinstance(holder, ast.If) and all(map(is_harmless, block)):
        return _head(holder)
    return _head(next(running, block[0] if block else holder))


def _decides(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assert) or any(
        isinstance(node, ast.IfExp | ast.BoolOp | ast.comprehension) for node in ast.walk(statement)
    )


def _refuses(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], ast.Raise | ast.Return)


def _is_edition(old: ast.stmt, new: ast.stmt) -> bool:
    """Whether a statement is another one, edited."""
    if type(old) is not type(new):
        return False
    if kinds.written_by(old) or kinds.written_by(new):
        return kinds.written_by(old) == kinds.written_by(new)
    before, after = (re.findall(r"\w+", ast.unparse(each)) for each in (old, new))
    return SequenceMatcher(None, before, after, autojunk=False).ratio() >= _ALIKE


def _unwrapped(old: ast.stmt, block: list[ast.stmt], waiting: list[int]) -> range | None:
    """Where the work of an `if` or a `with` now stands by itself."""
    for work in blocks(old).values() if isinstance(old, ast.If | ast.With | ast.AsyncWith) else ():
        wanted = list(map(ast.dump, work))
        for start in waiting if work else ():
            if list(map(ast.dump, block[start : start + len(work)])) == wanted:
                return range(start, start + len(work))
    return None


def _kind_of_wrapper(old: ast.stmt) -> Lost | None:
    if isinstance(old, ast.If):
        is_guard = not old.orelse or _refuses(old.orelse) or isinstance(old.body[-1], ast.Raise)
        return Lost.GUARD if is_guard and not (kinds.is_for_another_python(old) or is_harmless(old)) else None
    return Lost.GUARD if re.search(r"(?i)lock|mutex|atomic|transaction", ast.unparse(old).partition("\n")[0]) else None
