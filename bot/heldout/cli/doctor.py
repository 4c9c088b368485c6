"""`heldout doctor`."""

import itertools
import os
from pathlib import Path

import click

from heldout.cli import _options
from heldout.errors import ExitCode
from heldout.model.text import printable

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command("doctor")
@_options.python
@click.option(
    "--no-sandbox", is_flag=True, help="Compare with a run outside the sandbox even beside a key. Refused in CI."
)
def command(python: str | None, no_sandbox: bool) -> int:
    """Check the set-up, and say how to mend it.

    Runs the tests, finds what they lack in the sandbox, and tries the workflow's install. With GH_TOKEN or GITHUB_TOKEN
    it also reads the repository's settings on GitHub. Exits with 3 if it finds a problem.
    """
    from heldout.adoption.doctor.finding import Level
    from heldout.adoption.doctor.github import github_findings
    from heldout.adoption.doctor.local import local_findings
    from heldout.git.repo import Repo

    repo, levels = Repo.discover(Path.cwd()), set()
    local = local_findings(repo, python, os.environ, no_sandbox=no_sandbox)
    for finding in itertools.chain(local, github_findings(repo, os.environ)):
        levels.add(finding.level)
        text = printable(f"{finding.text}\n{finding.fix}".strip()).replace("\n", "\n" + " " * 21)
        click.echo(f"{click.style(f'{finding.level:<8}', fg=_COLOURS.get(finding.level))} {finding.subject:<11} {text}")
    return ExitCode.NOT_MEASURED if Level.PROBLEM in levels else ExitCode.PASSED
