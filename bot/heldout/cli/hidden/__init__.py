"""`heldout hidden`: one module per command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click

from heldout.ci import in_ci
from heldout.cli._group import ModuleGroup
from heldout.errors import ExitCode, PrivateError

_TAKE_A_FOLDER = ("draft", "open", "run", "seal")


@click.group("hidden", cls=ModuleGroup, package=__name__)
@click.pass_context
def command(ctx: click.Context) -> None:
    """Make, edit and look after the hidden set.

    The key comes from HELDOUT_KEY or HELDOUT_KEY_FILE. These commands edit files under .heldout/ and, but for
    `approve`, leave committing to you.
    """
    if in_ci(os.environ) and ctx.invoked_subcommand not in _TAKE_A_FOLDER:
        ctx.with_resource(_as_not_measured())


@contextmanager
def _as_not_measured() -> Iterator[None]:
    """Exit with 3 for a fault in the sealed set: to a CI job it is something broken, not a mistake in the call."""
    try:
        yield
    except PrivateError as error:
        error.exit_code = ExitCode.NOT_MEASURED
        raise
