"""`heldout hidden calibrate`."""

import os
from dataclasses import replace
from typing import Any

import click

from heldout.ci import in_ci
from heldout.cli import _options
from heldout.cli.hidden._common import checked_reason, open_editor, say, working_tree


@click.command("calibrate")
@click.argument("names", metavar="[CASE]...", nargs=-1)
@click.option("--naive", required=True, metavar="SIDE", help="Work from a spec that omits the tricky convention.")
@click.option("--expert", required=True, metavar="SIDE", help="Work from a spec that spells the convention out.")
@click.option(
    "--runs", type=click.IntRange(5, 1000), default=10, metavar="N", help="Runs a side, 5 or more. Default: 10."
)
@click.option("--start", default="HEAD", metavar="REF", help="What patches and the builder begin with. Default: HEAD.")
@click.option("--builder", metavar="COMMAND", help="Edits the project to fit the spec on its standard input.")
@click.option("--builder-env", multiple=True, metavar="NAME", help="A variable to pass on to the builder.")
@click.option(
    "--builder-path", multiple=True, type=click.Path(exists=True), help="A file or folder that the builder may read."
)
@click.option(
    "--builder-timeout",
    type=click.FloatRange(0, min_open=True),
    default=1800,
    metavar="SECONDS",
    help="For one build. Default: 1800.",
)
@click.option("--reason", metavar="TEXT", callback=checked_reason, help="Why, in case a frontier case is found.")
@click.option("--dry-run", is_flag=True, help="Print the results and seal nothing.")
@_options.python
@_options.jobs
@_options.no_sandbox
def command(
    names: tuple[str, ...],
    builder: str | None,
    builder_env: tuple[str, ...],
    builder_path: tuple[str, ...],
    builder_timeout: float,
    reason: str | None,
    dry_run: bool,
    python: str | None,
    jobs: int | None,
    no_sandbox: bool,
    **work: Any,
) -> None:
    """Find out whether cases separate careless work from careful work.

    A SIDE is a git ref, a .patch or .diff file, or a spec file for --builder. A CASE is a case's name, a file or a
    folder of the set; the default is every case in use. In CI it prints counts only.
    """
    from heldout.config import load_config
    from heldout.hidden.calibration.builds import Sides
    from heldout.hidden.calibration.calibrate import Calibrator, describe
    from heldout.report.terminal import progress_bar

    editor, sides = open_editor(), Sides(**work)
    version, policy = editor.current(), load_config(editor.repo.root).hidden
    agent = sides.builder(builder, builder_timeout, builder_env, builder_path, editor.lock_file) if builder else None
    calibrator = Calibrator(working_tree(editor, python, no_sandbox), editor.repo, policy, agent, jobs)
    with progress_bar() as progress:
        results = calibrator.run(version.cases, names, sides, progress, say)
    say(*describe(results, public=in_ci(os.environ)))
    if dry_run:
        return
    cases = replace(version.cases, calibrations={**version.cases.calibrated(), **results})
    editor.save(version, cases, reason=reason)
    say("", "Sealed the results. Commit .heldout/ in a pull request that changes no code.")
    if cases.frontier() - version.cases.frontier():
        advice = "" if reason else " Open the set, and seal it with --reason TEXT."
        say(f"Taking a case out of the score is an amendment.{advice}")
