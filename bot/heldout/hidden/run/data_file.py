"""Running one file of data and oracle cases."""

from collections.abc import Iterator, Sequence
from typing import Any

from heldout.hidden.cases.catalog import Case
from heldout.hidden.cases.intent import Intent
from heldout.hidden.results import CaseResult, Outcome
from heldout.hidden.run.caller import Caller
from heldout.hidden.run.obstacles import with_obstacle
from heldout.hidden.run.patience import Patience, Repeat
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.run.workers import CodeUnderTest


def run_calls(
    subject: CodeUnderTest, suite: PreparedCases, cases: Sequence[Case], repeat: Repeat | None
) -> Iterator[CaseResult]:
    """Run cases of one file in the order written, in a copy of the project that no hidden file enters."""
    patience = Patience(repeat)
    with subject.copy({}) as copy, Caller(subject, copy) as caller:
        for case in cases:
            assert case.entry
            full_time = case.entry.timeout or suite.policy.timeout
            allowed = left = patience.seconds(case.id, full_time)
            outcome, detail = Outcome.MISSING, "The case has no input."
            answer: dict[str, Any] = {}
            for question in suite.questions[case.id]:
                answer, took = caller.ask(question.request, left)
                if answer.get("outcome") == Outcome.TIMED_OUT:
                    answer["detail"] = f"No result after {allowed:g} s."
                outcome, detail = question.judge(answer)
                left -= took
                if outcome is not Outcome.PASSED:
                    break
            patience.note(case.id, outcome)
            hurried = outcome is Outcome.TIMED_OUT and allowed < full_time
            result = CaseResult(case.id, case.id, case.kind, outcome, case.label, detail, hurried=hurried)
            yield with_obstacle(result, answer, suite.base_names, Intent.of_entry(case.entry))
