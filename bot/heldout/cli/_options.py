"""Options that several commands share."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

if TYPE_CHECKING:
    from heldout.sandbox.isolation import Isolation

F = TypeVar("F", bound=Callable[..., Any])
_SECONDS = click.FloatRange(0, min_open=True)


class OutputFile(click.Path):
    """A file to write. It is checked before the work starts, so that a mistyped folder does not cost a run."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not Path(value).absolute().parent.is_dir():
            self.fail(f"the folder {Path(value).parent} does not exist.", param, ctx)
        return super().convert(value, param, ctx)


class Outputs(NamedTuple):
    """The files that a report is to be written to."""

    json: Path | None = None
    html: Path | None = None
    sarif: Path | None = None
    stryker: Path | None = None
    markdown: Path | None = None


def _output(ctx: click.Context, param: click.Parameter, file: Path | None) -> None:
    chosen = ctx.params.get("outputs", Outputs())
    for name, other in chosen._asdict().items():
        if file and other and file.resolve() == other.resolve():
            raise click.BadParameter(f"--{name} already writes {file}. Give each format a file of its own.")
    ctx.params["outputs"] = chosen._replace(**{str(param.name): file})


def _shard(ctx: click.Context, param: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{value!r} is not K/N with K from 1 to N, such as 2/4.")
    return int(match[1]), int(match[2])


def _verbose(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    if wanted or os.environ.get("RUNNER_DEBUG") == "1":  # GitHub's "Enable debug logging"
        from heldout.log import log_to_stderr

        log_to_stderr()


VERBOSE = click.Option(
    ["--verbose"], is_flag=True, expose_value=False, callback=_verbose, help="Log each stage to standard error."
)
python = click.option(
    "--python", metavar="EXE", help="The project's interpreter. Default: the active or local virtual environment."
)
jobs = click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Workers. Default: the usable cores.")
no_sandbox = click.option(
    "--no-sandbox", is_flag=True, help="Run the code with your own rights, mutants included. Refused in CI."
)
NO_SANDBOX_NOTICE = "Running without a sandbox: the code can read and change whatever you can."


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator. The help lists them in this order."""

    def add_all(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return add_all


def output(flag: str, text: str) -> Callable[[F], F]:
    """An option that sets the field of its name in the command's one parameter `outputs`."""
    return click.option(flag, type=OutputFile(), help=text, expose_value=False, callback=_output)


# With `pytest_args`, these are the fields of `MutationOptions`.
engine = _together(
    jobs,
    click.option("--exhaustive", is_flag=True, help="Every mutant: no noise filter and no time budget."),
    click.option("--no-cache", is_flag=True, help="Neither read nor write earlier results."),
    click.option("--shard", metavar="K/N", callback=_shard, help="This machine's share of the mutants, K from 1."),
    click.option("--budget", type=_SECONDS, metavar="SECONDS", help="Time to spend on mutants."),
)
# The same for `compare`, so that it takes any command line of `mutate`.
comparison = _together(
    jobs,
    click.option("--exhaustive", is_flag=True, help="No effect here: raise --budget to search for longer."),
    click.option("--no-cache", is_flag=True, help="No effect here: a comparison is never cached."),
    click.option("--shard", metavar="K/N", callback=_shard, help="No effect here: a comparison is not split."),
    click.option("--budget", type=_SECONDS, metavar="SECONDS", help="The most time to spend. Default: compare.budget."),
)
json_output = output("--json", "Write the report to this file.")
outputs = _together(
    json_output,
    output("--html", "Write a page with the annotated source to this file."),
    output("--sarif", "Write the missed mutants to this file as SARIF."),
    output("--stryker", "Write the mutants to this file in Stryker's format."),
)


def sandbox_unless(no_sandbox: bool, *, or_confined: bool = False, is_advice: bool = False) -> "Isolation":
    """The isolation of a command that wants the sandbox. Says so if the user declined it.

    With `or_confined`, confined writes will do on a machine that has no sandbox.
    """
    from heldout.sandbox.isolation import Need, choose_isolation

    need = Need.WHERE_IT_WORKS if or_confined else Need.ALWAYS
    isolation = choose_isolation(os.environ, need, no_sandbox=no_sandbox, is_advice=is_advice).required()
    if no_sandbox:
        click.echo(NO_SANDBOX_NOTICE, err=True)
    return isolation


repeat_budget = click.option(
    "--repeat-budget",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="Time for running passing hidden cases again. With 0, a failure too is repeated only once. Default: 40.",
)
