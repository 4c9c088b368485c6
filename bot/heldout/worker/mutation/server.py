"""The process that heldout talks to. It runs none of the project's code: for each trial it wakes a pause."""

import contextlib
import json
import os
from collections.abc import Iterator

from .edits import target_files
from .pauses import pause_pids
from .setting import COLLECTING, STEPS_A_TEST, Board, Message, Setting
from .snapshots import FileSnapshots
from .supervise import WAKE, Abandoned, Supervisor, end_children


def requests(channel: int) -> Iterator[Message]:
    with contextlib.suppress(ConnectionError), open(channel, "rb", closefd=False) as lines:
        yield from (json.loads(line) for line in lines if line.endswith(b"\n"))


def send(channel: int, message: Message) -> None:
    data = json.dumps(message).encode() + b"\n"
    while data:
        data = data[os.write(channel, data) :]


class Server:
    def __init__(self, setting: Setting, board: Board, channel: int, helpers: set[int]) -> None:
        """`helpers` are children that are neither pauses nor a trial's."""
        self._setting, self._board, self._channel, self._helpers = setting, board, channel, helpers
        self._files, self._source = FileSnapshots(setting), target_files(setting)
        self._supervisor = Supervisor(board, channel)
        self._pauses = pause_pids(setting)
        self._plan: Message = {"version": 0}

    def serve(self) -> None:
        """Answer requests until heldout has gone."""
        with contextlib.suppress(Abandoned, ConnectionError):
            for request in requests(self._channel):
                if plan := request.pop("plan"):
                    self._plan = {**plan, "version": self._plan["version"] + 1}
                    self._write("plan", self._plan)
                end = self._run({**request, "plan": self._plan["version"]})
                notes = self._notes()
                if notes and "end" in notes[-1]:
                    end = notes.pop()["end"]
                test = self._board.progress()[1]
                send(self._channel, {"end": end, "test": test, "notes": notes, "pauses": list(self._pauses)})
        end_children(())

    def _write(self, name: str, message: Message) -> None:
        path = f"{self._setting.scratch}/{name}.json"
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)  # on ext4, writing over a file forces it out to the disk
        with open(path, "x") as file:
            file.write(json.dumps(message))

    def _run(self, trial: Message) -> str:
        """Run a trial, and say how it ended, for the case that it cannot say so itself."""
        start, edit = trial["start"], trial["edit"]
        self._board.reset(start // STEPS_A_TEST if start % STEPS_A_TEST and start > 0 else COLLECTING)
        try:
            self._files.restore(start)
        except OSError:
            return "unfit"
        self._write("trial", trial)
        is_unwritten = edit and not trial["is_laid"]
        with self._source(edit["target"]).mutated(edit) if is_unwritten else contextlib.nullcontext():
            os.kill(self._pauses[start], WAKE)
            status = self._supervisor.watch(self._pauses[start], trial, self._plan["seconds"])
            if trial["pause_at"] is not None or trial["record"]:
                self._pauses = pause_pids(self._setting)
            end_children({*self._helpers, *self._pauses.values()})
        if isinstance(status, str):
            return status
        if trial["is_plain"] and os.WIFEXITED(status):
            return "failed" if status else "passed"
        return "died"

    def _notes(self) -> list[Message]:
        try:
            with open(self._setting.journal, "rb", buffering=0) as file:
                lines = file.read().split(b"\n")[:-1]
            os.unlink(self._setting.journal)
        except OSError:
            return []
        return [json.loads(line) for line in lines]
