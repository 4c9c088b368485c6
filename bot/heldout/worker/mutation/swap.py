"""Putting a mutant into a module that is already imported, by giving its functions new code."""

import functools
import gc
from collections.abc import Callable, Iterator
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType

from .edits import TargetFiles
from .setting import Message

Swaps = list[tuple[FunctionType, CodeType]]
Live = tuple[list[tuple[int, FunctionType]], list[tuple[int, CodeType]]]  # functions and paused generators, by target
_KIND = 0x20 | 0x80 | 0x200  # generator, coroutine, asynchronous generator
_ANNOTATIONS = "__annotate__"  # since Python 3.14 a function of its own, which starts on the annotated one's line
SUSPENDED = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _find(module: CodeType, name: str, line: int) -> CodeType | None:
    return next((code for code in nested(module) if (code.co_name, code.co_firstlineno) == (name, line)), None)


class LiveCode:
    """The function objects of the target files, as they are once collection has ended."""

    def __init__(self, sources: TargetFiles, loaded: set[int], target_of: Callable[[str], int | None]) -> None:
        self._sources, self._loaded, self._target_of = sources, loaded, functools.cache(target_of)
        self._found, self._paused = self._scan()
        self._functions: dict[tuple[int, int], list[FunctionType]] = {}
        for target, function in self._found:
            self._functions.setdefault((target, function.__code__.co_firstlineno), []).append(function)
        self._suspended = {(target, code.co_firstlineno) for target, code in self._paused}

    def _scan(self) -> Live:
        functions, suspended = [], []
        for thing in gc.get_objects():
            kind = type(thing)
            if kind is FunctionType or kind in SUSPENDED:
                code = thing.__code__ if kind is FunctionType else getattr(thing, SUSPENDED[kind])
                if (target := self._target_of(code.co_filename)) is None:
                    continue
                if kind is FunctionType:
                    functions.append((target, thing))
                else:
                    suspended.append((target, code))
        return functions, suspended

    def now(self) -> Live:
        """The live code, with what tests have made since. The collector omits the first lot once it is frozen."""
        functions, suspended = self._scan()
        return list(dict.fromkeys(self._found + functions)), self._paused + suspended

    def swaps(self, edit: Message) -> Swaps | None:
        """The swaps that put a mutant in, or None if they would not give what importing the mutant gives."""
        target, unit = edit["target"], edit["unit"]
        if target not in self._loaded:
            return []  # whoever imports it will read it from the disk
        source = self._sources(target)
        old = _find(source.code, unit["function"], unit["line"])
        new = _find(source.compile_unit(edit), unit["function"], unit["line"])
        if old is None or new is None:
            return None
        olds, news = list(nested(old)), list(nested(new))
        if len(olds) != len(news):  # a lambda or a comprehension has gone, so only the outermost can be paired
            news = [new]
        swaps: Swaps = []
        for line in {code.co_firstlineno for code in olds}:
            if (target, line) in self._suspended:
                return None
            for function in self._functions.get((target, line), ()):
                if function.__code__.co_name == _ANNOTATIONS and function.__code__ not in olds:
                    continue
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
