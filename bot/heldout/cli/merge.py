"""`heldout merge`."""

from dataclasses import replace
from pathlib import Path

import click

from heldout.cli import _options as options
from heldout.cli._group import ReportingCommand


@click.command("merge", cls=ReportingCommand)
@click.argument(
    "reports", metavar="REPORT ...", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path)
)
@options.outputs
def command(reports: tuple[Path, ...], outputs: options.Outputs) -> int:
    """Join the JSON reports of shards into the report of one whole run.

    Every shard must be there. The base's `gate.mutation_score`, which no shard applies, is applied here.
    """
    from heldout.cli._local import gate_of, publish
    from heldout.mutation.shards import join
    from heldout.report.json_report import read_report
    from heldout.verdict import decide, gate_reasons

    report = join([(str(path), read_report(path)) for path in reports])
    reasons = (*report.reasons, *gate_reasons(gate_of(report), report.mutants, None, report.mutation_detail))
    return publish(replace(report, verdict=decide(reasons), reasons=reasons), outputs)
