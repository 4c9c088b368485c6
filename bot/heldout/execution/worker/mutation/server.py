"""A paused process that forks once for each trial. There is one at each of three points of a pytest run."""

import contextlib
import fcntl
import gc
import importlib
import json
import os
import stat
import sys
import threading
import warnings
from collections.abc import Callable

from .edits import Source
from .setting import COLLECTING, Board, Message, Setting
from .supervise import Abandoned, adopt_orphans, children, confine, end_children, end_trial, wait_for
from .swap import Swaps
from .tidy import Tidy


class Order:
    """What a forked process is to do."""

    def __init__(self, request: Message, plan: Message) -> None:
        self.request, self.plan = request, plan


def fork_hazard(own: set[int]) -> str | None:
    """Why copies of this process would not each behave like the original. `own` are the worker's descriptors."""
    native = len(os.listdir("/proc/self/task")) if os.path.isdir("/proc/self/task") else 1
    if max(threading.active_count(), native) > 1:
        return "threads are running"
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            info = os.fstat(descriptor)
            appending = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
            named_file = stat.S_ISREG(info.st_mode) and info.st_nlink and not appending
            if descriptor not in own and (named_file or stat.S_ISSOCK(info.st_mode)):
                return "a file or a socket is open"
    return None


class Server:
    def __init__(self, channel: int, setting: Setting, board: Board, tidy: Tidy) -> None:
        self._channel, self._setting, self._board, self._tidy = channel, setting, board, tidy
        self._sources: dict[int, Source] = {}
        self._requests = open(channel, "rb", closefd=False)  # noqa: SIM115
        self._plan: Message = {}
        self._always_tidy = False

    def send(self, message: Message) -> None:
        data = json.dumps(message).encode() + b"\n"
        while data:
            data = data[os.write(self._channel, data) :]

    def serve(self, swaps: Callable[[Source, Message], Swaps | None] | None = None) -> Order:
        """Returns only in a trial's process."""
        adopt_orphans()
        spare = children()
        try:
            while request := self._receive():
                if request["do"] == "check":
                    self.send(self._source(request["target"]).check(request["edits"]))
                elif request["do"] == "plan":
                    self._plan = request
                    _preload(request["preload"])
                    gc.freeze()  # or each trial's collector would touch, and so copy, every page
                    self.send({})
                elif order := self._trial(request, swaps, spare):
                    return order
        except (Abandoned, ConnectionError):
            pass
        end_children(set())
        os._exit(0)

    def _receive(self) -> Message | None:
        line = self._requests.readline()
        return json.loads(line) if line.endswith(b"\n") else None

    def _source(self, target: int) -> Source:
        if target not in self._sources:
            self._sources[target] = Source(self._setting.targets[target])
        return self._sources[target]

    def _trial(
        self, request: Message, find_swaps: Callable[[Source, Message], Swaps | None] | None, spare: set[int]
    ) -> Order | None:
        edit = request["edit"]
        swaps = find_swaps(self._source(edit["target"]), edit) if edit and find_swaps else []
        if swaps is None:
            self.send({"end": "unswappable", "test": COLLECTING, "seconds": 0, "notes": []})
            return None
        if self._plan["tidy_first"]:  # collection writes to the tree, so the servers expect different files
            self._tidy.restore()
        self._board.reset()
        undo = self._source(edit["target"]).write_mutant(edit) if edit else None
        pid = os.fork()
        if pid == 0:
            self._requests.close()
            confine(self._plan["memory"])
            for function, code in swaps:
                function.__code__ = code
            if edit:
                sys.dont_write_bytecode = True
            return Order(request, self._plan)
        try:
            finished, seconds = wait_for(pid, self._board, self._channel, self._limit(request), request["total"])
        finally:
            end_trial(pid, spare)
        if undo:
            undo()
        notes = self._notes()
        end = notes.pop()["end"] if notes and "end" in notes[-1] else "died" if finished else "slow"
        if self._always_tidy or self._board.dirty or request["record"]:
            # Extension modules write to files without an audit event.
            self._always_tidy |= self._tidy.restore() and not self._board.dirty
        self.send({"end": end, "test": self._board.step()[1], "seconds": seconds, "notes": notes})
        return None

    def _limit(self, request: Message) -> Callable[[int], float]:
        if request["each"]:
            return lambda test: float(request["each"])
        return lambda test: float(self._plan["collection_limit"] if test < 0 else self._plan["limits"][test])

    def _notes(self) -> list[Message]:
        try:
            with open(self._setting.journal, "rb", buffering=0) as file:
                lines = file.read().split(b"\n")[:-1]
            os.unlink(self._setting.journal)
        except OSError:
            return []
        return [json.loads(line) for line in lines]


def _preload(modules: list[str]) -> None:
    """Import once what every trial would. Only the standard library, whose imports cannot depend on the project."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in modules:
            if name.partition(".")[0] in sys.stdlib_module_names:
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
