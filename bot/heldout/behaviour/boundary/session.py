"""One version's pytest, kept open with every tap on. All that it says is untrusted."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from heldout.behaviour.boundary.traces import Trace, read_traces
from heldout.behaviour.budget import open_copy_until
from heldout.behaviour.reading import Sources
from heldout.behaviour.subjects import Place
from heldout.behaviour.suite import ENDING_SECONDS, OVERRUN, talk_to
from heldout.deadline import BudgetSpent, Deadline
from heldout.sandbox.channel import Cancelled, Channel, Message, WorkerLost
from heldout.sandbox.isolation import Isolation
from heldout.worker import WorkerModule


@dataclass(frozen=True)
class Watching:
    """What is watched on one commit."""

    sources: Sources
    wanted: Sequence[str]  # the changed files
    lines: Collection[Place]  # of the changed functions
    is_blind: bool  # some of the change runs at import
    heirs: Mapping[str, Sequence[str]]  # classes, with the changed methods that each inherits
    pytest_args: Sequence[str]
    deadline: Deadline


@dataclass(frozen=True)
class SuiteReply:
    answer: Message = field(default_factory=dict)  # empty: pytest did not start, or was lost
    traces: Sequence[Trace] = ()


@dataclass
class WatchedSuite(contextlib.AbstractContextManager["WatchedSuite"]):
    """It starts when it is first asked, and again after it was lost. One that shares a server ends after each reply."""

    watching: Watching
    files: Mapping[str, bytes]  # laid over the copy
    records: bool = False  # also the calls that can be made again without their test
    only: Sequence[str] = ()  # the files to collect, of those that the project's pytest would
    named: Sequence[str] = ()  # the files to collect, whatever it would
    hash_seed: int = 0
    _stack: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    _channel: Channel | None = None

    def ask(self, request: Message, until: Deadline, **shares: float) -> SuiteReply:
        """No test starts after `until`. Each of `shares` is passed on as that part of the seconds until then."""
        watching, is_new = self.watching, self._channel is None
        watching.deadline.need_time()
        try:
            channel = self._channel = self._channel or self._start()
            seconds = until.left
            most = min(OVERRUN * seconds + 1, watching.deadline.left)
            request = request | {name: share * seconds for name, share in (shares | {"seconds": 1}).items()}
            request["most_seconds"] = most
            answer = channel.ask(self._plan() | {"request": request} if is_new else request, most + ENDING_SECONDS)
            reply = SuiteReply(answer, list(read_traces(channel.receive(ENDING_SECONDS).get("traces"))))
        except WorkerLost:
            reply = SuiteReply()
        except Cancelled:
            raise BudgetSpent from None
        if not reply.answer or self._shares_a_server:
            self.close()
        return reply

    @property
    def _shares_a_server(self) -> bool:
        return self.watching.sources.project.workers(2) == 1

    def _start(self) -> Channel:
        """In a thread that lasts as long as the worker has to: a sandbox ends with the thread that started it."""
        project, deadline, stack = self.watching.sources.project, self.watching.deadline, self._stack

        def start() -> Channel:
            copy = stack.enter_context(open_copy_until(project, deadline, self.files))
            return stack.enter_context(talk_to(copy, WorkerModule.WATCHED_RUN, self.hash_seed))

        return stack.enter_context(ThreadPoolExecutor(1)).submit(start).result()

    def _plan(self) -> Message:
        watching = self.watching
        return {
            "sources": watching.sources.paths,
            "wanted": watching.wanted,
            "lines": sorted(watching.lines),
            "is_blind": watching.is_blind,
            "heirs": watching.heirs,
            "pytest_args": [*watching.pytest_args, "--assert=plain"],
            "is_sandboxed": watching.sources.project.isolation is Isolation.SANDBOX,
            "records": self.records,
            "only": self.only,
            "named": self.named,
        }

    def close(self) -> None:
        if self._channel and self._shares_a_server:
            with contextlib.suppress(WorkerLost, Cancelled):
                self._channel.ask({"do": "end"}, ENDING_SECONDS)
        self._channel, self.records = None, False
        self._stack.close()

    def __exit__(self, *error: object) -> None:
        self.close()
