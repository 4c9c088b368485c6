"""Which lines of the target files a test runs.

A tracer doubles a suite's time, and makes a hot loop thirty times slower. So the targets' functions are given probed
code instead, and the tracer is only on for what probes cannot reach: a module that is being imported, a function that
an import hook has rewritten, a generator that had already started.
"""

import builtins
import sys
from collections.abc import Iterator
from types import CodeType, FrameType

from ..edits import TargetFiles
from ..swap import LiveCode, exchange, nested
from .effects import Effects
from .probes import HITS, probed_code
from .tracing import ANY_BRANCH, Arc, Tracer

_MOST_EVENTS = 20_000  # traced in one test; after that, what probes cannot reach is taken to have run


class ProbeRecorder:
    def __init__(self, sources: TargetFiles, live: LiveCode, tracer: Tracer, effects: Effects) -> None:
        self._sources, self._live, self._tracer, self._effects = sources, live, tracer, effects
        self._twins: dict[int, dict[CodeType, CodeType]] = {}
        self._probed: set[CodeType] = set()
        self._meanings: list[list[Arc]] = []
        self._hits: set[int] = set()
        self._unreached: list[tuple[int, CodeType]] | None = None  # None: the probes have to be put in again
        self._tracing = False

    def _prepare(self, targets: set[int]) -> None:
        for target in targets - self._twins.keys():
            self._twins[target] = probed_code(self._sources(target), target, self._meanings)
            self._probed.update(self._twins[target].values())

    def start(self) -> None:
        if self._unreached is None:
            self._unreached = self._put_in()
        self._tracer.watch_modules()
        if self._unreached:
            self._trace()
        else:
            self._effects.on_target = self._trace

    def stop(self) -> bool:
        """Stop, and say whether all was seen. A debugger, another tracer or a RecursionError can put the tracer out."""
        intact = not self._tracing or self._tracer.intact()
        if self._tracing and not self._unreached:
            self._unreached = None
        self._tracing, self._effects.on_target = False, None
        self._tracer.stop()
        return intact

    def take(self) -> set[Arc]:
        """What has run since the last call."""
        hits = list(self._hits)
        self._hits.difference_update(hits)
        return self._tracer.take().union(*(self._meanings[hit] for hit in hits))

    def withdraw(self) -> None:
        """Put the real code back, also in the functions that probed code has made."""
        real = {probed: code for twins in self._twins.values() for code, probed in twins.items()}
        functions = (function for _, function in self._live.now()[0])
        exchange([(function, real[function.__code__]) for function in functions if function.__code__ in real])
        self._unreached = None

    def _trace(self) -> None:
        self._tracing = True
        self._tracer.events_left, self._tracer.on_overflow = _MOST_EVENTS, self._stop_tracing
        self._tracer.start()

    def _stop_tracing(self) -> None:
        self._unreached = self._put_in()
        for target, code in (*self._unreached, *self._running()):
            lines = (line for each in nested(code) for _, _, line in each.co_lines() if line)
            self._tracer.arcs.update((target, ANY_BRANCH, line) for line in lines)
        self._tracing, self._effects.on_target = False, self._trace
        sys.settrace(None)

    def _running(self) -> Iterator[tuple[int, CodeType]]:
        frame: FrameType | None = sys._getframe()
        while frame:
            target = self._tracer.target(frame.f_code.co_filename)
            if target is not None and frame.f_code not in self._probed:
                yield target, frame.f_code
            frame = frame.f_back

    def _put_in(self) -> list[tuple[int, CodeType]]:
        """Give the live functions their probed code, and return the code that could not be replaced."""
        setattr(builtins, HITS, self._hits)
        functions, suspended = self._live.now()
        with self._effects.muted():
            self._prepare({target for target, _ in functions})
        unreached = [(target, code) for target, code in suspended if code not in self._probed]
        for target, function in functions:
            if twin := self._twins[target].get(function.__code__):
                exchange([(function, twin)])
            elif function.__code__ not in self._probed:
                unreached.append((target, function.__code__))
        return unreached
