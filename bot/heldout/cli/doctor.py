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
def command(python: str | None) -> int:
    """Check the set-up, and say how to mend it.

    Runs the tests once. With GH_TOKEN or GITHUB_TOKEN it also reads the repository's settings on GitHub.
    Exits with 3 if it finds a problem.
    """
    from heldout.adoption.doctor.finding import Level
    from heldout.adoption.doctor.github import github_findings
    from heldout.adoption.doctor.local import local_findings
    from heldout.git.repo import Repo

    repo, levels = Repo.discover(Path.cwd()), set()
    for finding in itertools.chain(local_findings(repo, python, os.environ), github_findings(repo, os.environ)):
        levels.add(finding.level)
        text = printable(f"{finding.text}\n{finding.fix}".strip()).replace("\n", "\n" + " " * 21)
        click.echo(f"{click.style(f'{finding.level:<8}', fg=_COLOURS.get(finding.level))} {finding.subject:<11} {text}")
    return ExitCode.NOT_MEASURED if Level.PROBLEM in levels else ExitCode.PASSED
