"""Recording which of the project's lines the hidden cases run, and which modules they import. Only upkeep asks."""

import json
import os
import sys
from typing import Any

from ..mutation.observe import effects, tracing

UNSEEN = -1  # in place of a file's number: something ran that could not be followed


class LineRecorder:
    def __init__(self, files: list[str], top: str, scratch: str) -> None:
        """Follow this process, its forks and the Python programs that they start."""
        targets, log = [f"{top}/{file}" for file in files], f"{scratch}/lines"
        self._tracer, self._top = tracing.Tracer(targets, log), top
        self._told: set[str] = set()
        os.environ["HELDOUT_TRACE"] = json.dumps([targets, log])
        os.environ["PYTHONPATH"] = f"{os.path.dirname(tracing.__file__)}/child:{os.environ['PYTHONPATH']}"
        os.register_at_fork(after_in_child=self._tracer.report_to_parent)
        sys.addaudithook(self._notice)
        self._tracer.start()

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if effects.starts_untraceable(event, arguments):
            self._tracer.arcs.add((UNSEEN, 0, 0))

    def news(self, *, in_fork: bool) -> dict[str, Any]:
        """What has run and been imported since the last call. A fork's lines come with its parent's."""
        # The programs that multiprocessing starts inherit `-S`, and raise no audit event.
        if not self._tracer.intact() or "multiprocessing.spawn" in sys.modules:
            self._tracer.arcs.add((UNSEEN, 0, 0))
        names = [name for name in list(sys.modules) if name not in self._told]
        self._told.update(names)
        files = (_file_of(sys.modules.get(name)) for name in names)
        imported = [file for file in files if file.startswith(f"{self._top}/")]
        if in_fork:
            return {"imported_in_fork": [*names, *imported]}
        lines = {(target, line) for target, *ends in self._tracer.take() for line in ends if line > 0 or target < 0}
        return {"imported_here": [*names, *imported], "lines": sorted(lines)}


def _file_of(module: object) -> str:
    """A module's file. Asking a lazy module for it would load the module."""
    try:
        return str(object.__getattribute__(module, "__dict__").get("__file__"))
    except AttributeError:
        return ""
