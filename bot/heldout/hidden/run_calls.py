"""Running data and oracle cases: one input in, one plain value out."""

import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from heldout.execution.channel import Lost
from heldout.execution.room import Room
from heldout.hidden.cases import Case
from heldout.hidden.questions import Question
from heldout.hidden.results import CaseResult, Outcome
from heldout.hidden.workers import IMPORT_SECONDS, Patience, Subject, Worker


class Caller(ExitStack):
    """Keeps one worker with one module imported, and replaces it when it is lost or another module is called."""

    def __init__(self, subject: Subject, room: Room, first: Sequence[Path] = ()) -> None:
        super().__init__()
        self._subject, self._room, self._first = subject, room, first
        self._current: tuple[str, Worker] | None = None
        self._unloadable: dict[str, dict[str, Any]] = {}

    def ask(self, request: dict[str, Any], seconds: float) -> tuple[dict[str, Any], float]:
        """The answer, and the time that the call itself took."""
        module = request.get("call", "").partition(":")[0]
        worker = self._worker_for(module, seconds + IMPORT_SECONDS)
        if worker is None:
            return self._unloadable[module], 0
        began = time.monotonic()
        answer = self._exchange(worker, request, seconds)
        return answer, time.monotonic() - began

    def _worker_for(self, module: str, seconds: float) -> Worker | None:
        if module in self._unloadable:
            return None
        if self._current is None or self._current[0] != module:
            self._drop()
            worker = self.enter_context(self._subject.worker(self._room, "hidden_calls", self._first))
            answer = self._exchange(worker, {"load": module}, seconds) if module else {"loaded": True}
            if "loaded" not in answer:
                outcome = Outcome.MISSING if answer.get("outcome") == Outcome.MISSING else Outcome.NOT_STARTED
                self._unloadable[module] = {"outcome": outcome, "detail": answer.get("detail")}
                self._drop()
                return None
            self._current = module, worker
        return self._current[1]

    def _exchange(self, worker: Worker, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        try:
            answer = worker.channel.ask(request, seconds)
        except Lost as error:
            outcome, detail = worker.lost(error, seconds)
            answer = {"outcome": outcome, "detail": detail, "last": True}
        if answer.get("last"):
            self._drop()
        return answer

    def _drop(self) -> None:
        self._current = None
        self.close()


def run_calls(
    subject: Subject, cases: Sequence[Case], questions: Mapping[str, Sequence[Question]], timeout: float
) -> Generator[CaseResult, None, None]:
    """No hidden file enters this room."""
    patience = Patience()
    with subject.room({}) as room, Caller(subject, room) as caller:
        for case in cases:
            assert case.entry
            allowed = left = patience.seconds(case.entry.timeout or timeout)
            outcome, detail = Outcome.MISSING, "The case has no input."
            for question in questions[case.id]:
                answer, took = caller.ask(question.request, left)
                if answer.get("outcome") == Outcome.TIMED_OUT:
                    answer["detail"] = f"No result after {allowed:g} s."
                outcome, detail = question.judge(answer)
                left -= took
                if outcome is not Outcome.PASSED:
                    break
            patience.note(outcome)
            yield CaseResult(case.id, case.id, case.kind, outcome, case.label, detail)
