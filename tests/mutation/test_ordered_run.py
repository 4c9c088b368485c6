"""A trial forks before the first step that reaches its mutant, and from there is the whole suite's run."""

import textwrap

import pytest

from heldout.config.mutation import MutationConfig
from heldout.model.change import Change, Commits, FileChange
from heldout.mutation.generate.scope import Scope
from heldout.sandbox.isolation import Isolation

CHECKED = "def fee(n):\n    return n * 2  # caught\n\n\ndef label(n):\n    return n * 3  # survives\n"


@pytest.fixture
def project(sample):
    def write(lib, tests):
        (sample.top / "lib.py").write_text(textwrap.dedent(lib).lstrip())
        (sample.top / "test_lib.py").write_text(textwrap.dedent(tests))
        return sample

    return write


def statuses(sample, *lines, **options):
    change = Change(Commits("", "", ""), (FileChange("lib.py", "lib.py", frozenset(lines)),))
    return {
        mutant.replacement: mutant.status.value for mutant in sample.mutate(Scope(change=change), **options).mutants
    }


def test_a_test_that_compares_a_cached_value_with_a_new_one_kills_nothing(project):
    lib = """
        from functools import cache

        def compute(kg):
            return kg * 3  # survives

        @cache
        def rate(kg):
            return compute(kg)
    """
    tests = """
        from lib import compute, rate

        def test_runs(): rate(4)
        def test_cache_agrees(): assert rate(4) == compute(4)
    """
    project(lib, tests).mutate_marked()


def test_mutants_that_would_cancel_out_are_each_caught_by_a_test_that_runs_neither(project):
    lib = """
        import csv

        def widen():
            wider = csv.field_size_limit() + 10  # caught
            csv.field_size_limit(wider)

        def narrow():
            narrower = csv.field_size_limit() - 10  # caught
            csv.field_size_limit(narrower)
    """
    tests = """
        import csv, lib

        def test_widen(): lib.widen()
        def test_narrow(): lib.narrow()
        def test_restored(): assert csv.field_size_limit() == 131072
    """
    project(lib, tests).mutate_marked()


@pytest.mark.parametrize(
    ("name", "default"), [('"debugging"', ""), ("NAME", 'NAME = "debugging"\n')], ids=["in_a_function", "at_import"]
)
def test_what_an_earlier_test_left_in_a_library_spares_a_mutant(project, name, default):
    lib = f"import json\n{default}def is_loud():\n    return hasattr(json, {name}) or hasattr(json, '_tracing')\n"
    tests = """
        import json, lib

        def test_leaves_a_name_behind():
            json._tracing = True

        def test_debugging_is_loud(monkeypatch):
            monkeypatch.setattr(json, "debugging", True, raising=False)
            assert lib.is_loud()
    """
    found = statuses(project(lib, tests), 2, 3, 4)
    assert found['"XXdebuggingXX"'] == found["'XX_tracingXX'"] == "survived"


def test_a_test_between_two_that_reach_a_mutant_is_not_left_out(project):
    lib = """
        SETTINGS = {"free": False}

        def total(n):
            return n * 3 + 2

        def price(n):
            amount = total(n)
            return 0 if SETTINGS["free"] else amount
    """
    tests = """
        import lib

        def test_runs(): lib.total(1)
        def test_turns_on(): lib.SETTINGS["free"] = True
        def test_price(): assert lib.price(4) <= 14
    """
    assert set(statuses(project(lib, tests), 4).values()) == {"survived"}


@pytest.mark.parametrize("place", ["folder", '"."'], ids=["temporary", "in the project"])
def test_a_slow_fixture_is_paid_once_and_its_open_database_is_put_back_for_each_mutant(project, tmp_path, place):
    tests = f"""
        import os, sqlite3, tempfile, time, lib, pytest

        @pytest.fixture(scope="session")
        def database():
            os.system("echo set up >> {tmp_path}/log")
            time.sleep(0.3)
            with tempfile.TemporaryDirectory() as folder:
                database = sqlite3.connect({place} + "/data.db", isolation_level=None)
                database.execute("create table fees (n unique)")
                yield database
                os.unlink({place} + "/data.db")

        def test_writes(database):
            database.execute("insert into fees values (?)", [lib.fee(3)])
            lib.label(3)

        def test_reads(database):
            assert database.execute("select * from fees").fetchall() == [(6,)]
    """
    project(CHECKED, tests).mutate_marked(isolation=Isolation.NONE)
    assert (tmp_path / "log").read_text() == "set up\n"


def test_files_are_as_the_earlier_tests_left_them_whatever_later_ones_did(project, sandbox):
    tests = """
        import os, shutil, time, lib
        from pathlib import Path

        PLACES = [Path("made"), Path("/tmp/made"), Path.home() / "made"]

        def test_makes():
            for place in PLACES:
                place.mkdir()
                (place / "a").write_text("first")
                (place / "link").symlink_to("a")
            time.sleep(0.2)

        def test_finds_them_so():
            for place in PLACES:
                assert (sorted(os.listdir(place)), (place / "link").read_text()) == (["a", "link"], "first")
                (place / "a").write_text("later")
                (place / "locked").mkdir(0)
            lib.label(3)
            assert lib.fee(3) == 6

        def test_removes():
            (PLACES[0] / "locked").rmdir()
            shutil.rmtree(PLACES[0])
    """
    project(CHECKED, tests).mutate_marked(isolation=Isolation.SANDBOX, jobs=2)


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("os.getpid()", "KEPT[0] == os.getpid()"),
        ("socket.socketpair()", "KEPT[0][0].send(b'x') and KEPT[0][1].recv(9) == b'x' and KEPT[0][0].send(b'y')"),
        ("mock.patch('os.fork', return_value=0).start()", "True"),
        ("mmap.mmap(-1, 1)", "KEPT[0][0] == 0 and KEPT[0].write(b'x')"),
        ("concurrent.futures.ThreadPoolExecutor(1); KEPT[0].submit(int)", "KEPT[0].submit(int).result(20) == 0"),
    ],
    ids=["its own id", "a connection", "a mock of fork", "shared memory", "a thread"],
)
def test_what_a_fork_does_not_copy_kills_nothing(project, first, then):
    tests = f"""
        import concurrent.futures, mmap, os, socket, time, lib
        from unittest import mock

        KEPT = [None]

        def test_first():
            KEPT[0] = {first}
            time.sleep(0.15)

        def test_then():
            lib.label(3)
            assert lib.fee(3) == 6
            assert {then}
    """
    project(CHECKED, tests).mutate_marked()


@pytest.mark.parametrize(
    "tests",
    [
        "import lib, pytest\n@pytest.mark.parametrize('n', [[3]])\ndef test(n):\n    assert lib.fee(n.pop()) == 6\n",
        "import lib\ndef helper():\n    '''\n    >>> lib.fee(3)\n    6\n    '''\n",
        "import lib\ndef test():\n    assert id(object()) != id([]) and lib.fee(3) == 6\n",
    ],
    ids=["edits its parameter", "doctest", "needs rewritten assertions"],
)
def test_a_kill_is_confirmed_on_the_spot_without_running_the_suite_again(project, tests, tmp_path):
    sample = project("def fee(n):\n    return n * 2  # caught\n", tests)
    count = f"import os\ndef pytest_collection_finish():\n    os.system('echo >> {tmp_path}/log')\n"
    (sample.top / "conftest.py").write_text(count)
    sample.mutate_marked(pytest_args=("--doctest-modules",), isolation=Isolation.NONE)
    assert (tmp_path / "log").read_text() == "\n"


def test_a_spent_budget_leaves_survivors_their_share_though_they_take_longer(project):
    names = [f"f{number}" for number in range(40)]
    lib = "".join(f"def {name}():\n    return 7\n" for name in names)
    checks = "".join(
        f"    assert lib.{name}() == 7\n    lib.{other}()\n" for name, other in zip(names[:20], names[20:], strict=True)
    )
    tests = f"import time, lib\n\ndef test_half():\n{checks}\ndef test_slow():\n    time.sleep(1)\n"
    found = [
        mutant.status.value
        for mutant in project(lib, tests).mutate(budget=4, config=MutationConfig(operators=("mutmut",))).mutants
    ]
    assert found.count("not_run") >= 30
    assert abs(found.count("killed") - found.count("survived")) <= 2


def test_a_cache_that_expires_while_a_pause_waits_hides_no_mutant(project):
    lib = """
        import time

        KEPT = {}

        def rate():
            if KEPT and time.monotonic() < KEPT["until"]:
                return KEPT["rate"] * 2  # caught
            KEPT.update(rate=3, until=time.monotonic() + 1.5)
            return 6
    """
    tests = """
        import time, lib

        def test_fills():
            lib.KEPT.update(rate=3, until=time.monotonic() + 1.5)
            time.sleep(0.15)

        def test_hits(): assert lib.rate() == 6
        def test_lets_it_expire(): time.sleep(1.5)
    """
    project(lib, tests).mutate_marked()


def test_a_folder_gets_its_time_back(project):
    tests = """
        import os, time, lib

        def test_looks():
            os.mkdir("data")
            lib.seen = os.stat("data").st_mtime_ns
            time.sleep(0.15)

        def test_adds():
            lib.label(3)
            if os.stat("data").st_mtime_ns == lib.seen:
                assert lib.fee(3) == 6
            lib.fee(3)
            open("data/new", "w").close()
    """
    project(CHECKED, tests).mutate_marked()


def test_a_timer_that_runs_at_a_pause_runs_in_its_trials(project):
    tests = """
        import signal, time, lib, pytest

        @pytest.fixture(scope="session")
        def limit():
            time.sleep(0.15)
            signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
            signal.setitimer(signal.ITIMER_REAL, 600)

        def test_in_time(limit):
            lib.label(3)
            assert lib.fee(3) == 6 or not signal.getitimer(signal.ITIMER_REAL)[0]
    """
    project(CHECKED, tests).mutate_marked()


def test_what_a_fixture_made_before_the_pause_can_still_be_collected(project):
    tests = """
        import gc, time, weakref, lib

        class Cycle:
            def __init__(self): self.own = self

        KEPT = []

        def test_makes():
            KEPT.append(Cycle())
            time.sleep(0.15)

        def test_frees():
            lib.label(3)
            fee, made = lib.fee(3), weakref.ref(KEPT.pop())
            gc.collect()
            assert made() or fee == 6
    """
    project(CHECKED, tests).mutate_marked()


@pytest.mark.parametrize(("before", "after"), [("lock()", "pass"), ("pass", "lock()")])
def test_a_pause_keeps_no_lock_from_a_later_test(project, before, after):
    tests = f"""
        import fcntl, time, lib

        FILES = []

        def lock():
            fcntl.flock(FILES[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)

        def test_opens():
            FILES.append(open("lock", "w"))
            {before}
            time.sleep(0.15)

        def test_closes():
            {after}
            FILES.pop().close()
            FILES.append(open("lock", "w"))
            lock()
            lib.label(3)
            assert lib.fee(3) == 6
    """
    assert project(CHECKED, tests).mutate_marked().detail.flaky_tests == ()


@pytest.mark.parametrize(
    "loop",
    [
        "for block in iter(partial(stream.read, 1), b''):\n        pass",
        "for _ in repeat(None, 5_000_000):\n        while stream is None:\n            pass",
        "read = partial(stream.read, 1)\n    while read():\n        pass",
    ],
    ids=["for", "while in for", "while"],
)
def test_a_long_loop_whose_progress_is_in_no_variable_is_not_taken_for_endless(project, loop):
    lib = f"""from functools import partial
from itertools import repeat

def scan(stream, is_known):
    if is_known:  # survives
        return
    {loop}
"""
    tests = "import io, lib\n\ndef test():\n    lib.scan(io.BytesIO(bytes(2_000_000)), True)\n"
    project(lib, tests).mutate_marked()


def test_a_mutant_that_makes_pytest_exit_with_success_survives(project):
    tests = """
        import lib, pytest

        def test_fee():
            if lib.fee(3) != 6:
                pytest.exit("nothing to do here", returncode=0)
    """
    project("def fee(n):\n    return n * 2  # survives\n", tests).mutate_marked()
