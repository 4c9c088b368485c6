"""Keeping a sandbox from one file's run to the next. Each is a new process in it, and finds it as it was at first.

Each thread of a hidden run keeps a sandbox with a standby: a process that has started pytest, and imported nothing of
the project's. For each file it forks a worker, and afterwards removes the files that the run made. If the run edited
or removed a file, or left a process, a socket or shared memory, the sandbox and its copy are replaced. Without the
sandbox, every file gets a new copy, and so does each in a repeat of up to four.

A file of cases reaches the disk through a fork of its own, so later workers inherit none of it. Data cases never get
a sandbox that a pytest file has been in.
"""

import base64
import json
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO

from heldout.hidden.results import CannotStart
from heldout.hidden.run.fixtures import Fixtures
from heldout.hidden.run.workers import START_SECONDS, CodeUnderTest, cases_folder
from heldout.project.copy import ProjectCopy
from heldout.sandbox.channel import Channel, Message, WorkerLost
from heldout.sandbox.isolation import Isolation
from heldout.worker import WorkerModule


class Standby(ExitStack):
    """A copy and the process that waits in it. They are replaced when a run leaves what cannot be undone.

    Use it from one thread, since bubblewrap ends with the thread that started it.
    """

    def __init__(self, unmutated: CodeUnderTest, imported: Collection[str], *, is_trusted: bool = False) -> None:
        """`imported` holds the modules and files that the runs are going to load.

        Unless the code `is_trusted`, the waiting process never holds a case: each later run is a copy of its memory.
        """
        super().__init__()
        self._unmutated, self._imported, self._is_trusted = unmutated, sorted(imported), is_trusted
        self._copy: ProjectCopy | None = None
        self.touched = False  # whether the last run wrote to any file

    @contextmanager
    def laid(
        self, code: Mapping[str, bytes], cases: Mapping[str, bytes], fixtures: Fixtures | None
    ) -> Iterator[ProjectCopy]:
        try:
            copy = self._copy or self._start(fixtures)
            files = {copy.root / path: content for path, content in code.items()}
            files |= {cases_folder(copy) / path: content for path, content in cases.items()}
            self._lay({str(path): base64.b64encode(content).decode() for path, content in files.items()})
        except WorkerLost:
            self.close()
            raise CannotStart("The sandbox for the hidden cases could not be made ready.") from None
        try:
            yield copy
        finally:
            self._clear()

    @contextmanager
    def fork(self, module: WorkerModule, errors: IO[bytes]) -> Iterator[Channel]:
        with Channel(self._unmutated.cancel) as channel:
            try:
                self._ask({"start": module.value}, [channel.far_end.fileno(), errors.fileno()])
            except WorkerLost:
                raise CannotStart("The code under test ended its sandbox.") from None
            channel.connect(self._channel.process)
            try:
                yield channel
            finally:
                with suppress(WorkerLost):
                    self._ask({"stop": True})

    def _lay(self, files: Mapping[str, str]) -> None:
        if self._is_trusted:
            self._ask({"lay": files})
            return
        with tempfile.TemporaryFile() as listing:
            os.pwrite(listing.fileno(), json.dumps(files).encode(), 0)
            self._ask({"add": True}, [listing.fileno()])

    def _start(self, fixtures: Fixtures | None) -> ProjectCopy:
        subject, interpreter = self._unmutated, self._unmutated.project.interpreter
        copy = self.enter_context(subject.copy({}, fixtures))
        self._channel = self.enter_context(subject.talk_to(copy, WorkerModule.HIDDEN_STANDBY, None))
        plan = {
            "environment": interpreter.environment and str(interpreter.environment),
            "sites": list(map(str, interpreter.site_packages)),
            "imported": self._imported,
            "of_servers": list(map(str, copy.servers.folders)),
            "own_network": copy.servers.network is None,
        }
        self._ask(plan)
        self._copy = copy
        self.callback(setattr, self, "_copy", None)
        return copy

    def _ask(self, request: Message, descriptors: Sequence[int] = ()) -> Message:
        return self._channel.ask(request, START_SECONDS, descriptors)

    def _clear(self) -> None:
        answer = {}
        with suppress(WorkerLost):
            answer = self._ask({"clear": True})
        self.touched = answer.get("touched") is not False
        if answer.get("clean") is not True:
            self.close()


@dataclass(frozen=True, kw_only=True)
class CodeOnStandby(CodeUnderTest):
    """The code under test, whose copy and workers come from a standby."""

    standby: Standby
    mutant: Mapping[str, bytes] = field(default_factory=dict)  # files that the standby's own copy lacks

    @contextmanager
    def copy(self, cases: Mapping[str, bytes], fixtures: Fixtures | None = None) -> Iterator[ProjectCopy]:
        with self.standby.laid(self.mutant, cases, fixtures) as copy:
            yield copy

    @contextmanager
    def talk_to(self, copy: ProjectCopy, module: WorkerModule, errors: IO[bytes] | None) -> Iterator[Channel]:
        assert errors
        with self.standby.fork(module, errors) as channel:
            yield channel


class FileSandboxes(ExitStack):
    """Where one thread runs files in turn. Its sandbox lasts until it is closed."""

    def __init__(self, subject: CodeUnderTest, *, is_shared: bool) -> None:
        """Unless it `is_shared`, each file gets a new copy. So it does outside the sandbox, where leftovers hide."""
        super().__init__()
        self._subject = subject
        self._is_shared = is_shared and subject.project.isolation is Isolation.SANDBOX
        self._standby: tuple[bool, Standby] | None = None

    def for_file(self, *, is_pytest: bool) -> CodeUnderTest:
        """The code to run the next file on. Data cases never get a sandbox that a pytest file has been in."""
        subject = self._subject
        if not self._is_shared:
            return subject
        if self._standby is None or self._standby[0] != is_pytest:
            if self._standby:
                self._standby[1].close()
            self._standby = is_pytest, self.enter_context(Standby(subject, ["pytest"] * is_pytest))
        return CodeOnStandby(**vars(subject), standby=self._standby[1])
