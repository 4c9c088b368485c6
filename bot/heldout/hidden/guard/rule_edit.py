"""The rows of the table for a pull request that changes the rules and no code."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.hidden.cases.catalog import Case, list_cases
from heldout.hidden.guard import descent
from heldout.hidden.guard.approval import missing_approval
from heldout.hidden.guard.descent import Rejected
from heldout.hidden.guard.footprint import Footprint, config_at
from heldout.hidden.results import Kind
from heldout.hidden.sealed.changes import compare
from heldout.hidden.sealed.contents import CaseSet, HistoryStep
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.lock import FOLDER, LARGEST_LOCK, LOCK_FILE, REMOVAL_FILE, Lock, LockInvalid, signs_policy
from heldout.hidden.sealed.stores.repository import RepositoryStore, blob_path
from heldout.hidden.sealed.versions import has_lock, load_version, read_lock
from heldout.limited import TooLarge
from heldout.model.change import Commits
from heldout.model.guard import GuardResult, Review, RuleChange
from heldout.model.reasons import Reason, ReasonCode
from heldout.sandbox.secrets import KEY_VARIABLE

_ROUTINE = {
    HistoryStep.ADDITION: "adds hidden cases",
    HistoryStep.CALIBRATION: "records calibration results",
    HistoryStep.ROTATION: "rotates the hidden set",
    HistoryStep.REKEY: "moves the hidden set to a new key",
}
_RECORD = "Record why with `heldout hidden seal DIR --reason TEXT`, citing the requirement."


def _this(actions: list[str]) -> str:
    *first, last = actions
    return f"This {', '.join(first)}{' and ' if first else ''}{last}"


@dataclass(frozen=True)
class RuleEdit:
    """A pull request that changes the rules, and besides them only documentation."""

    repo: Repo
    commits: Commits
    touched: Footprint
    keys: Keys | None
    review: Review | None
    env: Mapping[str, str] = field(repr=False)
    clears_failures: bool = False  # running the cases has shown that it does

    def judge(self) -> GuardResult:
        try:
            return self._first_matching_row()
        except Rejected as error:
            refusal = Reason(ReasonCode.HIDDEN_LOCK_INVALID, str(error))
            return GuardResult(RuleChange.INVALID_LOCK, "The hidden set's lock is not valid.", (refusal,))

    def _first_matching_row(self) -> GuardResult:
        repo, after = self.repo, self.touched.after
        if FOLDER in self.touched.set_paths:  # a link, a submodule or a file
            raise Rejected(f"{FOLDER} is no longer a folder. Restore it from the base.")
        if LOCK_FILE not in self.touched.set_paths:
            return self._same_set(read_lock(repo, self.commits.base))
        try:
            base = read_lock(repo, self.commits.base)
        except LockInvalid:
            base = None  # removing the set or starting again is the way to mend this
        if not has_lock(repo, after):
            return self._removal(base)
        with descent.rejecting():
            lock = read_lock(repo, after)
        if base is None or lock.set_id != base.set_id:
            return self._restart(lock, base)
        return self._same_set(base) if lock == base else self._next_version(lock)

    def _same_set(self, base: Lock) -> GuardResult:
        if base.store.url is None and blob_path(base.blob) in self.touched.set_paths:
            self._check_blob(base)
        if self.touched.policy:
            return self._amendment(["changes the policy"], unrecorded=_RECORD)
        return GuardResult(RuleChange.ROUTINE, f"This changes files in {FOLDER}/, but not the hidden set itself.")

    def _removal(self, base: Lock | None) -> GuardResult:
        try:
            note = self.repo.read(self.touched.after, self.repo.in_project(REMOVAL_FILE), LARGEST_LOCK) or b""
        except TooLarge:
            note = b""
        key = self.keys.find(base.key) if self.keys and base else None
        signed = bool(base and key and note.split() == base.removal_note(key).split())
        return self._reset("removes the hidden set", signed, "remove it with `heldout hidden remove`")

    def _restart(self, lock: Lock, base: Lock | None) -> GuardResult:
        if lock.store.url is None:
            self._check_blob(lock)
        held = bool(self.keys and self.keys.find(lock.key))
        if self.keys and held:
            descent.check_signature(lock, self.keys)
        # Naming the set that it replaces keeps an old, truly signed lock from being played back as a new set.
        signed = held and base is not None and lock.replaces == base.blob and self._signs_policy(lock)
        advice = f"start it with `heldout hidden init --replace` and put its key in {KEY_VARIABLE}"
        return self._reset("starts a new hidden set in place of the base's", signed, advice)

    def _next_version(self, lock: Lock) -> GuardResult:
        if self.keys is None:
            message = f"The hidden set changed, and there is no key to check that with. Set {KEY_VARIABLE}."
            reason = Reason(ReasonCode.HIDDEN_NOT_RUN, message)
            return GuardResult(RuleChange.UNVERIFIED, "The hidden set's new lock could not be checked.", (reason,))
        base = load_version(self.repo, self.commits.base, self.keys, self.env)
        descent.check_before_reading(lock, base, self.keys)
        amends = ["changes the policy"] if self.touched.policy else []
        if lock.store != base.lock.store:
            amends.append("moves the hidden set to another store")
            if (waiting := self._amendment(amends)).refusals:
                return waiting  # no credentials go to a store that nobody has approved
        version = descent.successor(lock, base, self.repo, self.touched.after, self.keys, self.env)
        comparison = compare(base.cases, version.cases)
        if comparison.retired and self._fails_lately(base.cases, lambda case: case.file in comparison.retired):
            amends.append("retires cases that fail on a recent pull request")
        reseeded = version.cases.seed != base.cases.seed
        if reseeded and self._fails_lately(base.cases, lambda case: case.kind is Kind.ORACLE):
            amends.append("gives a new seed to oracle cases that fail on a recent pull request")
        if self.clears_failures:
            amends.append("clears a case that fails on the base")
        if amends := [*comparison.amends, *amends]:
            reasons = [revision.reason for revision in version.cases.history[len(base.blobs) :]]
            recorded = any(reason and reason.strip() for reason in reasons) and self._signs_policy(lock)
            return self._amendment(amends, unrecorded=None if recorded else _RECORD)
        steps = comparison.steps if lock.key == base.lock.key else (*comparison.steps, HistoryStep.REKEY)
        actions = [_ROUTINE[step] for step in steps] or ["changes no hidden case"]
        return GuardResult(RuleChange.ROUTINE, f"{_this(actions)}, which needs no approval.")

    def _fails_lately(self, cases: CaseSet, affected: Callable[[Case], bool]) -> bool:
        """Whether an affected case failed lately. Unchecked, a forced rotation could clear one's own failure."""
        if not (self.review and self.review.fails_lately):
            return False
        with contextlib.suppress(UsageError):  # `compare` has made an unreadable set an amendment
            return any(self.review.fails_lately(case.id) for case in list_cases(cases.active) if affected(case))
        return False

    def _signs_policy(self, lock: Lock) -> bool:
        proposed = self.touched.policy
        return proposed is None or signs_policy(lock, config_at(self.repo, self.commits.base), proposed)

    def _check_blob(self, lock: Lock) -> None:
        with descent.rejecting():
            RepositoryStore(self.repo, self.touched.after).get(lock.blob)

    def _amendment(self, actions: list[str], unrecorded: str | None = None) -> GuardResult:
        policy = config_at(self.repo, self.commits.base).hidden
        needs = [unrecorded, missing_approval(self.review, self.commits.head, policy, signed=True)]
        return _result(RuleChange.AMENDMENT, _this(actions), needs)

    def _reset(self, deed: str, signed: bool, how_to_sign: str) -> GuardResult:
        policy = config_at(self.repo, self.commits.base).hidden
        missing = missing_approval(self.review, self.commits.head, policy, signed=signed)
        alone = f"A sole maintainer can instead {how_to_sign}." if missing and not policy.approvals else None
        return _result(RuleChange.RESET, _this([deed]), [missing, alone])


def _result(change: RuleChange, actions: str, needs: list[str | None]) -> GuardResult:
    if not any(needs):
        return GuardResult(change, f"{actions}: an amendment, with the approval that the policy asks for.")
    summary = f"{actions}, so it is an amendment."
    message = " ".join(filter(None, (summary, *needs)))
    return GuardResult(change, summary, (Reason(ReasonCode.AMENDMENT_UNAPPROVED, message),))
