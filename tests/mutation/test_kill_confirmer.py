from types import SimpleNamespace

import pytest

from heldout.mutation.run.baseline import Baseline, Health, TestFacts
from heldout.mutation.run.kill_confirmer import KillConfirmer
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.trials import End, Stage, Trial, TrialResult


@pytest.mark.parametrize(("control", "caught"), [(End.PASSED, True), (End.SLOW, False)])
def test_mutant_that_fails_a_test_once_and_then_hangs_it_is_caught(control, caught):
    """One that floods its output meets the limit on files first on a quiet machine, and on time on a busy one."""
    baseline = Baseline(
        [TestFacts("test", "test", Health.PASSED)], [Stage.HOT], {}, 0, *[False] * 4, *[set()] * 3, {}, []
    )
    worker = SimpleNamespace(
        run=lambda trial: TrialResult(End.SLOW if trial.edit else control, 0, 0, []), owns_servers=False
    )
    proof = KillConfirmer(worker, SuiteStats(baseline, set())).repeat(Trial(Stage.HOT, "flood", (0,)), 0)
    assert (proof is not None) == caught
