"""Offering retired cases as public tests, in a pull request apart from the rotation's."""

import contextlib
from collections.abc import Mapping, Sequence

from heldout.action.context import ActionContext, Result
from heldout.action.rotation.proposals import open_and_check, proposal_for, push_unless
from heldout.errors import HeldoutError
from heldout.git.authoring import commit_files
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.github.ledger import short_digest
from heldout.hidden.rotation.publication import public_tests
from heldout.hidden.sealed.contents import CaseSet
from heldout.model.text import plural
from heldout.mutation.engine import public_score
from heldout.project.checkouts import version_of
from heldout.project.project import Project

_TITLE = "Add retired hidden cases to the public tests"


def offer_retired(context: ActionContext, base: str, project: Project, cases: CaseSet, folder: str) -> list[Result]:
    """Propose the retired `cases` as tests in `folder`. They are the default branch's: their retirement has merged."""
    repo, proposal = context.request(base, base).repo, proposal_for(context.api, context.repo.folder, "retired")
    answered = "".join(proposal.earlier_bodies())
    unoffered = {
        path: content
        for path, content in public_tests(cases, folder).items()
        if short_digest(path) not in answered and not repo.entries(base, repo.in_project(path))
    }
    args = context.settings.options.pytest_args
    awaiting, files = public_tests(cases, folder, awaits=True), {}
    for path, plain in unoffered.items():
        forms = dict.fromkeys((plain, awaiting.get(path, plain)))
        if text := next((text for text in forms if _passes(repo, base, project, {path: text}, args)), None):
            files[path] = text
    if left := len(unoffered) - len(files):
        context.job.log(f"Not offered, for not passing as public tests: {plural(left, 'retired file')}.")
    if not files:
        return []

    def holds(tip: str) -> bool:
        wanted = {repo.in_project(path): content for path, content in files.items()}
        return {path: repo.read(tip, path) for path in change_between(repo, base, tip).paths} == wanted

    head = push_unless(context.remote, proposal.branch, holds, lambda: commit_files(repo, base, files, _TITLE))
    body = (
        "These cases have left the hidden set. Merge this to keep them as ordinary tests, or close it: "
        f"either way they are not offered again.\n\n<!-- heldout-retired {' '.join(map(short_digest, files))} -->\n"
    )
    return open_and_check(context, proposal, head, _TITLE, body)


def _passes(repo: Repo, base: str, project: Project, file: Mapping[str, bytes], pytest_args: Sequence[str]) -> bool:
    """Whether `file` passes as a public test. One that needs a hidden helper does not, and so stays sealed."""
    commit = commit_files(repo, base, file, _TITLE)
    with contextlib.suppress(HeldoutError), version_of(project, repo, commit, base) as with_it:
        score = public_score(with_it, (*pytest_args, *file))
        return 0 < score.passed == score.total
    return False
