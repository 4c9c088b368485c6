"""Time runs out at a chosen step, on a clock that the test sets."""

import pkgutil
import random
import time
from types import SimpleNamespace

import pytest

from heldout.behaviour.draft.engine import draft
from heldout.behaviour.grow.destination import Destination
from heldout.behaviour.grow.engine import grow
from heldout.behaviour.grow.verify import OUT_OF_TIME
from heldout.behaviour.suite import try_tests
from heldout.check import CheckRequest, compare_only
from heldout.config import Config
from heldout.config.grow import GrowConfig
from heldout.deadline import BudgetSpent, Deadline
from heldout.errors import MeasureError
from heldout.git.repo import Repo
from heldout.mutation.options import MutationOptions, no_progress
from heldout.report.differences import shown_comparison
from heldout.sandbox.isolation import Isolation
from support.growing import survivor, write_project

BUDGET = 1000
FILES = {
    "shop.py": "def fee(cents):\n    return 0 if cents > 5000 else 499\n",
    "test_shop.py": "from shop import fee\n\ndef test_fee():\n    assert (fee(100), fee(9000)) == (499, 0)\n",
}
OPTIONS = MutationOptions(jobs=1, no_cache=True)


@pytest.fixture
def clock(monkeypatch, sandbox):
    """`run_out_at` spends the budget, or a share of it, as a function begins. It notes `copies`, and what is `late`."""
    noted = SimpleNamespace(skipped=0, copies=0, late=[])
    monkeypatch.setattr("heldout.deadline.time", SimpleNamespace(monotonic=lambda: time.monotonic() + noted.skipped))

    def before(name, action):
        real = pkgutil.resolve_name(name)

        def watched(*args, **kwargs):
            action()
            return real(*args, **kwargs)

        monkeypatch.setattr(name, watched)

    for name in ("heldout.behaviour.budget.open_copy", "heldout.sandbox.channel.Channel.ask"):
        before(name, lambda name=name: noted.skipped >= BUDGET and noted.late.append(name))
    before("heldout.project.spare_trees.CopiedTree", lambda: setattr(noted, "copies", noted.copies + 1))

    def run_out_at(name, share=1):
        before(f"heldout.behaviour.{name}", lambda: setattr(noted, "skipped", max(noted.skipped, share * BUDGET)))

    noted.run_out_at = run_out_at
    yield noted
    assert noted.late == []


@pytest.fixture
def compare(checkout, project_python):
    def run(files=FILES):
        checkout.commit(files)
        checkout.branch()
        checkout.commit({"shop.py": files["shop.py"].replace(">", ">=")})
        request = CheckRequest(
            repo=Repo.discover(checkout.path),
            base="main",
            env={},
            python=str(project_python),
            isolation=Isolation.SANDBOX,
            options=MutationOptions(jobs=1, budget=BUDGET),
        )
        return compare_only(request)

    return run


@pytest.mark.parametrize(("step", "copies"), [("compare.engine.Sources", 0), ("budget.open_copy", 1)])
def test_reading_and_copying_count_against_a_comparisons_budget(clock, compare, step, copies):
    clock.run_out_at(step)
    with pytest.raises(MeasureError, match="Nothing was compared in the time"):
        compare()
    assert clock.copies == copies
    clock.late = clock.late[copies:]  # the copy during which time ran out


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("explorer.Explorer.vary", "was not tried before the time budget ran out"),
        ("compare.replaying.open_second_runner", "seemed to differ, but the time budget ran out"),
    ],
)
def test_what_time_did_not_reach_is_not_compared(clock, compare, step, reason):
    clock.run_out_at(step)
    shown = shown_comparison(compare())
    assert shown.summary == "Nothing was compared: 0 of 1 changed function."
    assert reason in shown.coverage[0]


def test_a_repeated_difference_is_shown_with_no_time_left_and_each_commit_is_copied_once(clock, compare):
    clock.run_out_at("compare.replaying.open_second_runner", 0.9)  # ends the search at its first find
    clock.run_out_at("compare.showing.shrink")
    [difference] = compare().differences
    assert (difference.base, difference.head, difference.test_of_base, clock.copies) == ("499", "0", None, 2)


def test_a_project_that_locks_a_file_on_import_is_repeated_in_another_copy(clock, compare):
    locking = "import fcntl\nfcntl.flock(_LOCK := open(__file__), fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    clock.run_out_at("compare.replaying.open_second_runner", 0.9)  # ends the search at its first find
    clock.run_out_at("compare.showing.shrink")
    assert len(compare(FILES | {"shop.py": locking + FILES["shop.py"]}).differences) == 1


@pytest.mark.parametrize(
    "step", ["grow.engine.Sources", "grow.survivors.explore", "grow.verify.Verifier._on_real_code"]
)
def test_a_survivor_that_time_did_not_reach_is_not_called_equivalent(clock, tmp_path, project_python, step):
    project = write_project(tmp_path, FILES, project_python)
    clock.run_out_at(step)
    config = Config(grow=GrowConfig(budget=BUDGET, examples=150))
    growth = grow(project, [survivor(project, ">", ">=")], config, OPTIONS, Destination())
    assert (growth.tests, growth.commonest_reason()) == ((), (OUT_OF_TIME, 1))
    assert clock.copies <= 1


def drafted(tmp_path, project_python):
    project = write_project(tmp_path, FILES, project_python)
    return draft(project, (), Config(), OPTIONS, random.Random(0), 5, Deadline.after(BUDGET), no_progress)


def test_a_draft_that_had_no_time_says_so(clock, tmp_path, project_python):
    clock.run_out_at("draft.engine.record_all")
    with pytest.raises(BudgetSpent):
        drafted(tmp_path, project_python)


def test_a_mutant_that_a_draft_had_no_time_for_is_untried(clock, tmp_path, project_python):
    clock.run_out_at("study.Study.widen", 0.4)
    clock.run_out_at("draft.engine._Drafter.measure")
    found = drafted(tmp_path, project_python)
    assert (bool(found.catches), found.untried, clock.copies) == (True, found.mutants, 1)


def test_nothing_waits_for_a_worker_beyond_the_deadline(tmp_path, project_python, sandbox):
    project = write_project(tmp_path, {"test_a.py": "import signal\nsignal.pause()\n"}, project_python)
    with pytest.raises(BudgetSpent):
        try_tests(project, {}, "test_a.py", ["test_a"], (), 60, deadline=Deadline.after(0.5))
