"""What a worker is told, how it answers, and the page on which a trial shows its progress."""

import json
import mmap
import os
from collections.abc import Mapping
from typing import Any, NoReturn

Message = dict[str, Any]
# In place of a test's number. The first also stands for a test that only the mutant has.
COLLECTING, FINISHING = -1, -2

# A step is a moment of the run: before each test, and after each shared fixture that the test sets up.
STEPS_A_TEST = 100
NEW_PROCESS, BEFORE_IMPORT, COLLECTED = -2, -1, 0

_STARTED, _TEST, _PID, _STATUS = range(4)
_BOARD_BYTES = 32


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

    def __init__(self, setting: Setting) -> None:
        descriptor = os.open(f"{setting.scratch}/board", os.O_RDWR | os.O_CREAT, 0o600)
        os.ftruncate(descriptor, _BOARD_BYTES)
        self._numbers = memoryview(mmap.mmap(descriptor, _BOARD_BYTES)).cast("q")
        os.close(descriptor)

    def reset(self, test: int) -> None:
        self._numbers[_STARTED], self._numbers[_TEST] = 0, test
        self._numbers[_PID], self._numbers[_STATUS] = 0, -1

    def progress(self) -> tuple[int, int]:
        """How many tests have started, and the number of the last."""
        return self._numbers[_STARTED], self._numbers[_TEST]

    def start(self, test: int) -> None:
        self._numbers[_TEST] = test
        self._numbers[_STARTED] += 1

    @property
    def pid(self) -> int:
        """The trial's process; 0 until it has one."""
        return self._numbers[_PID]

    def claim(self) -> None:
        self._numbers[_PID] = os.getpid()

    @property
    def status(self) -> int | None:
        """As `waitpid` gave it, once the trial's process has ended."""
        return None if self._numbers[_STATUS] < 0 else self._numbers[_STATUS]

    def close(self, status: int) -> None:
        self._numbers[_STATUS] = status
