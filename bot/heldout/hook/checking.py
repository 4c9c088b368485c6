"""Running the stages in a process of their own, so that whatever they have found by the deadline can be told."""

import multiprocessing
import os
import signal
from contextlib import suppress
from multiprocessing.connection import Connection

from heldout.check.pipeline import advise
from heldout.check.request import CheckRequest
from heldout.deadline import Deadline
from heldout.errors import MeasureError, describe_error
from heldout.git.repo import Repo
from heldout.hook.memory import Memory
from heldout.hook.near_tests import far_test_files
from heldout.hook.wording import notes_on, texts_for
from heldout.model.reasons import Verdict
from heldout.model.report import Report
from heldout.mutation.options import MutationOptions
from heldout.report.json_report import keep_report, last_report_file
from heldout.sandbox.isolation import Need, choose_isolation

_SECONDS_TO_END = 1.5
_SLOW_SUITE = 7  # seconds; the base's tests take as long again


def check_in_time(repo: Repo, base: str, snapshot: str, memory: Memory, deadline: Deadline) -> None:
    """Fill `memory`. Raises MeasureError if not even the public tests could start."""
    far = far_test_files(repo, base, snapshot, memory.is_slow)
    request = CheckRequest(
        repo=repo,
        base=base,
        env=os.environ,
        isolation=choose_isolation(os.environ, Need.WHERE_IT_WORKS, is_advice=True).required(),
        options=MutationOptions(pytest_args=tuple(f"--ignore={path}" for path in far)),
    )
    began = deadline.left
    reports: list[Report] = []
    receiver, sender = multiprocessing.Pipe(duplex=False)
    if not (child := os.fork()):
        _check(request, deadline, sender)
    sender.close()
    try:
        with suppress(EOFError):
            while receiver.poll(deadline.left):
                if isinstance(said := receiver.recv(), str):
                    raise MeasureError(said)
                if not (reports or far):
                    memory.is_slow = began - deadline.left > _SLOW_SUITE
                reports.append(said)
    finally:
        os.kill(child, signal.SIGTERM)
        receiver.poll(_SECONDS_TO_END)  # it goes on clearing up if that is not enough
    if not reports:
        memory.is_slow = True
        memory.save()
        raise MeasureError("The tests did not end in time, so nothing was checked. The next call runs fewer.")
    report = reports[-1]
    if report.verdict is Verdict.ERROR and not report.public:
        raise MeasureError(report.reasons[0].message)
    memory.found, memory.notes = texts_for(report, base, is_whole=not far), notes_on(report, len(far))
    if report.mutation_detail and not far:
        keep_report(report, last_report_file(repo.top, repo.root))


def _check(request: CheckRequest, deadline: Deadline, sender: Connection) -> None:
    """Never returns. An agent waits for the hook's output to close, so this lets go of it."""
    try:
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        os.chdir(request.repo.root)
        advise(request, deadline, sender.send)
    except Exception as error:
        sender.send(describe_error(error, public=False))
    finally:
        os._exit(0)
