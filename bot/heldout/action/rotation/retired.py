"""Offering retired cases as public tests, in a pull request apart from the rotation's."""

import contextlib
from collections.abc import Mapping

from heldout.action.context import ActionContext, Result
from heldout.action.rotation.proposals import open_and_check, proposal_for, push_unless
from heldout.errors import HeldoutError
from heldout.git.authoring import commit_files
from heldout.git.diff import change_between
from heldout.github.ledger import short_digest
from heldout.hidden.rotation.publication import public_tests
from heldout.hidden.sealed.contents import CaseSet
from heldout.model.text import plural
from heldout.mutation.engine import public_score
from heldout.project.checkouts import version_of
from heldout.project.project import Project

_TITLE = "Add retired hidden cases to the public tests"


def offer_retired(context: ActionContext, base: str, project: Project, cases: CaseSet, folder: str) -> list[Result]:
    """`cases` is the default branch's set, so a case is shown only after its retirement has merged."""
    repo, proposal = context.repo, proposal_for(context, "retired")
    answered = "".join(proposal.earlier_bodies())
    unoffered = {
        path: content
        for path, content in public_tests(cases, folder).items()
        if short_digest(path) not in answered and not repo.entries(base, repo.in_project(path))
    }
    files = {path: content for path, content in unoffered.items() if _passes(context, base, project, {path: content})}
    if left := len(unoffered) - len(files):
        context.job.log(f"Not offered, for not passing as public tests: {plural(left, 'retired file')}.")
    if not files:
        return []

    def holds(tip: str) -> bool:
        wanted = {repo.in_project(path): content for path, content in files.items()}
        return {path: repo.read(tip, path) for path in change_between(repo, base, tip).paths} == wanted

    head = push_unless(context, proposal, holds, lambda: commit_files(repo, base, files, _TITLE))
    body = (
        "These cases have left the hidden set. Merge this to keep them as ordinary tests, or close it: "
        f"either way they are not offered again.\n\n<!-- heldout-retired {' '.join(map(short_digest, files))} -->\n"
    )
    return open_and_check(context, proposal, head, _TITLE, body)


def _passes(context: ActionContext, base: str, project: Project, file: Mapping[str, bytes]) -> bool:
    """One that needs a hidden helper does not, and so stays sealed."""
    commit = commit_files(context.repo, base, file, _TITLE)
    with contextlib.suppress(HeldoutError), version_of(project, context.repo, commit, base) as with_it:
        score = public_score(with_it, (*context.settings.options.pytest_args, *file))
        return 0 < score.passed == score.total
    return False
