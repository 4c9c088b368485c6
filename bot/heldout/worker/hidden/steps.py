"""The sandbox's side of one scenario.

It is sent one step at a time, and says whether that raised before it hears what becomes of the result. So nothing here
tells a step that must raise from one that must not, and no later step gives away an earlier answer. The requests:

    step    take this step, having given the last result the name in `keep`; with `show`, also send its result
    steps   several of those. Only for generated calls, whose inputs owe nothing to any answer
    show    send the last result
    read    send these attributes and items of the objects in it that were not plain data
    end     the scenario is over. After its `only` step it is over anyway, unless there are objects to read
"""

import sys
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from ..awaiting import listed, run_steps
from ..replay import NotFound, Replay, read
from ..scenario import Item
from ..values import MAX_YIELDED, NotPlain, Yielded, decode, encode
from .start import Start, describe

Message = dict[str, Any]
MAX_MESSAGE = 2_000_000


def answer_steps(start: Start, requests: Iterable[Message], send: Callable[[Message], None]) -> None:
    """Answer requests until the scenario is over. The answer that says so has `last`."""

    async def serve() -> None:
        steps = _Steps(start)
        for request in requests:
            answer = {} if "end" in request else await steps.answer(request)
            is_last = "end" in request or bool(request.get("only") and not steps.held)
            answer = start.watch.outside() | answer | start.recorded(in_fork=True)
            send({**answer, "modules": start.loaded.news(), "asyncio": "asyncio" in sys.modules, "last": is_last})
            if is_last:
                break

    run_steps(serve())


def import_failure(start: Start, error: BaseException) -> Message:
    outcome = "not_started" if start.failed_on_import(error) else "missing"
    return {"outcome": outcome, "detail": describe(error), **start.watch.cause(error, in_body=False)}


class _Steps:
    def __init__(self, start: Start) -> None:
        self._start, self._replay = start, Replay()
        self.held: dict[int, Any] | None = None

    async def answer(self, request: Message) -> Message:
        if "read" in request:
            return {"read": [await self._read(*wanted) for wanted in request["read"]]}
        if "steps" in request:
            return {"answers": await self._several(request["steps"])}
        if "step" in request:
            self._replay.keep(request["keep"])
            self.held = None if request["plain"] else {}
            try:
                error = await self._replay.take(request["step"])
            except BaseException as early:
                return self._stopped(early)
            if error is not None:
                return self._raised(error)
        return await self._shown(self._replay.result) if request["show"] else {"done": True}

    async def _several(self, requests: list[Message]) -> list[Message]:
        """Stop after a result that holds objects, which must be read before the next step changes them."""
        answers = []
        for request in requests:
            answers.append(await self.answer(request))
            if self.held or "outcome" in answers[-1]:
                break
        return answers

    async def _shown(self, value: Any) -> Message:
        try:
            if issubclass(type(value), AsyncIterator):
                value = Yielded(await listed(value, MAX_YIELDED + 1))
            return {"done": True, "returned": encode(value, self.held)}
        except NotPlain as error:
            return {"outcome": "failed", "detail": f"It returned {error}.", "own": True}
        except BaseException as error:
            return self._raised(error)

    async def _read(self, number: int, attribute: str | None, key: Any) -> Message:
        owner = (self.held or {})[number]
        if attribute is None and not hasattr(type(owner), "keys"):
            return {"outcome": "failed", "detail": "It is not a mapping.", "own": True}
        try:
            value = read(owner, Item(decode(key, self._replay.find)) if attribute is None else attribute)
        except BaseException as error:
            return self._stopped(error)
        return await self._shown(value)

    def _raised(self, error: BaseException) -> Message:
        kinds = [f"{kind.__module__}.{kind.__qualname__}" for kind in type(error).__mro__[:-1]]
        cause = self._start.watch.cause(error, in_body=True, called=True)
        return {"raised": kinds, "message": str(error)[:MAX_MESSAGE], "detail": describe(error), **cause}

    def _stopped(self, error: BaseException) -> Message:
        """The answer when a step could not be taken. No `raises` is satisfied by it."""
        first = error.__cause__ if isinstance(error, (NotFound, NotPlain)) and error.__cause__ else error
        if isinstance(error, NotFound) and error.importing:
            return {**import_failure(self._start, first), "missing": error.name}
        answer = {"detail": describe(first), **self._start.watch.cause(first, in_body=True, called=True)}
        if isinstance(error, NotFound):
            if isinstance(owner := getattr(first, "obj", None), dict) and error.name in owner:
                answer["detail"] += f"\nFor its key, write `[{error.name}]`."
            return {**answer, "outcome": "missing", "missing": error.name}
        # An earlier result that lacks a key, or is None, is a wrong answer. Anything else came from the code.
        is_wrong = isinstance(first, (LookupError, AttributeError))
        return {**answer, "outcome": "failed", **({} if is_wrong else {"raised": []})}
