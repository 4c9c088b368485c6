"""Taking the steps of a scenario, one at a time. Run its coroutines under `awaiting.run_steps`."""

import functools
import importlib
import inspect
import operator
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

from .awaiting import entered, settled
from .scenario import Access, Action, Item, Step, parse_target
from .values import decode, encode


class NotFound(Exception):
    """A module or an attribute that a step names is not there. The cause is Python's own error."""

    def __init__(self, name: str, *, importing: bool = False) -> None:
        self.name, self.importing = name, importing


def request_for(step: Step) -> dict[str, Any]:
    """A step as `Replay.take` wants it. Its name is left out: a result that is kept is not meant to be an exception."""
    given = encode((step.args, step.kwargs))
    return {"action": step.action.value, "target": step.target, "input": given, "enter": step.enter}


class Replay:
    def __init__(self) -> None:
        self.result: Any = None  # of the last step
        self._named: dict[str, Any] = {}
        self._entered: list[AsyncExitStack] = []
        self._last_called = ""  # module

    @property
    def is_inside(self) -> bool:
        """Whether a context manager is still entered."""
        return bool(self._entered)

    def keep(self, name: str | None) -> None:
        """Give the last result a name, or let go of it."""
        if name:
            self._named[name] = self.result
        self.result = None

    async def take(self, request: dict[str, Any]) -> BaseException | None:
        """Take a step, and return what it raised. What goes wrong on the way to it, as in an argument, is raised."""
        action = Action(request["action"])
        if action is Action.EXIT:
            return await self._leave()
        act = self._prepare(action, request["target"], request["input"])
        if request["enter"]:
            self._entered.append(AsyncExitStack())  # even if it raises, so that each such step has its exit
        try:
            result = act()
            if request["enter"]:
                result = await self._entered[-1].enter_async_context(entered(result))
            elif action is Action.CALL or inspect.iscoroutine(result):
                result = await settled(result)
        except NotFound:
            raise
        except BaseException as error:
            return error
        self.result = result
        return None

    async def _leave(self) -> BaseException | None:
        try:
            await self._entered.pop().aclose()
        except BaseException as error:
            return error
        return None

    def _prepare(self, action: Action, text: str, given: Any) -> Callable[[], Any]:
        owner, last, shown = self._approach(text)
        if action is Action.GET:
            return lambda: read(owner, last, shown)
        if action is Action.SET:
            [value], _ = decode(given, self.find)
            if isinstance(last, Item):
                return lambda: operator.setitem(owner, last.key, value)
            return lambda: setattr(owner, last, value)
        function = read(owner, last, shown)
        self._last_called = parse_target(text).module or self._last_called
        args, kwargs = decode(given, self.find)
        return functools.partial(function, *args, **kwargs)

    def find(self, text: str) -> Any:
        """What a target names."""
        return read(*self._approach(text))

    def _approach(self, text: str) -> tuple[Any, Access, str]:
        """Follow a target up to its last part. Gives the owner of that, the part, and the target if it is imported."""
        target = parse_target(text)
        owner: Any
        if target.module is None:
            owner, path, shown = self._named, [Item(target.name), *target.path], ""
        else:
            module = target.module or self._last_called
            path, shown = [target.name, *target.path], f"{module}:{text.partition(':')[2]}"
            try:
                owner = importlib.import_module(module)
            except BaseException as error:
                raise NotFound(shown, importing=True) from error
        for part in path[:-1]:
            owner = read(owner, part, shown)
        return owner, path[-1], shown


def read(owner: Any, part: Access, shown: str = "") -> Any:
    """An attribute or an item. An attribute that is not there is `NotFound`, as `shown` or else by its own name."""
    if isinstance(part, Item):
        return owner[part.key]
    try:
        return getattr(owner, part)
    except AttributeError as error:
        # A property may have tripped over another name. And None is a wrong result, rather than a class that lacks one.
        if error.name != part or owner is None:
            raise
        raise NotFound(shown or part) from error
