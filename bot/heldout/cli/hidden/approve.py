"""`heldout hidden approve`."""

import click

from heldout.cli.hidden._common import open_editor, say
from heldout.errors import UsageError


@click.command("approve")
def command() -> None:
    """Approve this branch's last commit, as a sole maintainer.

    For code that comes with its own fixtures, sets mutants aside, or breaks a test under `gate.broken_tests`. It adds
    an empty commit that signs the files with the key, and counts only where the base has `hidden.approvals: 0`. It runs
    nothing of the branch.
    """
    from heldout.config import load_config
    from heldout.hidden.guard.approval import approval_trailer

    editor = open_editor()
    repo, key = editor.repo, editor.lock().authenticate(editor.keys)
    if load_config(repo.root).hidden.approvals:
        raise UsageError("This counts only with `hidden.approvals: 0`. Approve the pull request on GitHub instead.")
    head = repo.resolve("HEAD")
    if repo.text("status", "--porcelain", "--untracked-files=no"):
        raise UsageError("There are uncommitted changes, which the approval would not cover. Commit or discard them.")
    repo.git(
        "commit", "--allow-empty", "-m", f"Approve {head[:7]} for heldout", "-m", approval_trailer(repo, head, key)
    )
    say(f"Approved the files of {head[:7]} in a new, empty commit. Push it. Any later change needs a new approval.")
