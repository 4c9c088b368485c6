"""The parts that one function or class has lost, unless it is rewritten around them."""

import ast
import copy
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from heldout.model.public_tests import Lost
from heldout.mutation.removed import kinds
from heldout.mutation.removed.gaps import EditedFile, Gap, Place, Removed
from heldout.mutation.removed.gates import NewGates
from heldout.mutation.removed.kinds import PROTECTS, called_in, is_harmless, kind_of, name_of
from heldout.mutation.removed.statements import (
    ALIKE,
    blocks,
    gained,
    header,
    header_lines,
    key_of,
    likeness,
    statements_in,
    unwrapped,
)
from heldout.project.definitions import Definition, Function, assigned, lines_of

# New statements in a function beyond which a lost write, or even a lost guard, is most likely done in another way.
_REWORKED, _REWRITTEN = 2, 8


@dataclass
class EditedDefinition:
    file: EditedFile
    source: EditedFile
    name: str
    old: Definition
    new: Definition
    in_sight: Collection[str]  # the names that the changed files define
    stand_ins: Callable[[ast.stmt | ast.expr, set[str]], list[Place]]
    gates: NewGates

    def __iter__(self) -> Iterator[Removed]:
        if not (
            self._has_new_guard or self.gates.check_callers or any(kind_of(each) is Lost.GUARD for each in self._gained)
        ):
            yield from self._decorators()
            yield from self._class_settings()
        if isinstance(self.new, Function) and len(self._gained) <= _REWRITTEN:
            yield from self._in_block(self.old.body, self.new.body, self.new)

    @cached_property
    def _gained(self) -> list[ast.stmt]:
        known = set(map(key_of, statements_in(self.old)))
        new = gained(self.old, self.new) if isinstance(self.new, Function) else []
        return [each for each in new if not is_harmless(each) and key_of(each) not in known]

    @cached_property
    def _newly_called(self) -> set[str]:
        return _uses(self.new) - _uses(self.old)

    @cached_property
    def _has_new_guard(self) -> bool:
        """Whether something new may do a guard's job out of sight: a decorator, a base, a dependency or a bare call."""
        bare = {kinds.written_by(each) for each in self._gained if kind_of(each) is Lost.GUARD}
        is_wrapped_anew = _uses(_signature(self.new)) - _uses(_signature(self.old))
        return bool(is_wrapped_anew or (bare & self._newly_called).difference(self.in_sight))

    def _removed(
        self, kind: Lost, shown: range, gap: Gap, reach: range, is_sure: bool = True, places: Collection[Place] = ()
    ) -> Removed:
        return Removed(
            kind, self.file, self.source, self.name, self.old, self.new, shown, gap, reach, is_sure, [*places]
        )

    def _decorators(self) -> Iterator[Removed]:
        old, new = self.old.decorator_list, self.new.decorator_list
        reach = range(
            self.new.body[0].lineno if isinstance(self.new, Function) else self.new.lineno, lines_of(self.new).stop
        )
        for at, decorator in enumerate(old):
            namesakes = [each for each in new if name_of(each) == name_of(decorator)]
            if not (namesakes or kinds.is_harmless_decorator(decorator)):
                place = sum(name_of(each) in map(name_of, new) for each in old[:at])
                yield self._removed(Lost.DECORATOR, lines_of(decorator), Gap(new, place, place, [decorator]), reach)
            match decorator, namesakes:
                case ast.Call(keywords=had), [ast.Call(keywords=has)] if len(old) == len(new):
                    for keyword in had:
                        if PROTECTS.search(keyword.arg or "") and keyword.arg not in {each.arg for each in has}:
                            yield self._removed(Lost.GUARD, lines_of(keyword.value), Gap(has, 0, 0, [keyword]), reach)

    def _class_settings(self) -> Iterator[Removed]:
        """Bases and attributes that protect. Most others are fields, which come and go with their features."""
        old, new = self.old, self.new
        if not (isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef) and new.bases):
            return
        for at, base in enumerate(old.bases):
            if PROTECTS.search(name_of(base)) and name_of(base) not in map(name_of, new.bases):
                yield self._removed(Lost.GUARD, lines_of(base), Gap(new.bases, at, at, [base]), lines_of(new))
        still_set = set().union(*map(assigned, new.body))
        for statement in old.body:
            is_setting = isinstance(statement, ast.Assign) and not isinstance(statement.value, ast.Call)
            if is_setting and any(map(PROTECTS.search, assigned(statement) - still_set)):
                gap = Gap(new.body, len(new.body), len(new.body), [statement])
                yield self._removed(Lost.OVERRIDE, lines_of(statement), gap, lines_of(new))

    def _in_block(self, old: list[ast.stmt], new: list[ast.stmt], holder: ast.stmt) -> Iterator[Removed]:
        matcher = SequenceMatcher(None, list(map(key_of, old)), list(map(key_of, new)), autojunk=False)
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
        """The statements `gone` have given way to those of `block` at `come`."""
        waiting, at = list(come), come.start
        lost: list[tuple[ast.stmt, int]] = []
        for old in gone:
            if inside := unwrapped(old, block, waiting):
                waiting, at = [each for each in waiting if each >= inside.stop], inside.stop
                if kinds.protects_its_work(old):
                    gap = Gap(block, inside.start, inside.stop, [old])
                    yield from self._condition(
                        header(old)[0], header_lines(old), gap, header_lines(block[inside.start])
                    )
            elif (twin := next((each for each in waiting if _is_edition(old, block[each])), None)) is not None:
                waiting.remove(twin)
                at = twin + 1
                yield from self._within(old, block[twin])
                yield from [*self._narrowed(old, block, twin)] or self._asking_less(old, block, twin)
            else:
                lost.append((old, at))
        others = [block[each] for each in waiting if not is_harmless(block[each])]
        calls_anew = any(called_in(block[each]) & self._newly_called for each in come)
        for old, at in lost:
            if calls_anew or any(map(_decides, others)) or not (kind := kind_of(old)):
                twins = (each for each in waiting if type(block[each]) is type(old))
                yield from self._asking_less(old, block, twin) if (twin := next(twins, None)) is not None else ()
            elif not (others and isinstance(old, ast.Raise)):
                yield from self._statement(kind, old, Gap(block, at, at, [old]), _reach(block, at, holder))

    def _asking_less(self, old: ast.stmt, block: list[ast.stmt], at: int) -> Iterator[Removed]:
        """A guard or a filter whose successor no longer looks at something that it did."""
        if self._newly_called - {"all"}:
            return
        deciding = (each for each in self._gained if not isinstance(each, ast.Raise))
        still_asked = set().union(*(kinds.terms(part) for each in deciding for part in header(each)))
        reach = header_lines(block[at])
        if isinstance(old, ast.If) and kinds.refuses(old.body) and not old.orelse:
            parameters = (
                {each.arg for each in ast.walk(self.new.args) if isinstance(each, ast.arg)}
                if isinstance(self.new, Function)
                else set()
            )
            if (kinds.terms(old.test) & parameters) - still_asked:
                yield from self._condition(old.test, lines_of(old), Gap(block, at, at, [old]), reach)
        elif any(names.isdisjoint(still_asked) for names in kinds.asked_by_filters(old)):
            yield self._removed(Lost.GUARD, lines_of(old), Gap(block, at, at + 1, [old]), reach)

    def _narrowed(self, old: ast.stmt, block: list[ast.stmt], at: int) -> Iterator[Removed]:
        """A guard that has only lost one of its conditions, and so lets more through."""
        new = block[at]
        if not (isinstance(old, ast.If) and isinstance(new, ast.If) and isinstance(old.test, ast.BoolOp)):
            return
        is_alike = isinstance(new.test, ast.BoolOp) and type(new.test.op) is type(old.test.op)
        kept = set(map(ast.dump, new.test.values if isinstance(new.test, ast.BoolOp) and is_alike else [new.test]))
        if not kept < set(map(ast.dump, old.test.values)) or is_harmless(old):
            return
        dropped = next(each for each in old.test.values if ast.dump(each) not in kept)
        lets_in = not kinds.refuses(old.body) and (kinds.refuses(old.orelse) or kinds.allows(dropped))
        if kinds.refuses(old.body) if isinstance(old.test.op, ast.Or) else lets_in:
            whole = copy.copy(new)
            whole.test = old.test
            yield from self._condition(
                dropped, lines_of(old.test), Gap(block, at, at + 1, [whole]), header_lines(new), True
            )

    def _condition(
        self, lost: ast.stmt | ast.expr, shown: range, gap: Gap, reach: range, is_part: bool = False
    ) -> Iterator[Removed]:
        """The rest of a condition is no stand-in for a part that it has lost."""
        if not (self._has_new_guard or self.gates.may_replace(lost)):
            places = set(self.stand_ins(lost, self._newly_called)) - ({(self.file.path, reach)} if is_part else set())
            yield self._removed(Lost.GUARD, shown, gap, reach, True, places)

    def _statement(self, kind: Lost, old: ast.stmt, gap: Gap, reach: range) -> Iterator[Removed]:
        if (
            self._has_new_guard or self.gates.may_replace(old)
            if kind is Lost.GUARD
            else self._is_written_otherwise(old)
        ):
            return
        was, now = (
            [each for each in statements_in(side) if ast.dump(each) == ast.dump(old)] for side in (self.old, self.new)
        )
        reordered = [(self.file.path, header_lines(each)) for each in now if len(now) >= len(was)]
        places = [*self.stand_ins(old, self._newly_called), *reordered]
        yield self._removed(kind, lines_of(old), gap, reach, kind is Lost.GUARD or not blocks(old), places)

    def _is_written_otherwise(self, old: ast.stmt) -> bool:
        texts = {term for term in kinds.terms(old) if isinstance(term, str)} - {
            each.id for each in ast.walk(old) if isinstance(each, ast.Name)
        }
        return len(self._gained) > _REWORKED or any(
            texts & kinds.terms(part) for each in self._gained for part in header(each)
        )


def _signature(node: Definition) -> ast.expr:
    """All that is applied to a definition from outside its body, as calls."""
    applied = [each for each in node.decorator_list if not kinds.is_harmless_decorator(each)]
    if isinstance(node, ast.ClassDef):
        return ast.Tuple([ast.Call(each, [], []) for each in (*applied, *node.bases)])
    annotations = [each.annotation for each in ast.walk(node.args) if isinstance(each, ast.arg) and each.annotation]
    applied += [each for each in annotations if re.search("(?i)user|dep|auth", name_of(each))]
    defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    return ast.Tuple([*(ast.Call(each, [], []) for each in applied), *defaults, *annotations])


def _uses(node: ast.AST) -> set[str]:
    """What it calls, and what it has FastAPI's `Depends` and its kin call."""
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call) and name_of(each) in ("Depends", "Security"))
    return called_in(node) | {name_of(argument) for call in calls for argument in call.args}


def _reach(block: list[ast.stmt], at: int, holder: ast.stmt) -> range:
    """The nearest lines that run when a statement at this place of a block would, or the condition of an empty one."""
    if isinstance(holder, ast.If) and all(map(is_harmless, block)):
        return header_lines(holder)
    beside = (
        each for each in (*block[at:], *block[:at][::-1]) if not isinstance(each, ast.Pass | ast.Global | ast.Nonlocal)
    )
    running = (each for each in beside if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant)))
    return header_lines(next(running, block[0] if block else holder))


def _decides(statement: ast.stmt) -> bool:
    choices = (ast.IfExp, ast.BoolOp, ast.comprehension, ast.Assert)
    return bool(blocks(statement)) or any(isinstance(node, choices) for node in ast.walk(statement))


def _is_edition(old: ast.stmt, new: ast.stmt) -> bool:
    """Whether a statement is another one, edited."""
    if type(old) is not type(new):
        return False
    if kinds.written_by(old) or kinds.written_by(new):
        return kinds.written_by(old) == kinds.written_by(new)
    return likeness(*(re.findall(r"\w+", ast.unparse(each)) for each in (old, new))) >= ALIKE
