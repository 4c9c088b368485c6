"""Imports the project's files with a mutant in them, or with probes that note which statements run."""

import ast
import builtins
import functools
import sys
import warnings
from importlib.machinery import SourceFileLoader
from typing import Any

from ..mutation.observe.probes import HITS, Prober
from ..mutation.observe.tracing import Arc
from .conditions import NOTE, ConditionProber, Span, noted
from .naming import Code


class Loading:
    def __init__(self, code: Code, traced: list[str], conditions: dict[str, list[Span]]) -> None:
        self._code, self._traced, self._conditions = code, traced, conditions
        self._substitutes: dict[str, bytes] = {}
        self._meanings: list[list[Arc]] = []
        self.hits: set[int] = set()
        setattr(builtins, HITS, self.hits)
        setattr(builtins, NOTE, functools.partial(noted, self.hits))
        original = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> Any:
            return self._compiled(loader) or original(loader, name)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
        self.start_again({}, traced)  # pytest may have imported the project

    def start_again(self, substitutes: dict[str, bytes], traced: list[str]) -> None:
        """Have the project imported anew, so that a mutant's constants, defaults and decorators count too."""
        self._substitutes, self._traced = substitutes, traced
        for name in [name for name, module in list(sys.modules.items()) if self._code.holds(module)]:
            del sys.modules[name]

    def meaning(self, probe: int) -> tuple[str, int, int]:
        target, start, line = self._meanings[probe][-1]
        return self._traced[target], start, line

    def _compiled(self, loader: SourceFileLoader) -> Any:
        path = self._code.path_of(loader.path) or ""
        if path not in self._substitutes and path not in self._traced:
            return None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if path in self._substitutes:
                return compile(self._substitutes[path], loader.path, "exec", dont_inherit=True)
            tree = ast.parse(loader.get_data(loader.path), loader.path)
            if spans := self._conditions.get(path):
                ConditionProber(self._traced.index(path), self._meanings, spans).visit(tree)
            Prober(self._traced.index(path), self._meanings).add_to(tree)
            return compile(tree, loader.path, "exec", dont_inherit=True)
