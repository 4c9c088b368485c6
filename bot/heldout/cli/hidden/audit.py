"""`heldout hidden audit`."""

import os
from pathlib import Path
from typing import Any

import click

from heldout.ci import in_ci, refuse_in_ci
from heldout.cli import _options
from heldout.cli._group import PytestCommand
from heldout.cli.hidden._common import open_editor, say, working_tree
from heldout.errors import UsageError

_PURPOSE = "hidden set audit"
_BLOCK = 1 << 20  # so that the size of the file tells next to nothing


@click.command("audit", cls=PytestCommand)
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--sealed", type=_options.OutputFile(), help="Write the details to this file, sealed to the key.")
@click.option(
    "--open",
    "written",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Print a file that --sealed wrote, and run nothing. Refused in CI.",
)
@_options.python
@_options.engine
@_options.no_sandbox
def command(
    paths: tuple[str, ...],
    sealed: Path | None,
    written: Path | None,
    python: str | None,
    no_sandbox: bool,
    **engine: Any,
) -> None:
    """Find out how much wrong code the hidden set would let through.

    Tries mutants of the working tree, or of each PATH, on the public tests and on the hidden cases. In CI it prints
    counts only.
    """
    from heldout.config import load_config
    from heldout.hidden.audit.mutants import audit, describe_counts, describe_details
    from heldout.hidden.sealed.failure_report import LARGEST_FILE
    from heldout.hidden.sealed.keys import require_keys
    from heldout.hidden.sealed.sealing import seal, unseal
    from heldout.limited import read_limited
    from heldout.mutation.options import MutationOptions
    from heldout.report.terminal import progress_bar

    public = in_ci(os.environ)
    if written:
        refuse_in_ci(os.environ, "--open")
        say(unseal(require_keys(os.environ), read_limited(written, LARGEST_FILE), _PURPOSE, str(written)).decode())
        return
    editor, options = open_editor(), MutationOptions(**engine)
    cases, config = editor.current().cases, load_config(editor.repo.root)
    if not cases.active:
        raise UsageError("The hidden set has no cases to audit. Seal some first.")
    project = working_tree(editor, python, no_sandbox)
    with progress_bar() as progress:
        found = audit(project, cases, paths, config, options, progress)
    lines = [*describe_details(found), *describe_counts(found)]
    if sealed:
        sealed.write_bytes(seal(editor.keys, "\n".join(lines).encode(errors="replace"), _PURPOSE, block=_BLOCK))
    say(*(describe_counts(found) if public else lines))
