"""What is sent into the sandbox for a data or oracle case, and how the answer is judged outside it."""

import base64
from dataclasses import dataclass
from typing import Any

from heldout.hidden.cases.data_cases import Entry
from heldout.hidden.cases.values import Tolerance, same
from heldout.hidden.results import Outcome
from heldout.hidden.run.workers import MAX_DETAIL, reported
from heldout.worker.values import NotPlain, decode, encode, short_name

_SHOWN = 600


@dataclass(frozen=True)
class Returns:
    value: Any
    tolerance: Tolerance

    def fault(self, answer: dict[str, Any]) -> str | None:
        if "raised" not in answer and same(self.value, decode(answer["returned"]), self.tolerance):
            return None
        return f"expected {_shown(self.value)}\n{_what_it_did(answer)}"


@dataclass(frozen=True)
class Raises:
    name: str
    message: str | None = None

    def fault(self, answer: dict[str, Any]) -> str | None:
        # By the class's own name alone, since a package often offers it from a shorter path.
        named = any(kind.rpartition(".")[2] == short_name(self.name) for kind in answer.get("raised", ()))
        if named and (self.message is None or self.message in answer["message"]):
            return None
        saying = f" saying {self.message!r}" if self.message else ""
        return f"expected {self.name}{saying}\n{_what_it_did(answer)}"


@dataclass(frozen=True)
class Prints:
    entry: Entry

    def fault(self, answer: dict[str, Any]) -> str | None:
        entry, faults = self.entry, []
        stdout, stderr = _text(answer["stdout"]), _text(answer["stderr"])
        if answer["exit_code"] != entry.exit_code:
            faults.append(f"exit code: expected {entry.exit_code}, got {_shown(answer['exit_code'])}")
        if entry.stdout is not None and not _same_text(entry.stdout, stdout):
            faults.append(f"stdout: expected {_shown(entry.stdout)}, got {_shown(stdout)}")
        if entry.stderr is not None and entry.stderr.removesuffix("\n") not in stderr:
            faults.append(f"stderr: expected it to contain {_shown(entry.stderr)}")
        for name, expected in entry.expect_files.items():
            if name not in answer["files"]:
                faults.append(f"{name}: expected this file")
            elif not _same_text(expected, written := _text(answer["files"][name])):
                faults.append(f"{name}: expected {_shown(expected)}, got {_shown(written)}")
        return "\n".join([*faults, stderr[-_SHOWN:]]).strip() if faults else None


@dataclass(frozen=True, repr=False)
class Question:
    request: dict[str, Any]  # all that enters the sandbox
    expected: Returns | Raises | Prints

    def judge(self, answer: dict[str, Any]) -> tuple[Outcome, str]:
        """Compare an answer with what is expected. A pass is never taken from the answer's own word."""
        if "outcome" in answer:
            outcome, fault = reported(answer)
            outcome = Outcome.FAILED if outcome is Outcome.PASSED else outcome
        else:
            try:
                outcome, fault = Outcome.FAILED, self.expected.fault(answer) or ""
            except (NotPlain, LookupError, TypeError, ValueError, AttributeError, RecursionError):
                outcome, fault = reported(None)
            if not fault:
                return Outcome.PASSED, ""
        return outcome, f"{self.asked}\n{fault}"[:MAX_DETAIL]

    @property
    def asked(self) -> str:
        if "command" in self.request:
            return " ".join(self.request["command"])
        args, kwargs = decode(self.request["input"])
        arguments = [*map(_shown, args), *(f"{name}={_shown(value)}" for name, value in kwargs.items())]
        return f"{self.request['call']}({', '.join(arguments)})"


def written_question(entry: Entry) -> Question:
    if entry.command:
        request = {"command": entry.words, "stdin": entry.stdin, "files": entry.files}
        return Question({**request, "collect": bool(entry.expect_files)}, Prints(entry))
    call = {"call": entry.call, "input": encode((entry.args, entry.kwargs))}
    if entry.raises:
        return Question(call, Raises(entry.raises, entry.message))
    return Question(call, Returns(decode(encode(entry.expect)), entry.allowed))


def _what_it_did(answer: dict[str, Any]) -> str:
    return f"raised\n{answer['detail']}" if "raised" in answer else f"got      {_shown(decode(answer['returned']))}"


def _shown(value: Any) -> str:
    try:
        text = repr(value)
    except ValueError:  # Python will not write out a very long int
        text = "a value too long to show"
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."


def _text(encoded: str) -> str:
    return base64.b64decode(encoded).decode(errors="surrogateescape")


def _same_text(expected: str, actual: str) -> bool:
    return actual == expected or (not expected.endswith("\n") and actual == f"{expected}\n")
