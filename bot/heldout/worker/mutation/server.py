"""A paused process that forks for each trial. There is one at each of three points of a pytest run."""

import contextlib
import functools
import gc
import importlib
import json
import os
import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from .edits import TargetFile, TargetFiles
from .endless import PROBE
from .setting import Board, Message, Setting
from .supervise import Abandoned, Child, NamelessFiles, adopt_orphans, children, confine, end_children, open_descriptors
from .swap import Swaps, exchange
from .tidy import Tidy

_PROOF_SECONDS = 0.25


@dataclass
class TrialRequest:
    """What a forked process is to do."""

    request: Message
    plan: Message
    reuse: tuple[int, int] | None = None  # the pipes on which a reused process takes requests and answers


class Servers:
    """What a worker's three servers share, and their channels to heldout."""

    def __init__(self, values: Message) -> None:
        self.values, self.setting = values, Setting(values)
        self.board, self.tidy = Board(self.setting), Tidy(self.setting)
        self.sources: TargetFiles = functools.cache(lambda target: TargetFile(self.setting.targets[target]))
        self.descriptors = open_descriptors()

    def keep_channels(self, *stages: str) -> None:
        """Close the other stages' channels, by which heldout knows that a server has gone, or never came."""
        channels = self.values["channels"]
        for stage in [stage for stage in channels if stage not in stages]:
            os.close(channels.pop(stage))


class Server:
    def __init__(self, shared: Servers, stage: str, tidy: Tidy | None = None) -> None:
        self._channel, self._tidy = shared.values["channels"][stage], tidy or shared.tidy
        self._setting, self._board, self._source = shared.setting, shared.board, shared.sources
        self._requests = open(self._channel, "rb", closefd=False)  # noqa: SIM115
        self._plan: Message = {}
        self._always_tidy = False
        self._spare: set[int] = set()  # children that are no trial's
        self._reused: tuple[Child, int, int] | None = None
        self.find_swaps: Callable[[Message], Swaps | None] = lambda edit: []
        self.before_fork: Callable[[Message], None] = lambda request: None

    def send(self, message: Message) -> None:
        data = json.dumps(message).encode() + b"\n"
        while data:
            data = data[os.write(self._channel, data) :]

    def serve(self) -> TrialRequest:
        """Answer requests until heldout has gone. Returns only in a trial's process."""
        adopt_orphans()
        self._spare, self._nameless = children(), NamelessFiles()
        with contextlib.suppress(Abandoned, ConnectionError):
            while (line := self._requests.readline()).endswith(b"\n"):
                request = json.loads(line)
                if request["do"] == "check":
                    self.send(self._source(request["target"]).check(request["edits"]))
                elif request["do"] == "plan":
                    self._take_plan(request)
                else:
                    order = self._ask_reused(request, line) if request["reuse"] else self._trial(request)
                    if order:
                        self._requests.close()
                        confine(self._plan["memory"])
                        return order
        self._end_reused()
        end_children(set())
        os._exit(0)

    def _take_plan(self, plan: Message) -> None:
        self._plan = plan
        _preload(plan["preload"], plan["patterns"])
        gc.freeze()  # or each trial's collector would touch, and so copy, every page
        self.send({})

    def _trial(self, request: Message) -> TrialRequest | None:
        edit = request["edit"]
        swaps = self.find_swaps(edit) if edit else []
        self._prepare()
        if swaps is None:
            self._answer(request, "unswappable", 0)
            return None
        self.before_fork(request)
        edits = [edit] if edit else request["plain"] or []
        undos = [
            self._source(target).write_mutant([each for each in edits if each["target"] == target])
            for target in {each["target"] for each in edits}
        ]
        pid = os.fork()
        if pid == 0:
            exchange(swaps)
            sys.dont_write_bytecode |= bool(edit)
            return TrialRequest(request, self._plan)
        child = Child(pid, self._board, self._channel)
        try:
            finished = self._wait(child, request)
        finally:
            child.end(self._spare)
        for undo in undos:
            undo()
        end = None if finished else "slow"
        if request["plain"] is not None:  # nothing watched its writes, and its exit status is its answer
            self._board.mark_dirty()
            end = end or ("passed" if child.status == 0 else "failed")
        self._answer(request, end, child.seconds)
        return None

    def _ask_reused(self, request: Message, line: bytes) -> TrialRequest | None:
        self._prepare()
        if self._reused is None:
            self._source(request["edit"]["target"]).code  # noqa: B018  (compiled once, not once a process)
            (requests, to_reused), (from_reused, answers) = os.pipe(), os.pipe()
            pid = os.fork()
            for descriptor in (requests, answers) if pid else (to_reused, from_reused):
                os.close(descriptor)
            if pid == 0:
                return TrialRequest(request, self._plan, (requests, answers))
            self._reused = Child(pid, self._board, self._channel, from_reused), to_reused, from_reused
            self._spare.add(pid)
        child, to_reused, from_reused = self._reused
        with contextlib.suppress(BrokenPipeError):
            os.write(to_reused, line)
        finished = self._wait(child, request)
        said = json.loads(os.read(from_reused, 4096) or b"{}") if finished and child.spoke else {}
        if said.get("spent", True):
            self._end_reused()
        self._answer(request, said.get("end") if finished else "slow", child.seconds)
        return None

    def _end_reused(self) -> None:
        if self._reused:
            child, *pipes = self._reused
            self._spare.discard(child.pid)
            child.end(self._spare)
            for descriptor in pipes:
                os.close(descriptor)
        self._reused = None

    def _prepare(self) -> None:
        if self._plan["tidy_first"]:  # collection writes to the tree, so the servers expect different files
            self._tidy.restore()
        self._board.reset()

    def _wait(self, child: Child, request: Message) -> bool:
        """Wait for a trial, and say whether it ended by itself."""
        plan, each = self._plan, request["each"]

        def limit(test: int) -> float:
            return float(each or request["slack"] + (plan["limits"][test] if test >= 0 else plan["collection"]))

        if child.wait(limit, request["total"]):
            return True
        if request["edit"] and not each and self._board.step()[0]:
            os.kill(child.pid, PROBE)
            child.wait(lambda test: _PROOF_SECONDS, _PROOF_SECONDS)
        return False

    def _answer(self, request: Message, end: str | None, seconds: float) -> None:
        self._nameless.rewind()
        notes = self._notes()
        own_end = notes.pop()["end"] if notes and "end" in notes[-1] else "died"
        if self._always_tidy or self._board.dirty or request["record"]:
            # Extension modules write to files without an audit event.
            self._always_tidy |= self._tidy.restore() and not self._board.dirty
        end = own_end if end is None or own_end == "endless" else end
        self.send({"end": end, "test": self._board.step()[1], "seconds": seconds, "notes": notes})

    def _notes(self) -> list[Message]:
        try:
            with open(self._setting.journal, "rb", buffering=0) as file:
                lines = file.read().split(b"\n")[:-1]
            os.unlink(self._setting.journal)
        except OSError:
            return []
        return [json.loads(line) for line in lines]


def _preload(modules: list[str], patterns: list[tuple[str, bool, int]]) -> None:
    """Import and compile once what every trial would. Only the standard library: it cannot depend on the project."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in modules:
            if name.partition(".")[0] in sys.stdlib_module_names:
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
        for text, is_bytes, flags in patterns:
            with contextlib.suppress(Exception):
                re.compile(text.encode("latin-1") if is_bytes else text, flags)
