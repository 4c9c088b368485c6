"""When a submodule or a Git LFS file that could not be fetched leaves a check without a verdict."""

from heldout.check.versions import Versions
from heldout.model.change import Change
from heldout.model.hidden import HiddenSummary
from heldout.model.reasons import Reason, ReasonCode


def absent_reasons(versions: Versions, change: Change, hidden: HiddenSummary | None) -> list[Reason]:
    """No pass if the change itself was not seen whole, or if hidden cases may fail on both sides for want of a file."""
    touched = tuple(f"{path}/" for path in change.paths)
    # Without hidden cases the merge is made only for the comparison, which has no say in the verdict.
    judged = versions.absent(with_base=False) if hidden else versions.absent_from_head()
    messages = [
        f"`{each.path}` is missing, and this change bears on it. {each.why}"
        for each in judged
        if f"{each.path}/".startswith(touched) or ".gitmodules" in change.paths
    ]
    messages += [
        f"Hidden cases fail on the base too, perhaps because `{each.path}` is missing. {each.why}"
        for each in versions.absent(with_base=True)
        if hidden and hidden.still_failing
    ]
    return [Reason(ReasonCode.NOT_MEASURED, message) for message in messages[:1]]
