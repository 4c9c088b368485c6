"""Putting a mutant into a module that is already imported, by giving its functions new code."""

import functools
import gc
from collections.abc import Callable, Iterator
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType

from .edits import Source
from .setting import Message

Swaps = list[tuple[FunctionType, CodeType]]
_KIND = 0x20 | 0x80 | 0x200  # generator, coroutine, asynchronous generator
_SUSPENDED = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}


def _inner(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in _inner(code):
        yield from _nested(inner)


def _find(module: CodeType, name: str, line: int) -> CodeType | None:
    return next((code for code in _nested(module) if (code.co_name, code.co_firstlineno) == (name, line)), None)


class LiveCode:
    """The function objects of the target files, as they are once collection has ended."""

    def __init__(self, loaded: set[int], target_of: Callable[[str], int | None]) -> None:
        self._loaded = loaded
        target_of = functools.cache(target_of)
        self._functions: dict[tuple[int, int], list[FunctionType]] = {}
        self._suspended: set[tuple[int, int]] = set()
        for thing in gc.get_objects():
            kind = type(thing)
            if kind is FunctionType or kind in _SUSPENDED:
                code = thing.__code__ if kind is FunctionType else getattr(thing, _SUSPENDED[kind])
                if (target := target_of(code.co_filename)) is not None:
                    place = (target, code.co_firstlineno)
                    if kind is FunctionType:
                        self._functions.setdefault(place, []).append(thing)
                    else:
                        self._suspended.add(place)

    def swaps(self, source: Source, edit: Message) -> Swaps | None:
        """None where swapping would not give what importing the mutant gives."""
        target, unit = edit["target"], edit["unit"]
        if target not in self._loaded:
            return []  # whoever imports it will read it from the disk
        old = _find(source.code, unit["function"], unit["line"])
        new = _find(source.compile_unit(edit), unit["function"], unit["line"])
        if old is None or new is None:
            return None
        olds, news = list(_nested(old)), list(_nested(new))
        if len(olds) != len(news):  # a lambda or a comprehension has gone, so only the outermost can be paired
            news = [new]
        swaps: Swaps = []
        for line in {code.co_firstlineno for code in olds}:
            if (target, line) in self._suspended:
                return None
            for function in self._functions.get((target, line), ()):
                # Not there: an import hook or a decorator has rewritten it.
                if function.__code__ not in olds[: len(news)]:
                    return None
                was, now = function.__code__, news[olds.index(function.__code__)]
                if was.co_freevars != now.co_freevars or (was.co_flags ^ now.co_flags) & _KIND:
                    return None
                swaps.append((function, now))
        return swaps if any(code is new for _, code in swaps) else None


def exchange(swaps: Swaps) -> Swaps:
    """Apply swaps, and give those that undo them."""
    originals = [(function, function.__code__) for function, _ in swaps]
    for function, code in swaps:
        function.__code__ = code
    return originals
