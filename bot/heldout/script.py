"""A scenario as Python source."""

import builtins
import collections
import pathlib
from collections.abc import Callable, Iterator
from typing import Any

from heldout.spelling import Names, checked_name
from heldout.worker import awaiting
from heldout.worker.scenario import Access, Action, Item, Scenario, Step, parse_target
from heldout.worker.values import Formatted, NotPlain, Ref, Yielded

# Given a step's number and the lines that take it, the lines to write. A call or a read comes as one expression, and
# entering or leaving a context manager as its whole `with` block.
Check = Callable[[int, list[str]], list[str]]
# What the lines around the steps use: the helpers of `worker/awaiting.py`, and their imports.
_USED = frozenset({*vars(awaiting), "steps", "raised", "yielded", "subprocess"})


class Script(Names):
    """Writes the scenarios of one file. With `awaits`, they are for an `async def` beside `worker/awaiting.py`."""

    def __init__(self, *, awaits: bool = False) -> None:
        super().__init__(_USED)
        self.awaits = awaits
        self._last_called = ""  # module

    def lines(self, scenario: Scenario, check: Check = lambda number, lines: lines) -> list[str]:
        """The scenario's statements. Raises `NotPlain` if a value or a name cannot be written."""
        for step in scenario:  # every import first, so that no variable takes the name of a later one
            self._expression(step)
        return self._block(enumerate(scenario), check)[0]

    def _block(self, steps: Iterator[tuple[int, Step]], check: Check) -> tuple[list[str], int | None]:
        """The statements up to the next exit that is not their own, and the number of that step."""
        lines: list[str] = []
        for number, step in steps:
            if step.action is Action.EXIT:
                return lines, number
            name, expression = step.name and self.variable(checked_name(step.name)), self._expression(step)
            of_name = [line for line in check(number, [name]) if line != name] if name else []
            if step.enter:
                manager = f"async with entered({expression})" if self.awaits else f"with {expression}"
                body, left = self._block(steps, check)
                block = [f"{manager} as {name}:" if name else f"{manager}:", *indented([*of_name, *body] or ["pass"])]
                block = block if name else check(number, block)
                lines += block if left is None else check(left, block)
                continue
            if self.awaits and step.action is not Action.SET:
                expression = f"(await settled({expression}))"
            lines += [f"{name} = {expression}", *of_name] if name else check(number, [expression])
        return lines, None

    def _expression(self, step: Step) -> str:
        if step.action is Action.EXIT:
            return ""
        if step.action is Action.GET:
            return self._target(step.target)
        if step.action is Action.SET:
            return f"{self._target(step.target)} = {self.spell(step.args[0])}"
        function = self._target(step.target, called=True)
        self._last_called = parse_target(step.target).module or self._last_called
        named = [self._keyword(name, value) for name, value in step.kwargs.items()]
        return f"{function}({', '.join([*map(self.spell, step.args), *named])})"

    def _keyword(self, name: str, value: Any) -> str:
        try:
            return f"{checked_name(name.replace('.', ' '))}={self.spell(value)}"
        except NotPlain:
            return f"**{self.spell({name: value})}"

    def _target(self, text: str, *, called: bool = False) -> str:
        target = parse_target(text)
        if target.module is None:
            start = self.variable(checked_name(target.name))
        elif called or target.module == "builtins":
            start = self.refer(f"{target.module}:{target.name}")
        else:  # a module's value may change, which an imported name would not follow
            start = f"{self.module(target.module)}.{checked_name(target.name)}"
        return start + "".join(map(self.access, target.path))

    def variable(self, name: str) -> str:
        return f"{name}_" if hasattr(builtins, name) else super().variable(name)

    def access(self, part: Access) -> str:
        return f"[{self.spell(part.key)}]" if isinstance(part, Item) else f".{checked_name(part)}"

    def refer(self, dotted: str) -> str:
        return super().refer(self._last_called + dotted if dotted.startswith(":") else dotted)

    def spell(self, value: Any) -> str:
        kind = type(value)
        if kind is Ref:
            return self._target(value.target)
        if kind is Formatted:
            texts = (part.replace("{", "{{").replace("}", "}}") if type(part) is str else "{}" for part in value.parts)
            filled = (self.spell(part) for part in value.parts if type(part) is Ref)
            return f"{self.spell(''.join(texts))}.format({', '.join(filled)})"
        if kind is Yielded:
            return f"iter({self.spell(value.items)})"
        if kind is collections.deque:
            return f"{self.refer('collections:deque')}({self.spell(list(value))})"
        if isinstance(value, pathlib.PurePath):
            return f"{self.refer('pathlib:Path')}({self.spell(str(value))})"
        return super().spell(value)


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
