"""Hidden results in words, for a maintainer's own terminal."""

import textwrap
from collections.abc import Sequence

from heldout.hidden.results import CaseResult, Details, Graded, Outcome, Standing
from heldout.model.hidden import Doubt
from heldout.model.text import plural

_STANDINGS = {
    Standing.BROKEN: "broken by this change",
    Standing.UNFIXED: "tied to an issue that this change claims to close",
    Standing.UNMEASURED: "not measured",
    Standing.WAITING: "amended, and waiting for its code",
    Standing.STILL_FAILING: "fails on the base too",
    Standing.UNSTEADY: "unsteady, and not clearly more so than on the base, so left out",
    Standing.FRONTIER: "a frontier case, so left out",
}
_DOUBTS = {
    Doubt.NOT_REACHED: "it reached the code neither here nor on the base",
    Doubt.UNEXPLAINED: "it fails on the base too, for no reason that is known to be the code's",
    Doubt.REGRESSION_CASE: "it is a regression case, and fails on the base too",
    Doubt.NONE_PASSES: "it fails on the base too, and no other case passes",
    Doubt.SHARED_SERVER: "another run's leftovers in a shared server could explain it",
}


def describe_details(details: Details) -> str:
    blocks = [f"Hidden cases of {details.base[:7]}, run on {details.head[:7]}. Keep this private.", *details.problems]
    blocks += [_failure(failure.result, _standing(failure)) for failure in details.failures]
    if details.left_out:
        blocks.append(f"{plural(details.left_out, 'more failure')} did not fit. `heldout check --reveal` shows all.")
    elif len(blocks) == 1:
        blocks.append("No hidden case failed.")
    return "\n\n".join(blocks)


def _standing(case: Graded) -> str:
    return _STANDINGS[case.standing] + (f": {_DOUBTS[case.doubt]}" if case.doubt else "")


def describe_results(results: Sequence[CaseResult]) -> str:
    """A line for each file, then each failure."""
    lines = []
    for file in sorted({result.file for result in results}):
        passed = [result.passed for result in results if result.file == file]
        lines.append(f"{sum(passed):>5}/{len(passed):<5} {file}")
    return "\n\n".join(["\n".join(lines), *(_failure(result) for result in results if not result.passed)])


def _failure(result: CaseResult, standing: str = "") -> str:
    outcome = "FAILED" if result.outcome is Outcome.FAILED else result.outcome.upper().replace("_", " ")
    if result.obstacle and result.outcome is not Outcome.NOT_STARTED:
        outcome = f"NOT SET UP ({result.obstacle})"
    heading = f"{outcome} {result.id}" + (f" ({standing})" if standing else "")
    return f"{heading}\n{textwrap.indent(result.detail, '    ')}".rstrip()
