"""Putting back what amendments replaced."""

from collections.abc import Collection
from dataclasses import replace

from heldout.errors import UsageError
from heldout.hidden.cases.catalog import list_cases
from heldout.hidden.sealed.contents import CaseSet, digest, now


def without_amendments(cases: CaseSet, revisions: Collection[int]) -> CaseSet:
    """Undo them, newest first. It refuses to undo any other change of their files along with them."""
    recorded, layout = {amendment.revision: amendment for amendment in cases.amendments}, cases.layout
    for revision in sorted(set(revisions), reverse=True):
        if revision not in recorded:
            raise UsageError(f"There is no amendment {revision}. `heldout hidden list` gives the numbers.")
        amendment, sealed = recorded[revision], cases.digests_at(revision)
        if any(sealed.get(path) != (digest(layout[path]) if path in layout else None) for path in amendment.before):
            raise UsageError(
                f"A file of amendment {revision} has changed since. Withdraw the later amendments with it, "
                "or edit the cases with `heldout hidden open` and seal them with a reason."
            )
        layout = amendment.undone(layout)
    withdrawn = cases.with_layout(layout, now())
    digests = {case.id: case.digest for case in list_cases(withdrawn.active)}
    # A result that is older than the amendments, and has not lapsed, came through a rename. It goes back the same way.
    first = cases.history[min(revisions)].time
    carried = {
        case: replace(result, digest=digests[case])
        for case, result in cases.calibrated().items()
        if case in digests and result.measured < first
    }
    return replace(withdrawn, calibrations={**cases.calibrations, **carried})
