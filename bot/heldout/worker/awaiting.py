"""Running steps that may or may not need an event loop. A published test carries a copy of all that follows."""

import contextlib
import contextvars
import inspect
import sys
import types
from collections.abc import AsyncIterator, Coroutine, Generator
from typing import Any


def run_steps(steps: Coroutine[Any, Any, None]) -> None:
    """Run `steps` with no event loop until something must be awaited, and from there on as one task of one loop."""
    context = contextvars.copy_context()
    try:
        context.run(steps.send, None)
    except StopIteration:
        return
    import asyncio

    if sys.version_info >= (3, 11):
        with asyncio.Runner() as runner:
            runner.run(steps, context=context)
    else:
        context.run(asyncio.run, steps)


@types.coroutine
def start_loop() -> Generator[None, None, None]:
    """Have `run_steps` start the event loop, unless it has."""
    import asyncio

    with contextlib.suppress(RuntimeError):
        asyncio.get_running_loop()
        return
    yield


async def settled(result: Any) -> Any:
    """A result, awaited if it can be. A task is left to run in the background."""
    if not inspect.isawaitable(result):
        return result
    import asyncio

    await start_loop()
    return result if isinstance(result, asyncio.Task) else await result


@contextlib.asynccontextmanager
async def entered(manager: Any) -> AsyncIterator[Any]:
    """Enter a context manager of either kind, or the one that a coroutine gives."""
    if inspect.iscoroutine(manager):
        manager = await settled(manager)
    if hasattr(type(manager), "__aenter__"):
        await start_loop()
        async with manager as result:
            yield result
    else:
        with manager as result:
            yield result


async def listed(iterator: Any, most: int = sys.maxsize) -> list[Any]:
    """The items of an iterator of either kind."""
    if not hasattr(type(iterator), "__anext__"):
        return [item for _, item in zip(range(most), iterator, strict=False)]
    await start_loop()
    items = []
    async for item in iterator:
        items.append(item)
        if len(items) == most:
            break
    return items
