"""`heldout show`."""

import sys
from pathlib import Path

import click

from heldout.errors import MeasureError, UsageError


@click.command("show")
@click.argument("mutant_id", metavar="ID")
@click.option(
    "--report",
    "report_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Look in this JSON report. Default: the last run in this folder.",
)
@click.option("--patch", "patch_only", is_flag=True, help="Print only the patch, for `git apply`.")
def command(mutant_id: str, report_file: Path | None, patch_only: bool) -> None:
    """Print a mutant, the tests that ran it, and a patch that reproduces it.

    ID is a mutant's id, or the start of one.
    """
    from heldout.cli._local import last_report
    from heldout.report.formats.patch import mutant_patch
    from heldout.report.json_report import read_report
    from heldout.report.one_mutant import find_mutant, print_details, print_patch
    from heldout.report.sources import read_from_folder

    file = report_file or last_report()
    if not (report_file or file.exists()):
        raise UsageError(
            "heldout has not run in this folder. Run `heldout mutate` or `heldout check` in the project's root "
            "first, or name a JSON report with --report."
        )
    report = read_report(file)
    mutant = find_mutant(report, mutant_id, str(report_file or "the last run in this folder"))
    patch = mutant_patch(mutant, read_from_folder(Path.cwd())(mutant.path))
    if not patch_only:
        print_details(mutant, report.grown)
    if patch is None:
        raise MeasureError(
            f"There is no patch: {mutant.path} has changed since the run, or is not in this folder. "
            "Run heldout again in the project's root; a mutant keeps its id when lines move."
        )
    if patch_only:
        sys.stdout.buffer.write(patch)
    else:
        print_patch(mutant, patch)
