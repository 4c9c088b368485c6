"""`heldout hidden calibrate`."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from heldout.cli import _options
from heldout.cli.hidden._common import checked_reason, open_editor, say, working_tree
from heldout.errors import MeasureError, UsageError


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
    naive: str,
    expert: str,
    runs: int,
    start: str,
    builder: str | None,
    builder_env: tuple[str, ...],
    builder_path: tuple[str, ...],
    builder_timeout: float,
    reason: str | None,
    dry_run: bool,
    python: str | None,
    jobs: int | None,
    no_sandbox: bool,
) -> None:
    """Find out whether cases separate careless work from careful work.

    A SIDE is a git ref, a .patch or .diff file, or a spec file for --builder. A CASE is a case's name, a file or a
    folder of the set; the default is every case in use. In CI it prints counts only.
    """
    from heldout.ci import in_ci
    from heldout.config import load_config
    from heldout.hidden.calibration.builder import Builder
    from heldout.hidden.calibration.builds import CalibrationBuilds, is_spec
    from heldout.hidden.calibration.tally import calibrations, choose_cases, describe, run_side
    from heldout.hidden.cases.catalog import list_cases
    from heldout.hidden.run.case_runner import CaseRunner
    from heldout.hidden.sealed.contents import FEWEST_RUNS, now
    from heldout.hidden.sealed.keys import key_file
    from heldout.report.terminal import progress_bar

    editor, public = open_editor(), in_ci(os.environ)
    version, policy = editor.current(), load_config(editor.repo.root).hidden
    if builder is not None and not (is_spec(naive) or is_spec(expert)):
        raise UsageError("--builder is for a side that is a spec file, and neither side is one.")
    withheld = tuple(Path(side).resolve() for side in (naive, expert) if Path(side).is_file())
    private = (editor.lock_file, *withheld, *filter(None, [key_file(os.environ)]))
    shown = tuple(Path(os.path.abspath(path)) for path in builder_path)
    agent = Builder.checked(builder, builder_timeout, builder_env, shown, os.environ, private) if builder else None
    project = working_tree(editor, python, no_sandbox)

    with editor.repo.scratch_objects() as repo, progress_bar() as progress:
        builds = CalibrationBuilds(project, repo, repo.resolve(start), agent, withheld)
        sides = {"Naive": builds.side(naive), "Expert": builds.side(expert)}
        chosen = choose_cases(list_cases(version.cases.active), names)
        runner = CaseRunner.of(project, version.cases.active, version.cases.seed, policy, jobs)
        # Whole files, as in a check: a case may need what the one before it left.
        runner = replace(runner, only=frozenset(case.file for case in chosen))
        tallies = []
        for name, build in sides.items():
            tallies.append(tally := run_side(runner, chosen, build, runs, partial(progress, f"{name} work")))
            for failure in tally.failed_builds:
                say(f"{name}, {failure}. Not scored.")
            if tally.scored < FEWEST_RUNS:
                raise MeasureError(
                    f"Only {tally.scored} of the {name.lower()} side's {runs} builds ran, and a finding takes "
                    f"{FEWEST_RUNS}. Nothing was sealed. Mend the builds, or raise --runs."
                )
    results = calibrations(chosen, tallies[0], tallies[1], now())
    say(*describe(results, public=public))
    if dry_run:
        return
    cases = replace(version.cases, calibrations={**version.cases.calibrated(), **results})
    editor.save(version, cases, reason=reason)
    say("", "Sealed the results. Commit .heldout/ in a pull request that changes no code.")
    if cases.frontier() - version.cases.frontier():
        advice = "" if reason else " Open the set, and seal it with --reason TEXT."
        say(f"Taking a case out of the score is an amendment.{advice}")
