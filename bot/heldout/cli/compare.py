"""`heldout compare`."""

import os
from pathlib import Path
from typing import Any

import click

from heldout.cli import _options as options
from heldout.cli._group import PytestCommand


@click.command("compare", cls=PytestCommand, signal="compare")
@click.argument("paths", metavar="[PATH ...]", nargs=-1)
@click.option("--base", required=True, metavar="REF", help="The branch that this one will be merged into.")
@click.option("--seed", type=int, default=0, metavar="N", help="Another seed tries other inputs. Default: 0.")
@options.python
@options.comparison
@options.json_output
@options.output("--markdown", "Write the result to this file as a pull request comment.")
@options.output("--html", "Write the result to this file as a page.")
@options.output("--sarif", "Write SARIF to this file. It lists only mutants, so here it has no results.")
@options.output("--stryker", "Write Stryker's format to this file. It lists only mutants, so here it is empty.")
@options.no_sandbox
def command(
    paths: tuple[str, ...],
    base: str,
    seed: int,
    python: str | None,
    outputs: options.Outputs,
    no_sandbox: bool,
    **engine: Any,
) -> int:
    """Find calls on which this branch behaves differently from its base.

    Varies the calls that your tests make, and runs each on the base and on the merge, in the sandbox if there is one.
    With PATH, only for the changes in those files or folders. Uncommitted work counts.

    It is advice: the exit code is 0 whatever it finds, and 3 if it could not run.
    """
    from heldout.check import CheckRequest, compare_only
    from heldout.cli._local import publish
    from heldout.git.repo import Repo
    from heldout.mutation.generate.scope import from_root
    from heldout.mutation.options import MutationOptions
    from heldout.report.terminal import progress_bar

    repo = Repo.discover(Path.cwd())
    named = [
        os.path.normpath(path) if repo.left_out(repo.in_project(path)) else from_root(repo.root, path) for path in paths
    ]
    request = CheckRequest(
        repo=repo,
        base=base,
        env=os.environ,
        python=python,
        isolation=options.sandbox_unless(no_sandbox, is_advice=True),
        options=MutationOptions(**engine),
    )
    with progress_bar() as progress:
        report = compare_only(request, progress, paths=() if "." in named else named, seed=seed)
    return publish(report, outputs)
