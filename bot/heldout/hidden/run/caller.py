"""Calls and commands, made in a worker: one input in, one plain value out."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from heldout.hidden.results import Outcome
from heldout.hidden.run.workers import IMPORT_SECONDS, CodeUnderTest, HiddenWorker
from heldout.project.copy import ProjectCopy
from heldout.sandbox.channel import WorkerLost
from heldout.worker import WorkerModule

_MOST_IMPORTED = 8  # modules that are kept waiting for their next call, each in a process


class Caller(ExitStack):
    """Keeps one worker, with each called module imported once, and replaces the worker when it is lost."""

    def __init__(self, subject: CodeUnderTest, copy: ProjectCopy, first: Sequence[Path] = ()) -> None:
        super().__init__()
        self._subject, self._copy, self._first = subject, copy, first
        self._worker: HiddenWorker | None = None
        self._imported: list[str] = []
        self._unloadable: dict[str, dict[str, Any]] = {}

    def ask(self, request: dict[str, Any], seconds: float) -> tuple[dict[str, Any], float]:
        """The answer, and the time that the call itself took."""
        module = request.get("call", "").partition(":")[0]
        if module and module not in self._imported and module not in self._unloadable:
            self._import(module, seconds + IMPORT_SECONDS)
        if module in self._unloadable:
            return self._unloadable[module], 0
        worker = self._started()
        began = time.monotonic()
        answer = self._exchange(worker, {**request, "module": module}, seconds)
        return answer, time.monotonic() - began

    def _started(self) -> HiddenWorker:
        if self._worker is None:
            self._worker = self.enter_context(self._subject.worker(self._copy, WorkerModule.HIDDEN_CALLS, self._first))
        return self._worker

    def _import(self, module: str, seconds: float) -> None:
        kept = self._imported[1 - _MOST_IMPORTED :]
        self._imported = [*kept, module]
        answer = self._exchange(self._started(), {"module": module, "keep": kept}, seconds)
        if "loaded" not in answer:
            outcome = Outcome.MISSING if answer.get("outcome") == Outcome.MISSING else Outcome.NOT_STARTED
            self._unloadable[module] = {**answer, "outcome": outcome}

    def _exchange(self, worker: HiddenWorker, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        try:
            answer = worker.ask(request, seconds)
        except WorkerLost as error:
            outcome, detail = worker.lost(error, seconds)
            self._worker, self._imported = None, []
            self.close()
            return {"outcome": outcome, "detail": detail}
        if answer.get("last") and request["module"] in self._imported:
            self._imported.remove(request["module"])
        return answer
