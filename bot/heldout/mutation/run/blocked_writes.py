"""The writes that the isolation blocked, and which of them are a mutant's doing. The workers' logs are untrusted."""

import json
import os
import threading
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from heldout.model.mutants import MutantStatus
from heldout.model.text import printable, shorten
from heldout.mutation.generate.candidate import Judgement
from heldout.project.copy import ProjectCopy
from heldout.sandbox.channel import Message
from heldout.sandbox.isolation import WRITE_ADVICE, Isolation

_LONGEST_PATH = 300
_MOST_READ = 1 << 24


class BlockedWrite(NamedTuple):
    how: str  # an audit event, "program", or "failure" if its error ended a test
    writer: str
    path: str
    test: str  # or the file that was being collected

    @property
    def kind(self) -> tuple[str, str, str]:
        """What stays the same from run to run, as the name of a cache's file may not."""
        return self.how, self.writer, os.path.dirname(self.path)

    @property
    def is_fatal(self) -> bool:
        return self.how == "failure"

    @property
    def shown(self) -> str:
        return shorten(printable(" ".join(self.path.replace("`", "'").split())), _LONGEST_PATH)

    @property
    def explanation(self) -> str:
        """What to say of a test that made it and fails with no mutant, less the subject."""
        return f"fails in heldout's sandbox, which blocked its write to `{self.shown}`. {WRITE_ADVICE}"


class WriteBlocked(Exception):
    """A mutant tried to write where it may not, so its tests show nothing of what it would have done."""

    @property
    def judgement(self) -> Judgement:
        return Judgement(MutantStatus.ERROR, reason=str(self))


class WriteLog(ExitStack):
    """One worker's log. It is read by descriptor: the worker could replace its name."""

    def __init__(self, copy: ProjectCopy) -> None:
        super().__init__()
        self._copy, self._path = copy, copy.scratch / "blocked-writes"
        self._file = self.enter_context(self._path.open("w+b", buffering=0))

    @property
    def setting(self) -> Message | None:
        """What the worker's plugin is told, if any write can be blocked."""
        copy, isolation = self._copy, self._copy.project.isolation
        if not isolation.confines_writes:
            return None
        writable = [str(folder) for folder in (copy.top, copy.scratch, *copy.servers.folders)]
        return {"log": str(self._path), "writable": writable, "hides_machine": isolation is Isolation.SANDBOX}

    def take(self) -> list[BlockedWrite]:
        """What was logged since the last look."""
        writes = []
        for line in self._file.read(_MOST_READ).splitlines():
            with suppress(TypeError, ValueError, RecursionError):
                writes.append(BlockedWrite(*map(str, json.loads(line))))
        self._file.seek(0, os.SEEK_END)
        return writes


class UsualWrites:
    """The blocked writes of runs with no mutant, in any worker. Those of passing tests are harmless."""

    def __init__(self) -> None:
        self._by_kind: dict[tuple[str, str, str], dict[str, BlockedWrite]] = {}  # and then by test
        self._failing: frozenset[str] = frozenset()
        self._turn = threading.Lock()

    def add(self, writes: Iterable[BlockedWrite]) -> None:
        with self._turn:
            for write in writes:
                self._by_kind.setdefault(write.kind, {}).setdefault(write.test, write)

    def refuse_others(self, writes: Iterable[BlockedWrite]) -> None:
        """Raise `WriteBlocked` if a run with a mutant made any other."""
        with self._turn:
            for write in writes:
                tests = self._by_kind.get(write.kind, {})
                if write.test not in tests and self._failing.issuperset(tests):
                    raise WriteBlocked(f"its write to {write.shown} was blocked")

    def blame(self, failing: Collection[str]) -> dict[str, BlockedWrite]:
        """For each of the tests and files that fail with no mutant, a write that only such ones make."""
        with self._turn:
            self._failing = frozenset(failing)
            kinds = [tests for tests in self._by_kind.values() if self._failing.issuperset(tests)]
        writes = sorted((write for tests in kinds for write in tests.values()), key=lambda write: write.is_fatal)
        return {write.test: write for write in writes}

    def advice(self) -> str:
        """A line to add to the error of a suite that did not start. Empty if nothing was blocked."""
        with self._turn:
            writes = [write for tests in self._by_kind.values() for write in tests.values()]
        return f"\nheldout blocked a write to {writes[-1].shown}. {WRITE_ADVICE}." if writes else ""
