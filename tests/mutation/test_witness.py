from types import SimpleNamespace

import pytest

from heldout.execution.trials import End, Outcome, Stage, Trial
from heldout.mutation.knowledge import Knowledge
from heldout.mutation.survey import Health, Survey, TestFacts
from heldout.mutation.witness import Witness


@pytest.mark.parametrize(("control", "caught"), [(End.PASSED, True), (End.SLOW, False)])
def test_mutant_that_fails_a_test_once_and_then_hangs_it_is_caught(control, caught):
    """One that floods its output meets the limit on files first on a quiet machine, and on time on a busy one."""
    survey = Survey([TestFacts("test", "test", Health.PASSED)], [Stage.HOT], {}, 0, *[False] * 3, *[set()] * 3, {}, [])
    bench = SimpleNamespace(run=lambda trial: Outcome(End.SLOW if trial.edit else control, 0, 0, []))
    proof = Witness(bench, Knowledge(survey, set())).repeat(Trial(Stage.HOT, "flood", (0,)), 0)
    assert (proof is not None) == caught
