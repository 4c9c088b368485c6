"""The scheduled job: rotate the default branch's set in a pull request, and ask for cases when they run out.

Nothing is removed from any store, and the default branch changes only by a merge. So the job can be stopped at any
step, or run twice at once, and the next run takes up from what it finds.
"""

import contextlib
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from heldout.action.context import ActionContext, Result
from heldout.action.rotation.proposals import open_and_check, proposal_for, push_unless
from heldout.action.rotation.retired import offer_retired
from heldout.action.usage import read_usage
from heldout.check.versions import Versions
from heldout.errors import HeldoutError
from heldout.git.authoring import commit_files
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.github.api import Api
from heldout.github.proposals import keep_issue
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.guard import guard, proposed_set
from heldout.hidden.guard.footprint import config_at
from heldout.hidden.rotation.plan import Plan, describe_counts, describe_weakness
from heldout.hidden.rotation.rotate import prepare_rotation
from heldout.hidden.sealed.contents import CaseSet, now
from heldout.hidden.sealed.keys import Keys, require_keys
from heldout.hidden.sealed.lock import LOCK_FILE
from heldout.hidden.sealed.stores.repository import blob_path
from heldout.hidden.sealed.versions import Version, has_lock, load_version
from heldout.model.change import Commits
from heldout.model.guard import RuleChange
from heldout.model.text import plural
from heldout.mutation.options import no_progress
from heldout.project.environment import Environment
from heldout.report.terminal import progress_bar
from heldout.temporary import temporary_folder

_TITLE = "Rotate the hidden set"


def rotate(context: ActionContext) -> list[Result]:
    base = context.remote.branch(context.api.default_branch)
    if not has_lock(context.repo, base):
        context.job.log("Nothing to do. The default branch has no hidden set.")
        return []
    keys, policy, time = require_keys(context.job.env), context.policy(base), now()
    with contextlib.ExitStack() as stack:
        # The install has the network, so it ends before any case is decrypted.
        request, commits = context.request(base, base, is_own=True), Commits(base, base, base)
        config = replace(config_at(context.repo, base), hidden=policy)
        environment = Environment.of(config.environment, request.env)
        project = Versions(request, request.repo, commits, stack, no_progress, environment).head()
        version = load_version(context.repo, base, keys, context.job.env)
        usage = read_usage(context.api, keys, version, time, timedelta(days=policy.rotation.days))
        with progress_bar(or_lines=True) as progress:
            jobs = context.settings.options.jobs
            plan, rotated = prepare_rotation(version, project, config, usage, time, progress, jobs=jobs)
        summary = "\n".join(describe_counts(plan))
        context.job.log(summary)
        context.job.summarise(summary)
        results = _Rotation(context, base, version, keys).propose(plan, rotated, time)
        _ask_for_cases(context.api, context.repo.folder, plan)
        if policy.rotation.publish:
            results += offer_retired(context, base, project, version.cases, policy.rotation.publish)
    return results


def _ask_for_cases(api: Api, folder: str, plan: Plan) -> None:
    which = f"The hidden set of {folder}" if folder else "The hidden set"
    if plan.needed:
        title = f"{which} needs {plural(plan.needed, 'more case')} in reserve"
    else:
        title = f"{which} needs " + ("stronger cases in reserve" if plan.stronger else "a fuller comparison to rotate")
    body = (
        "Some hidden cases are worn, and stay in use because the reserve has not been shown to replace them.\n\n"
        + "".join(f"{line}\n\n" for line in describe_weakness(plan))
        + "On your machine, `heldout hidden rotate --dry-run --force` says which and why. To add cases, open the set "
        "with `heldout hidden open DIR`, add files under `DIR/reserve/`, and seal it. "
        "`heldout hidden draft DIR/reserve` writes some for you to read. Do not post the cases here.\n\n"
        "The next rotation updates this issue, or closes it.\n"
    )
    keep_issue(
        api,
        f"<!-- heldout-reserve {folder} -->\n",
        title,
        body if plan.needed or plan.stronger or plan.uncompared else None,
    )


@dataclass(frozen=True, repr=False)
class _Rotation:
    context: ActionContext
    base: str
    version: Version
    keys: Keys

    def propose(self, plan: Plan, rotated: CaseSet, time: datetime) -> list[Result]:
        proposal = proposal_for(self.context.api, self.context.repo.folder, "rotation")
        if not plan.changes:
            proposal.close()  # what it would retire may have begun to fail
            return []
        head = push_unless(
            self.context.remote,
            proposal.branch,
            lambda tip: self._holds(tip, rotated),
            lambda: self._commit(rotated, time),
        )
        body = "".join(f"- {line}\n" for line in describe_counts(plan))
        body += "\nRetired cases stay archived in the set. To see the change: `heldout hidden diff REF`.\n"
        return open_and_check(self.context, proposal, head, _TITLE, body)

    def _holds(self, tip: str, rotated: CaseSet) -> bool:
        """Whether `tip` is still this rotation and nothing else. Any writer can push to the branch."""
        repo, env = self.context.repo, self.context.job.env
        with contextlib.suppress(HeldoutError):
            change = change_between(repo, self.base, tip)
            there = proposed_set(repo, change, self.keys, env)
            if there and (there.layout, there.seed) == (rotated.layout, rotated.seed):
                return guard(repo, change, self.keys, None, env).change is RuleChange.ROUTINE
        return False

    def _commit(self, rotated: CaseSet, time: datetime) -> str:
        repo = self.context.repo
        with temporary_folder() as top:
            editor = SetEditor(Repo(top, repo.folder), self.context.job.env)
            editor.lock_file.parent.mkdir(parents=True)
            editor.lock_file.write_bytes(self.version.lock.render())
            lock = editor.save(self.version, rotated, time=time).lock
            paths = [LOCK_FILE, *([] if lock.store.url else [blob_path(lock.blob)])]
            files = {path: (editor.repo.root / path).read_bytes() for path in paths}
        return commit_files(repo, self.base, files, _TITLE)
