import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from heldout.sandbox.channel import Cancelled, Channel, WorkerLost
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.launcher import Launcher
from heldout.sandbox.process import stop


def worker(code, **options):
    channel = Channel(**options)
    end = channel.far_end.fileno()
    process = Launcher(Isolation.NONE, Path("/")).start([sys.executable, "-uc", code], stdin=end, stdout=end)
    channel.callback(stop, process)
    channel.connect(process)
    return channel


def test_threads_each_get_their_own_answer():
    requests = [{"number": number, "padding": "x" * 3000 * number} for number in range(100)]
    with worker("while True: print(input())") as channel, ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda request: channel.ask(request, 60), requests)) == requests


@pytest.mark.parametrize(
    "code", ["pass", "print('{')", "print('[]')", "print('[' * 9000)", "while True: print('x' * 999, end='')"]
)
def test_an_end_or_nonsense_is_the_one_error(code):
    with worker(code, largest=100_000) as channel, pytest.raises(WorkerLost) as lost:
        channel.ask({}, 60)
    assert not lost.value.late


@pytest.mark.parametrize("size", [1, 10_000_000], ids=["does not answer", "does not listen"])
def test_a_silent_worker_is_late(size):
    with worker("import time; time.sleep(60)") as channel, pytest.raises(WorkerLost) as lost:
        channel.ask({"padding": "x" * size}, 0.2)
    assert lost.value.late


def test_another_thread_can_cancel_the_wait():
    cancel = threading.Event()
    threading.Timer(0.1, cancel.set).start()
    with worker("import time; time.sleep(60)", cancel=cancel) as channel, pytest.raises(Cancelled):
        channel.receive(60)
