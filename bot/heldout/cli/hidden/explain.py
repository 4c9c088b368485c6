"""`heldout hidden explain`."""

import os
from pathlib import Path

import click

from heldout.ci import refuse_in_ci
from heldout.cli.hidden._common import say


@click.command("explain")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Open the sealed failure report of a CI run.

    FILE is the report, or the zip file that it was downloaded in. Refused in CI.
    """
    from heldout.hidden.reveal import describe_details
    from heldout.hidden.sealed.failure_report import read_failures
    from heldout.hidden.sealed.keys import require_keys

    refuse_in_ci(os.environ, "`hidden explain`")
    say("\n\n".join(map(describe_details, read_failures(file, require_keys(os.environ)))))
