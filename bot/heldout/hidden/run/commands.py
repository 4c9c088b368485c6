"""A case that runs a command: what is sent into the sandbox, and how the output is judged outside it."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass

from heldout.hidden.cases.data_cases import Entry
from heldout.hidden.results import Outcome
from heldout.hidden.run.caller import Caller, Message
from heldout.hidden.run.failures import SHOWN, UNREADABLE, Failure, shown
from heldout.hidden.run.workers import reported


@dataclass(frozen=True, repr=False)
class Command:
    entry: Entry

    def put(self, caller: Caller) -> Failure | None:
        entry = self.entry
        request = {"command": entry.words, "stdin": entry.stdin, "files": entry.files}
        answer = caller.command({**request, "collect": bool(entry.expect_files)})
        failure = Failure.reported(answer) if "outcome" in answer else self._judge(answer)
        return failure and failure.after(" ".join(entry.words))

    def _judge(self, answer: Message) -> Failure | None:
        try:
            faults, stderr = list(self._faults(answer)), _text(answer["stderr"])
        except UNREADABLE:
            return Failure(*reported(None), answer)
        if not faults:
            return None
        detail = "\n".join([*faults, stderr[-SHOWN:]]).strip()
        # Nothing here can see why it ended so. 1 is also what Python gives for any exception.
        if answer["exit_code"] != self.entry.exit_code or answer["exit_code"] == 1:
            return Failure(Outcome.FAILED, detail, answer)
        return Failure.wrong_answer(detail, answer)

    def _faults(self, answer: Message) -> Iterator[str]:
        entry, stdout = self.entry, _text(answer["stdout"])
        if answer["exit_code"] != entry.exit_code:
            yield f"exit code: expected {entry.exit_code}, got {shown(answer['exit_code'])}"
        if entry.stdout is not None and not _same_text(entry.stdout, stdout):
            yield f"stdout: expected {shown(entry.stdout)}, got {shown(stdout)}"
        if entry.stderr is not None and entry.stderr.removesuffix("\n") not in _text(answer["stderr"]):
            yield f"stderr: expected it to contain {shown(entry.stderr)}"
        for name, expected in entry.expect_files.items():
            if name not in answer["files"]:
                yield f"{name}: expected this file"
            elif not _same_text(expected, written := _text(answer["files"][name])):
                yield f"{name}: expected {shown(expected)}, got {shown(written)}"


def _text(encoded: str) -> str:
    return base64.b64decode(encoded).decode(errors="surrogateescape")


def _same_text(expected: str, actual: str) -> bool:
    return actual == expected or (not expected.endswith("\n") and actual == f"{expected}\n")
