"""`heldout hidden rotate`."""

import os

import click

from heldout.ci import in_ci
from heldout.cli import _options
from heldout.cli.hidden._common import open_editor, say, working_tree


@click.command("rotate")
@click.option("--dry-run", is_flag=True, help="Explain the plan and change nothing.")
@click.option("--force", is_flag=True, help="Treat the cases in use as worn.")
@_options.python
@_options.jobs
@_options.no_sandbox
def command(dry_run: bool, force: bool, python: str | None, jobs: int | None, no_sandbox: bool) -> None:
    """Retire worn cases and bring in others from the reserve.

    Run it on the default branch. Only the scheduled workflow also knows the cases' evaluations, and their failures on
    pull requests. In CI it prints counts only.
    """
    from heldout.config import load_config
    from heldout.hidden.rotation.plan import Usage, describe_counts, describe_files
    from heldout.hidden.rotation.rotate import prepare_rotation
    from heldout.hidden.sealed.contents import HistoryStep, now
    from heldout.report.terminal import progress_bar

    editor, public, time = open_editor(), in_ci(os.environ), now()
    version, config = editor.current(), load_config(editor.repo.root)
    if HistoryStep.ROTATION in version.cases.history[-1].steps and editor.last_committed() != version.lock.blob:
        say("The set has just been rotated. Commit .heldout/ before rotating it again.")
        return
    project = working_tree(editor, python, no_sandbox)
    with progress_bar(or_lines=True) as progress:
        plan, rotated = prepare_rotation(version, project, config, Usage(), time, progress, jobs=jobs, force=force)
    say(*describe_counts(plan), *(() if public else describe_files(plan)))
    say("", "Evaluations, and failures on pull requests, are known only to the scheduled workflow.")
    if plan.changes and not dry_run:
        editor.save(version, rotated, time=time)
        say("Rotated. Commit .heldout/ in a pull request of its own, which needs no approval.")
    else:
        say("Nothing was changed.")
