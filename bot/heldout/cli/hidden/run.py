"""`heldout hidden run`."""

import os
import secrets
from functools import partial
from pathlib import Path

import click

from heldout.ci import in_ci, refuse_in_ci
from heldout.cli import _options
from heldout.cli._group import ReportingCommand
from heldout.cli.hidden._common import open_editor, say, working_tree
from heldout.errors import UsageError
from heldout.model.text import plural


@click.command("run", cls=ReportingCommand)
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--reserve", is_flag=True, help="Run the cases in DIR/reserve/ instead.")
@click.option("--seed", metavar="TEXT", help="For oracle cases' inputs. Default: the sealed set's, as in a check.")
@_options.python
@_options.jobs
@_options.json_output
@click.option("--reveal", is_flag=True, help="Print the failing cases, which is the default. Refused in CI.")
@_options.no_sandbox
def command(
    folder: Path,
    reserve: bool,
    seed: str | None,
    python: str | None,
    jobs: int | None,
    outputs: _options.Outputs,
    reveal: bool,
    no_sandbox: bool,
) -> int:
    """Try a folder of cases on the working tree, before sealing it.

    Exits with 1 if a case fails, unless it is tied to an issue, and with 3 if one cannot be set up. In CI it prints
    counts only.
    """
    from heldout.cli._local import write_report
    from heldout.config import load_config
    from heldout.hidden.edit.try_folder import read_trial, sealed_seed, trial_report, unmeasured_once_sealed
    from heldout.hidden.edit.unlike_check import unlike_check
    from heldout.hidden.results import Kind
    from heldout.hidden.reveal import describe_results
    from heldout.hidden.run.all_files import run_cases
    from heldout.hidden.run.prepared import prepare
    from heldout.hidden.run.shrink import shrunk
    from heldout.report.terminal import progress_bar

    if reveal:
        refuse_in_ci(os.environ, "--reveal", "Leave it out to get the counts.")
    editor = open_editor()
    repo, policy = editor.repo, load_config(editor.repo.root).hidden
    catalog = read_trial(repo, folder, reserve=reserve)
    project = working_tree(editor, python, no_sandbox)
    if seed is None and any(case.kind is Kind.ORACLE for case in catalog.cases):
        seed = sealed_seed(editor)
        if seed is None:
            seed = secrets.token_hex(8)
            say(f"Oracle inputs come from a new seed. To see the same ones again, add --seed {seed}.")
    with progress_bar() as progress:
        suite = prepare(catalog, policy, project, seed or "")
        results = run_cases(project, suite, jobs=jobs, progress=partial(progress, "Hidden cases"))
        unmeasured = {result.id: result for result in unmeasured_once_sealed(results, project, suite, jobs)}
        results = tuple(unmeasured.get(result.id, result) for result in results)
        if not in_ci(os.environ):
            results = shrunk(results, project, suite)
    if not results:
        raise UsageError(f"pytest collects no test from {folder}. Name the functions test_*.")

    report = trial_report(results)
    write_report(report, outputs)
    if not in_ci(os.environ):
        say(describe_results(results), "")
    passed = sum(result.passed for result in results)
    say(f"{passed:,} of {plural(len(results), 'hidden case')} passed.")
    if unreached := sum(not result.reached for result in results):
        say(f"{plural(unreached, 'case')} never reached the code.")
    if unmeasured:
        say(
            f"Once sealed, {plural(len(unmeasured), 'failing case')} would make every check an error. Mend the cause, "
            "or tie a case that is meant to fail to an open issue."
        )
    if passed + len(unmeasured) < len(results):
        say("While a case fails on the base, it refuses only a pull request that claims to close its issue.")
    for reason in unlike_check(editor, project, suite, failed=passed < len(results)):
        say(reason)
    return report.verdict.exit_code
