"""A digest of whatever one test can leave behind for the next.

A test that never runs a mutated line can only notice the mutant through something that an earlier test left: a
cache, a global, a fixture, a file. While the digest matches the baseline's, such tests need not run.
"""

import builtins
import contextvars
import gc
import hashlib
import locale
import os
import random
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from ..setting import Setting
from .effects import Effects
from .object_graph import ATOMS, Graph, Unseeable, attributes, identical

BLIND = ""  # in place of a digest: there is state that cannot be looked into
# Names in `sys`: pytest's capture and its last failure, and what a trial with a mutant sets.
_NOT_THE_TESTS = ("std", "last_", "dont_write_bytecode")
_MOST_BYTES = 1 << 22
_WORKER = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


class SharedState:
    def __init__(self, setting: Setting, effects: Effects) -> None:
        self._setting, self._effects = setting, effects
        self._libraries: dict[ModuleType, tuple[dict[str, Any], dict[str, Any]]] = {}  # now, and when first seen
        self._libraries |= {module: (vars(module), dict(vars(module))) for module in (sys, builtins)}
        self._library_contents: list[Any] = []
        self._patched: list[str] = []
        self._module_count = 0
        self._modules: dict[str, Any] = {}
        self._roots: list[Any] | None = None
        self._graph: Graph | None = None
        self._objects = BLIND
        self.begin()
        self.notice_modules()

    def begin(self) -> None:
        """Take the present environment as the starting point, so that the worker's own changes do not count."""
        self._environment = dict(_raw_environment())

    def notice_modules(self) -> None:
        """Find the project's modules, and remember the libraries that new ones import, before a test patches those."""
        if self._module_count == len(sys.modules):
            return
        self._module_count, known = len(sys.modules), self._modules
        self._modules = dict(sorted(item for item in sys.modules.copy().items() if self._is_ours(item[1])))
        for name in [name for name in self._modules if name not in known]:
            values = list(attributes(self._modules[name]).values())
            self._remember(each for each in values if issubclass(type(each), ModuleType) and not self._is_ours(each))

    def _remember(self, libraries: Iterable[ModuleType]) -> None:
        for library in libraries:
            if library not in self._libraries:
                self._libraries[library] = attributes(library), dict(attributes(library))

    def digest(self, fixtures: list[Any]) -> str:
        """Hash the shared state, or give BLIND. `fixtures` are the values of those that outlive a test."""
        self.notice_modules()
        roots = [*fixtures, *contextvars.copy_context().values()]
        all_roots = [*roots, *self._modules.values()]
        if self._roots is None or not identical(all_roots, self._roots) or (self._graph and self._graph.has_changed()):
            self._roots, self._objects = all_roots, self._walk(roots)
        return self._objects and self._hash([self._objects, self._patches(), *self._process(), *self._files()])

    def _walk(self, roots: list[Any]) -> str:
        self._graph, graph = None, Graph(self._modules, self._is_ours, self._setting.targets)
        try:
            graph.walk(roots)
        except Unseeable:
            return BLIND
        self._graph = graph
        self._remember(graph.libraries)
        return self._hash(graph.parts)

    def _hash(self, parts: list[object]) -> str:
        setting = self._setting
        text = repr(parts).replace(setting.top, "")
        if setting.basetemp in text or f"{setting.scratch}/tmp/" in text:  # a temporary folder that tests share
            return BLIND
        return hashlib.blake2b(text.replace(setting.scratch, "").encode(errors="replace"), digest_size=8).hexdigest()

    def _is_ours(self, module: Any) -> bool:
        path = attributes(module).get("__file__")
        inside = isinstance(path, str) and path.startswith(f"{self._setting.top}/")
        return inside and not str(path).startswith((f"{sys.prefix}/", f"{_WORKER}/"))

    def _patches(self) -> list[str]:
        """The public names that have been bound anew, in the libraries that the project imports."""
        contents = gc.get_referents(*(now for now, _ in self._libraries.values()))
        if not identical(contents, self._library_contents):
            self._library_contents = contents
            self._patched = sorted(
                repr((name, value if type(value) in ATOMS else type(value).__name__))
                for now, before in self._libraries.values()
                for name, value in list(now.items())
                if not _unchanged(before.get(name), value)
                and name[:1] != "_"
                and not (now is vars(sys) and name.startswith(_NOT_THE_TESTS))
                and not issubclass(type(value), ModuleType)
            )
        return self._patched

    def _process(self) -> list[object]:
        variables = _raw_environment()
        changed = (
            sorted(map(repr, variables.items() ^ self._environment.items())) if variables != self._environment else []
        )
        try:
            folder = os.getcwd()
        except OSError:
            folder = ""
        root = getattr(sys.modules.get("logging"), "root", None)
        logging = root and (root.level, root.manager.disable, len(root.handlers))
        dice = self._effects.seeded and hash(random.getstate()[1])
        return [changed, folder, locale.setlocale(locale.LC_ALL), sys.getrecursionlimit(), len(sys.path), logging, dice]

    def _files(self) -> list[object]:
        found: list[object] = []
        for path in sorted(self._effects.written):
            name = path.replace(self._setting.scratch, "")
            try:
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            except OSError:
                if os.path.lexists(self._setting.pristine + path.removeprefix(self._setting.top)):
                    found.append((name, "removed"))
                continue
            try:
                found.append((name, os.fstat(descriptor).st_size, hash(os.read(descriptor, _MOST_BYTES))))
            except OSError:  # a folder
                found.append(name)
            finally:
                os.close(descriptor)
        return found


def _unchanged(before: Any, now: Any) -> bool:
    """Whether a name's value is as it was. `time.tzname`, for one, is bound anew to an equal value."""
    if type(before) is tuple and type(now) is tuple and len(before) == len(now):
        return all(map(_unchanged, before, now))
    return before is now or (type(before) is type(now) and type(now) in ATOMS and before == now)


def _raw_environment() -> dict[Any, Any]:
    """The environment undecoded, which is many times quicker to compare. A test may have made `os.environ` a dict."""
    environment: Any = os.environ
    raw: dict[Any, Any] = getattr(environment, "_data", environment)
    return raw
