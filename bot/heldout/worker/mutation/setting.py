"""What a worker is told, how it answers, and the page on which a trial shows its progress."""

import json
import mmap
import os
import struct
from collections.abc import Mapping
from typing import Any, NoReturn

Message = dict[str, Any]
# In place of a test's number. The first also stands for a test that only the mutant has.
COLLECTING, FINISHING = -1, -2

# A step is a moment of the run: before each test, and after each shared fixture that the test sets up.
STEPS_A_TEST = 100
NEW_PROCESS, BEFORE_IMPORT, COLLECTED = -2, -1, 0


class Setting:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self.top: str = values["top"]
        self.scratch: str = values["scratch"]
        self.pristine: str = values["pristine"]  # an untouched copy of `top`
        self.is_sandboxed: bool = values["sandboxed"]  # so that /tmp and the network are this worker's alone
        self.targets: list[str] = values["targets"]  # the files to be mutated; messages refer to them by number
        self.pytest_args: list[str] = values["pytest_args"]
        self.test_files: list[str] | None = values["test_files"]  # collect no other
        self.trace: bool = values["trace"]  # record what collection runs
        self.redirected: bool = values["redirected"]  # only PYTHONPATH leads imports to `top`
        self.has_servers: bool = values["has_servers"]  # by `environment.setup` or `ports`
        self.blocked_writes: Message | None = values["blocked_writes"]  # for that plugin; None: nothing is blocked
        self.journal = f"{self.scratch}/journal"
        self.child_lines = f"{self.scratch}/child-lines"
        self.basetemp = f"{self.scratch}/tmp/pytest"
        self.kept = f"{self.scratch}/kept"  # what each pause needs to go on
        private = ("/tmp", "/var/tmp", "/dev/shm") if self.is_sandboxed else ()
        self.places = (self.top, f"{self.scratch}/tmp", f"{self.scratch}/home", *private)  # put back for each trial

    def read(self, name: str) -> Message:
        """The `plan`, or the `trial` that is due."""
        with open(f"{self.scratch}/{name}.json", "rb") as file:
            message: Message = json.load(file)
        return message

    def note(self, entry: Message) -> None:
        """Add a note for the server. The file is opened each time: tests close descriptors that are not theirs."""
        descriptor = os.open(self.journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, json.dumps(entry).encode() + b"\n")
        finally:
            os.close(descriptor)

    def finish(self, end: str) -> NoReturn:
        """Tell the server how the trial ended, and end its process."""
        self.note({"end": end})
        os._exit(0)


class Board:
    """A trial's progress, in shared memory, which outlives a crash and costs no system call to write."""

    _PROGRESS, _PID = struct.Struct("qq"), struct.Struct("16xq")

    def __init__(self, setting: Setting) -> None:
        descriptor = os.open(f"{setting.scratch}/board", os.O_RDWR | os.O_CREAT, 0o600)
        os.ftruncate(descriptor, self._PID.size)
        self._page = mmap.mmap(descriptor, self._PID.size)
        os.close(descriptor)

    def reset(self, test: int, pid: int = 0) -> None:
        self._page[:] = struct.pack("qqq", 0, test, pid)

    def progress(self) -> tuple[int, int]:
        """How many tests have started, and the number of the last."""
        count, test = self._PROGRESS.unpack_from(self._page)
        return count, test

    def start(self, test: int) -> None:
        self._PROGRESS.pack_into(self._page, 0, self.progress()[0] + 1, test)

    @property
    def pid(self) -> int:
        """The trial's process; 0 until it has one."""
        return int(self._PID.unpack_from(self._page)[0])
