"""What a worker is told at its start, and the page on which a trial shows its progress."""

import json
import mmap
import os
import struct
from collections.abc import Mapping
from typing import Any, NoReturn

Message = dict[str, Any]
COLLECTING = -1  # in place of a test's number: no test has started, or it is one that the baseline did not have


class Setting:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self.top: str = values["top"]
        self.scratch: str = values["scratch"]
        self.pristine: str = values["pristine"]  # an untouched copy of `top`
        self.lock: str | None = values["lock"]  # held by trials that use something outside their copy of the project
        self.targets: list[str] = values["targets"]  # the files to be mutated; messages refer to them by number
        self.pytest_args: list[str] = values["pytest_args"]
        self.test_files: list[str] | None = values["test_files"]  # collect no other
        self.trace: bool = values["trace"]  # record what collection runs
        self.redirected: bool = values["redirected"]  # only PYTHONPATH leads imports to `top`
        self.has_servers: bool = values["has_servers"]  # by `environment.setup` or `ports`
        self.blocked_writes: Message | None = values["blocked_writes"]  # for that plugin; None: nothing is blocked
        self.journal = f"{self.scratch}/journal"
        self.child_lines = f"{self.scratch}/child-lines"
        self.basetemp = f"{self.scratch}/pytest"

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

    _STEP = struct.Struct("qq")
    _DIRTY, _WAITING = 16, 17

    def __init__(self, setting: Setting) -> None:
        descriptor = os.open(f"{setting.scratch}/board", os.O_RDWR | os.O_CREAT, 0o600)
        os.ftruncate(descriptor, 32)
        self._page = mmap.mmap(descriptor, 32)
        os.close(descriptor)

    def reset(self) -> None:
        self._page[:18] = self._STEP.pack(0, COLLECTING) + b"\0\0"

    def step(self) -> tuple[int, int]:
        """How many tests have started, and the number of the last."""
        count, test = self._STEP.unpack_from(self._page)
        return count, test

    def start(self, test: int) -> None:
        self._STEP.pack_into(self._page, 0, self.step()[0] + 1, test)

    @property
    def dirty(self) -> bool:
        """Whether the trial may have written to the tree."""
        return bool(self._page[self._DIRTY])

    def mark_dirty(self) -> None:
        self._page[self._DIRTY] = 1

    @property
    def waiting(self) -> bool:
        """Whether the trial is queueing for the lock, so that its clock stands still."""
        return bool(self._page[self._WAITING])

    def set_waiting(self, waiting: bool) -> None:
        self._page[self._WAITING] = waiting
