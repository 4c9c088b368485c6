"""Putting a mutant into a module that is already imported, by giving its functions new code."""

import functools
import gc
import sys
import traceback
from collections.abc import Callable, Iterator
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType

from .edits import TargetFiles
from .setting import Message

Swaps = list[tuple[FunctionType, CodeType]]
Live = tuple[list[tuple[int, FunctionType]], list[tuple[int, CodeType]]]  # functions and paused generators, by target
RESUMABLE = 0x20 | 0x80 | 0x200  # generator, coroutine, asynchronous generator
_ANNOTATIONS = "__annotate__"  # since Python 3.14 a function of its own, which starts on the annotated one's line
_SUSPENDED = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _find(module: CodeType, name: str, line: int) -> CodeType | None:
    return next((code for code in nested(module) if (code.co_name, code.co_firstlineno) == (name, line)), None)


def module_files() -> dict[str, str]:
    """Where each module outside the standard library came from."""
    files = {
        name: vars(module).get("__file__")
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] not in sys.stdlib_module_names and type(module) is type(sys)
    }
    return {name: path for name, path in files.items() if isinstance(path, str)}


class LiveCode:
    """The function objects of the target files."""

    def __init__(self, sources: TargetFiles, target_of: Callable[[str], int | None]) -> None:
        self._sources, self._target_of = sources, functools.cache(target_of)
        self._found: Live = [], []

    def refresh(self) -> None:
        """Take the code that is live now as that which mutants go into."""
        functions, paused = self._found = self.now()
        self._functions: dict[tuple[int, int], list[FunctionType]] = {}
        for target, function in functions:
            self._functions.setdefault((target, function.__code__.co_firstlineno), []).append(function)
        running = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
        begun = [*paused, *((self._target_of(code.co_filename), code) for code in running)]
        self._begun = {(target, code.co_firstlineno) for target, code in begun}
        self._loaded = {*map(self._target_of, module_files().values()), *(target for target, _ in functions)}

    def _scan(self) -> Live:
        functions, suspended = [], []
        for thing in gc.get_objects():
            kind = type(thing)
            if kind is FunctionType or kind in _SUSPENDED:
                code = thing.__code__ if kind is FunctionType else getattr(thing, _SUSPENDED[kind])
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
        return list(dict.fromkeys(self._found[0] + functions)), self._found[1] + suspended

    def swaps(self, edit: Message, watched_line: int | None) -> Swaps | None:
        """The swaps that put a mutant in, or None if they would not give what importing the mutant gives."""
        target, unit = edit["target"], edit["unit"]
        if target not in self._loaded:
            return []  # whoever imports it will read it from the disk
        if not edit["in_function"]:
            return None
        source = self._sources(target)
        old = _find(source.code, unit["function"], unit["line"])
        new = _find(source.compile_unit(edit, watched_line=watched_line), unit["function"], unit["line"])
        if old is None or new is None:
            return None
        olds, news = list(nested(old)), list(nested(new))
        if len(olds) != len(news):  # a lambda or a comprehension has gone, so only the outermost can be paired
            news = [new]
        swaps: Swaps = []
        for line in {code.co_firstlineno for code in olds}:
            if (target, line) in self._begun:
                return None
            for function in self._functions.get((target, line), ()):
                if function.__code__.co_name == _ANNOTATIONS and function.__code__ not in olds:
                    continue
                # Not there: an import hook or a decorator has rewritten it.
                if function.__code__ not in olds[: len(news)]:
                    return None
                was, now = function.__code__, news[olds.index(function.__code__)]
                if was.co_freevars != now.co_freevars or (was.co_flags ^ now.co_flags) & RESUMABLE:
                    return None
                swaps.append((function, now))
        return swaps if any(code is new for _, code in swaps) else None


def exchange(swaps: Swaps) -> Swaps:
    """Apply swaps, and give those that undo them."""
    originals = [(function, function.__code__) for function, _ in swaps]
    for function, code in swaps:
        function.__code__ = code
    return originals
