"""Running one file of data and oracle cases."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial

from heldout.hidden.cases.catalog import Case
from heldout.hidden.cases.intent import Intent
from heldout.hidden.results import CaseResult, Outcome, Repeat
from heldout.hidden.run.caller import Caller
from heldout.hidden.run.obstacles import diagnosed
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.run.timeouts import CaseTimeouts
from heldout.hidden.run.workers import CodeUnderTest


def run_calls(
    subject: CodeUnderTest, suite: PreparedCases, cases: Sequence[Case], repeat: Repeat | None
) -> Generator[CaseResult, None, None]:
    """Run cases of one file in the order written, in a copy of the project that no hidden file enters."""
    timeouts = CaseTimeouts(repeat)
    with subject.copy({}) as copy, Caller(subject, copy) as caller:
        for case in cases:
            assert case.entry and suite.questions[case.id]
            full_time = case.entry.timeout or suite.policy.timeout
            allowed = timeouts.seconds(case.id, full_time)
            caller.allow(allowed)
            failure = next(filter(None, (question.put(caller) for question in suite.questions[case.id])), None)
            result = CaseResult(case.id, case.id, case.kind, failure.outcome if failure else Outcome.PASSED, case.label)
            timeouts.note(case.id, result.outcome)
            if failure:
                hurried = failure.outcome is Outcome.TIMED_OUT and allowed < full_time
                result = replace(
                    result, detail=failure.detail, hurried=hurried, raised=failure.raised, missing=failure.missing
                )
                result = diagnosed(result, failure.answer, suite.base_names, partial(Intent.of_entry, case.entry))
            yield result
