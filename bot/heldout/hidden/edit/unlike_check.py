"""Why `heldout check` may judge a branch otherwise than a trial of a folder on it does."""

from collections.abc import Iterator
from contextlib import suppress

from heldout.errors import HeldoutError
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.sealed.versions import has_lock, load_version
from heldout.project.checkouts import version_of
from heldout.project.layout import is_test_file
from heldout.project.project import Project


def unlike_check(editor: SetEditor, project: Project, suite: PreparedCases, *, failed: bool) -> Iterator[str]:
    """One sentence for each reason, against the default branch. Without the key, its set is not looked at."""
    branch = editor.repo.default_branch()
    with suppress(HeldoutError), editor.repo.scratch_objects() as repo:
        base = repo.branch_tip(branch)
        if not has_lock(repo, base):
            return
        if _changes_the_set_up(repo, base, project, suite):
            yield (
                f"This ran with the working tree's fixtures, `pythonpath` and `environment`. A check tries {branch}'s "
                "first, which differ. Cases that need the new ones pass only with a maintainer's approval."
            )
        cases = load_version(repo, base, editor.keys, editor.env).cases
        if cases.active != suite.catalog.files:
            yield f"These are not the cases that are sealed on {branch}, which are the ones that a check runs."
        if cases.amendments and failed:
            yield "Until an amendment is delivered, a check also accepts the cases that it replaced: see `hidden list`."


def _changes_the_set_up(repo: Repo, base: str, project: Project, suite: PreparedCases) -> bool:
    paths = change_between(repo, base, repo.snapshot()).paths_from(repo.folder)
    if not paths or any(suite.fixtures.holds(path) and not is_test_file(path) for path in paths):
        return bool(paths)
    with version_of(project, repo, base, None) as earlier:
        return not suite.with_fixtures_of(earlier).is_set_up_like(suite)
