"""A scenario as a person would write it: with operators, telling names, and no variable that is used only once."""

import ast
import collections
import contextlib
import itertools
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from heldout.behaviour.divergence import public_class
from heldout.behaviour.outcomes import Raised, Run
from heldout.behaviour.subjects import Calls, snake_case
from heldout.script import Script, indented
from heldout.spelling import checked_name
from heldout.worker.scenario import DRAIN, LAMBDA, Action, Step
from heldout.worker.values import NotPlain, Record, short_name

_SIGNS = {
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "add": "+", "sub": "-", "mul": "*",
    "truediv": "/", "floordiv": "//", "mod": "%", "and_": "&", "or_": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
}  # fmt: skip
_STATEMENTS = {"operator:setitem": "{0}[{1}] = {2}", "operator:delitem": "del {0}[{1}]"}
_FORMS = {
    **_STATEMENTS,
    **{f"operator:{name}": f"({{0}} {sign} {{1}})" for name, sign in _SIGNS.items()},
    "operator:getitem": "{0}[{1}]",
    "operator:contains": "({1} in {0})",
    DRAIN: "[item async for item in {0}]",
}
_NAMED_IN_FULL = ("ast", "copy", "datetime", "io", "operator", "pickle", "re")
_LONGEST_INLINED = 60
WIDTH = 88
Ending = Callable[[list[str]], list[str]]  # from the last call's source, the lines to write for it


def is_statement(step: Step) -> bool:
    """Whether its source has no value."""
    return step.target in _STATEMENTS or step.action in (Action.SET, Action.EXIT) or step.enter


class Listing(Script):
    """Writes the scenarios of one file."""

    def __init__(self) -> None:
        super().__init__()
        self._texts: dict[str, str] = {}  # for each result, its variable or its expression
        self._awaited: set[str] = set()  # targets

    def write(self, calls: Calls, run: Run, ending: Ending, *, last_alone: bool = False) -> list[str]:
        """The lines of a scenario that did what `run` says. Raises `NotPlain` if it cannot be written.

        With `last_alone`, the last call's source holds no other call that might raise.
        """
        self._awaited = {call.step.target for call in calls if call.subject.awaits}
        self._texts = {call.name: "_" for call in calls}
        for call in calls:  # every import first, so that no variable takes the name of a later one
            self._expression(call.step)
        steps = self._arranged(calls, run, last_alone)
        numbers = list(steps)

        def check(place: int, lines: list[str]) -> list[str]:
            number = numbers[place]
            if number == len(calls) - 1:
                return ending(lines)
            if isinstance(outcome := run.at((number, ())), Raised):
                return [
                    f"with {self.refer('contextlib:suppress')}({self.refer(public_class(outcome))}):",
                    *indented(lines),
                ]
            return [unbracketed(line) for line in lines]

        lines = "\n".join(self.lines(tuple(steps.values()), check)).split("\n")
        self._texts = {}
        if not self._awaited:
            return lines
        return ["async def main():", *indented(lines), "", f"{self.module('asyncio')}.run(main())"]

    def _arranged(self, calls: Calls, run: Run, last_alone: bool) -> dict[int, Step]:
        """The steps that get a line of their own, by number."""
        mentions = (target.name for call in calls for target in call.step.targets() if target.module is None)
        uses, steps = collections.Counter(mentions), dict[int, Step]()
        for number, call in enumerate(calls):
            step, is_last = call.step, number == len(calls) - 1
            text = self._expression(step)
            following = None if is_last else calls[number + 1]
            is_lazy = call.name.endswith("_lazy") or (run.returned(number) and run.steps[number][2] is True)
            if (
                following
                and uses[call.name] == 1
                and call.name in following.uses
                and (len(text) <= _LONGEST_INLINED or is_lazy)
                and not (is_statement(step) or is_statement(following.step))
                and (is_lazy or not (last_alone and following is calls[-1]))
            ):
                self._texts[call.name] = text
                continue
            if uses[call.name]:
                self._texts[call.name] = self._free_name(run.kinds.get(number, "value"))
            steps[number] = replace(step, name=call.name if uses[call.name] else None)
        return steps

    def _free_name(self, kind: str) -> str:
        word = re.sub(r"_\d+$", "", snake_case(short_name(kind)))
        names = (self.variable(word if number == 1 else f"{word}_{number}") for number in itertools.count(1))
        return next(name for name in names if name not in self._texts.values())

    def refer(self, dotted: str) -> str:
        module, _, name = dotted.partition(":")
        return f"{self.module(module)}.{checked_name(name)}" if module in _NAMED_IN_FULL else super().refer(dotted)

    def variable(self, name: str) -> str:
        return self._texts.get(name) or super().variable(name)

    def _expression(self, step: Step) -> str:
        if step.target in _FORMS and len(step.args) == _FORMS[step.target].count("{"):
            first, *rest = step.args
            return _FORMS[step.target].format(self.spell(first), *(self._index(step, each) for each in rest))
        kind = type(step.args[0]) if len(step.args) == 1 else None
        if kind in (list, dict, set) and step.target == f"builtins:{kind.__name__}":
            return self.spell(step.args[0])
        text = super()._expression(step)
        return f"(await {text})" if step.target in self._awaited and not step.enter else text

    def _index(self, step: Step, value: Any) -> str:
        if (
            step.target.endswith("item")
            and value is step.args[1]
            and type(value) is Record
            and value.type == "builtins:slice"
        ):
            return ":".join("" if each is None else self.spell(each) for each in value.fields.values()).removesuffix(
                ":"
            )
        return self.spell(value)

    def spell(self, value: Any) -> str:
        if type(value) is not Record or value.type != LAMBDA:
            return super().spell(value)
        with contextlib.suppress(SyntaxError, ValueError, TypeError, KeyError, RecursionError):
            if isinstance(written := ast.parse(value.fields["0"], mode="eval").body, ast.Lambda):
                return ast.unparse(written)
        raise NotPlain("not a lambda")


def unbracketed(expression: str) -> str:
    """An expression without the brackets that only made it safe to use inside another."""
    with contextlib.suppress(SyntaxError):
        node = ast.parse(expression, mode="eval").body
        if node.col_offset == 1 and expression.startswith("("):
            return expression[1:-1]
    return expression


def import_block(statements: Iterable[str]) -> str:
    """Imports in sorted sections: the standard library, then the test tools, then the project."""
    sections: list[dict[tuple[bool, str, str], list[str]]] = [{}, {}, {}]
    for statement in sorted(set(statements)):
        module = statement.split()[1]
        start, _, names = statement.partition("import ")
        section = sections[_section(module.partition(".")[0])]
        section.setdefault((bool(start), module, names if " as " in names else ""), []).append(names)
    blocks = [
        "".join(_import(module if is_from else "", names) for (is_from, module, _), names in sorted(section.items()))
        for section in sections
    ]
    return "\n".join(filter(None, blocks))


def _section(package: str) -> int:
    if package in sys.stdlib_module_names:
        return 0
    return 1 if package in ("pytest", "hypothesis") else 2


def _import(module: str, names: list[str]) -> str:
    start = f"from {module} import " if module else "import "
    line = start + ", ".join(names)
    return f"{line}\n" if len(line) <= WIDTH else f"{start}(\n" + "".join(f"    {name},\n" for name in names) + ")\n"
