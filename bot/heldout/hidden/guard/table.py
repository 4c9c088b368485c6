"""The guard's table. The first row that matches decides, and no message names a case."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from heldout.config import CONFIG_FILE
from heldout.errors import MeasureError
from heldout.git.repo import Repo
from heldout.hidden.guard.footprint import Footprint, edited_workflows, footprint
from heldout.hidden.guard.without_set import without_a_set
from heldout.hidden.sealed.contents import CaseSet
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.versions import has_lock, open_lock, read_lock
from heldout.model.change import Change
from heldout.model.guard import GuardResult, Review, RuleChange
from heldout.model.reasons import Reason, ReasonCode
from heldout.model.text import plural


def guard(
    repo: Repo,
    change: Change,
    keys: Keys | None,
    review: Review | None,
    env: Mapping[str, str],
    clears_failures: bool = False,
) -> GuardResult:
    """Judge a change. Raises `MeasureError` where it cannot tell: a wrong key, a damaged base, a store that is down.

    The guard runs no case. `clears_failures` is the word of a run that the change rids the set of a failing case.
    """
    if not has_lock(repo, change.commits.base):
        return without_a_set(repo, change, review)
    with repo.scratch_objects() as scratch:
        touched = footprint(scratch, change)
        if not touched.changes_rules:
            result = GuardResult(RuleChange.UNTOUCHED, "The hidden set and its policy are unchanged.")
        elif touched.code:
            result = _mixed(touched)
        else:
            from heldout.hidden.guard.rule_edit import RuleEdit  # slow to import, and seldom needed

            result = RuleEdit(scratch, change.commits, touched, keys, review, env, clears_failures).judge()
    return replace(result, workflows_edited=edited_workflows(repo, change))


def proposed_set(repo: Repo, change: Change, keys: Keys, env: Mapping[str, str]) -> CaseSet | None:
    """The head's set, where it is authentic and reading it contacts no store but the base's."""
    with contextlib.suppress(MeasureError):
        lock = read_lock(repo, change.commits.head)
        if lock.store == read_lock(repo, change.commits.base).store:
            return open_lock(lock, repo, change.commits.head, keys, env).cases
    return None


def _mixed(touched: Footprint) -> GuardResult:
    rules = "the hidden set" if touched.set_paths else f"the rules in {CONFIG_FILE}"
    message = (
        f"This changes {rules} together with {plural(len(touched.code), 'file')} that "
        f"{'is' if len(touched.code) == 1 else 'are'} not documentation. A failing case is answered by changing "
        "the code. To change the rules, do that in a pull request of its own first, then merge the code."
    )
    summary = "The rules are changed together with code."
    return GuardResult(RuleChange.MIXED, summary, (Reason(ReasonCode.HIDDEN_EDIT, message),))
