"""Where the engine saves time on watching, probing and waiting, its verdicts stay right."""

import textwrap

import pytest

from heldout.model.change import Change, Commits, FileChange
from heldout.mutation.generate.scope import Scope
from heldout.mutation.run import session
from heldout.mutation.run.trials import Stage
from heldout.mutation.run.worker import MutationWorker
from heldout.mutation.verdict_cache import VerdictCache


@pytest.fixture
def project(sample, monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")

    def write(lib, tests):
        (sample.top / "lib.py").write_text(textwrap.dedent(lib).lstrip())
        (sample.top / "test_lib.py").write_text(textwrap.dedent(tests))
        return sample

    return write


@pytest.fixture
def baselines(monkeypatch):
    taken, take = [], session.take_baseline
    monkeypatch.setattr(session, "take_baseline", lambda *arguments: taken.append(take(*arguments)) or taken[-1])
    return taken


@pytest.fixture
def trials(monkeypatch):
    asked, run = [], MutationWorker.run
    monkeypatch.setattr(MutationWorker, "run", lambda worker, trial: asked.append(trial) or run(worker, trial))
    return asked


def test_state_that_is_too_dear_to_watch_after_each_test_still_reaches_the_test_that_checks_it(project, baselines):
    lib = """
        BALLAST = [[n] for n in range(60_000)]
        LAST = []

        def remember(n):
            LAST.append(n * 2)  # caught
    """
    tests = """
        import lib, pytest

        @pytest.mark.parametrize("n", range(30))
        def test_churns(n):
            lib.BALLAST[0] = [n]

        def test_remembers():
            lib.remember(3)

        @pytest.mark.parametrize("n", range(30))
        def test_idles(n):
            pass

        def test_checks_without_running_it():
            assert lib.LAST == [6]
    """
    result = project(lib, tests).mutate_marked()
    assert max(len(test.stretch) for test in baselines[0].tests) > 1
    assert {mutant.reason for mutant in result.mutants} == {None}  # so no net had to put it right


@pytest.mark.parametrize("number", ["4", "random.randint(4, 4)"], ids=["replayed", "not replayed"])
def test_a_test_that_resets_what_an_earlier_one_set_kills_only_what_it_does_in_the_suite(project, number):
    lib = """
        SETTINGS = {"free": False}

        def total(n):
            return n * 3 + 2

        def price(n):
            amount = total(n)
            if SETTINGS["free"]:
                return 0
            return amount
    """
    tests = f"""
        import random, lib

        def test_turns_on():
            lib.SETTINGS["free"] = True

        def test_price():
            try:
                assert lib.price({number}) <= 14
            finally:
                lib.SETTINGS["free"] = False
    """
    change = Change(Commits("", "", ""), (FileChange("lib.py", "lib.py", frozenset({4})),))
    assert {mutant.status.value for mutant in project(lib, tests).mutate(Scope(change=change)).mutants} == {"survived"}


def test_a_test_that_holds_only_with_rewritten_assertions_needs_no_slower_stage(project, baselines):
    tests = """
        import lib

        def test_two_objects_live_at_once():
            assert id(lib.Thing()) != id(lib.Thing())
            assert lib.Thing().size() == 6
    """
    project("class Thing:\n    def size(self):\n        return 2 * 3  # caught\n", tests).mutate_marked()
    assert Stage.HOT in baselines[0].stages


@pytest.mark.parametrize(
    "tests",
    [
        "import lib, pytest\n@pytest.mark.parametrize('n', [[3]])\ndef test(n):\n    assert lib.fee(n.pop()) == 6\n",
        "import lib\ndef helper():\n    '''\n    >>> lib.fee(3)\n    6\n    '''\n",
    ],
    ids=["edits its parameter", "doctest"],
)
def test_a_test_that_uses_up_its_inputs_is_repeated_in_one_process(project, trials, tests):
    project("def fee(n):\n    return n * 2  # caught\n", tests).mutate_marked(pytest_args=("--doctest-modules",))
    assert {trial.reuse for trial in trials if trial.edit} == {True}


def test_a_kill_that_the_replay_cannot_uphold_is_proven_in_another_way(project, trials):
    tests = """
        import os, lib

        def test_first():
            os._first = os.getpid()

        def test_fails_in_any_fork_of_the_suite():
            assert lib.fee(3) > 0
            assert getattr(os, "_first", os.getpid()) == os.getpid()
    """
    result = project("def fee(n):\n    return n * 2\n", tests).mutate()
    assert {mutant.replacement for mutant in result.mutants if mutant.status.caught} == {"None"}
    replay = next(number for number, trial in enumerate(trials) if trial.kills)
    assert any(trial.edit and trial.edit.text == "None" and not trial.reuse for trial in trials[replay:])


def test_mutants_that_need_slow_tests_wait_until_every_quick_one_is_judged(project, monkeypatch):
    take, order = session.take_baseline, []

    def with_a_slow_test(*arguments):
        baseline = take(*arguments)
        baseline.tests[1].seconds = 500
        return baseline

    monkeypatch.setattr(session, "take_baseline", with_a_slow_test)
    monkeypatch.setattr(VerdictCache, "keep", lambda cache, baseline, each, judged: order.append(each.mutant.id))
    lib = "def report(n):\n    return n * 3\n\ndef fee(n):\n    return n * 2\n"
    tests = "import lib\n\ndef test_quick():\n    lib.fee(3)\n\ndef test_slow():\n    lib.report(3)\n"
    mutants = {mutant.id: mutant for mutant in project(lib, tests).mutate().mutants}
    assert [mutants[id].function for id in dict.fromkeys(order)] == ["fee"] * 3 + ["report"] * 3
    assert {mutant.status.value for mutant in mutants.values()} == {"survived"}
