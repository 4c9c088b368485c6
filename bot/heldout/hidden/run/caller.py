"""The steps of scenarios, and commands, sent to a worker one at a time."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from heldout.hidden.results import Outcome
from heldout.hidden.run.workers import IMPORT_SECONDS, CodeUnderTest, HiddenWorker
from heldout.project.copy import ProjectCopy
from heldout.sandbox.channel import WorkerLost
from heldout.worker import WorkerModule

Message = dict[str, Any]
Ask = Callable[[Message], Message]
_MOST_IMPORTED = 8  # sets of modules that are kept waiting for their next scenario, each in a process


class Caller(ExitStack):
    """Keeps one worker, with each scenario's modules imported once, and replaces the worker when it is lost."""

    def __init__(self, subject: CodeUnderTest, copy: ProjectCopy, first: Sequence[Path] = ()) -> None:
        super().__init__()
        self._subject, self._copy, self._first = subject, copy, first
        self._worker: HiddenWorker | None = None
        self._imported: list[str] = []
        self._unloadable: dict[str, Message] = {}
        self._allowed = self._left = 0.0

    def allow(self, seconds: float) -> None:
        """Give the requests from here on this long in all. Imports are not counted."""
        self._allowed = self._left = seconds

    def command(self, request: Message) -> Message:
        return self._timed(request)

    @contextmanager
    def scenario(self, modules: Sequence[str]) -> Iterator[Ask]:
        """Talk to a process of its own, which has imported as many of `modules` as can be before any step is taken."""
        imports = self._importable(list(modules))
        is_over = imports in self._unloadable

        def ask(request: Message) -> Message:
            nonlocal is_over
            if is_over:
                return self._unloadable.get(imports, {"outcome": Outcome.CRASHED, "detail": "The process has ended."})
            answer = self._timed({**request, "imports": imports})
            is_over = bool(answer.get("ended")) or imports not in self._imported
            return answer

        yield ask
        if not is_over:
            self._exchange({"end": True, "imports": imports}, IMPORT_SECONDS)

    def _importable(self, modules: list[str]) -> str:
        """Import `modules`, up to one that fails: a step may prepare for it, as `django.setup` does for models."""
        imports = " ".join(modules)
        if imports not in self._imported and imports not in self._unloadable:
            self._import(imports)
        count = self._unloadable.get(imports, {}).get("imported")
        return self._importable(modules[:count]) if type(count) is int and 0 < count < len(modules) else imports

    def _import(self, imports: str) -> None:
        others = self._imported[1 - _MOST_IMPORTED :]
        self._imported = [*others, imports]
        answer = self._exchange({"imports": imports, "others": others}, self._left + IMPORT_SECONDS)
        if "loaded" not in answer:
            outcome = Outcome.MISSING if answer.get("outcome") == Outcome.MISSING else Outcome.NOT_STARTED
            self._unloadable[imports] = {**answer, "outcome": outcome}

    def _started(self) -> HiddenWorker:
        if self._worker is None:
            self._worker = self.enter_context(self._subject.worker(self._copy, WorkerModule.HIDDEN_CALLS, self._first))
        return self._worker

    def _timed(self, request: Message) -> Message:
        self._started()
        began = time.monotonic()
        answer = self._exchange(request, self._left)
        self._left -= time.monotonic() - began
        if answer.get("outcome") == Outcome.TIMED_OUT:
            answer["detail"] = f"No result after {self._allowed:g} s."
        return answer

    def _exchange(self, request: Message, seconds: float) -> Message:
        worker = self._started()
        try:
            answer = worker.ask(request, seconds)
        except WorkerLost as error:
            outcome, detail = worker.lost(error, seconds)
            self._worker, self._imported = None, []
            self.close()
            return {"outcome": outcome, "detail": detail}
        if answer.get("last") and request.get("imports") in self._imported:
            self._imported.remove(request["imports"])
        return answer
