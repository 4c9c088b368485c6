"""`heldout hook`."""

import json
import sys
from contextlib import suppress
from typing import Any

import click

from heldout.errors import describe_error
from heldout.model.text import printable


class _NeverFailing(click.Command):
    """An agent takes exit code 2 for an order to go on, and would get it at every stop."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.show()
            ctx.exit(0)


@click.command("hook", cls=_NeverFailing)
@click.option(
    "--base", metavar="REF", help="The branch that this one will be merged into. Default: the default branch."
)
def command(base: str | None) -> None:
    """Tell a coding agent what to act on before it stops.

    A stop hook for Claude Code, Codex and Copilot: it reads their event on standard input, checks the working tree
    within 25 seconds, and always exits with 0. `heldout init --agent NAME` sets it up.
    """
    from heldout.deadline import Deadline
    from heldout.hook.stop import SECONDS, reason_to_go_on

    deadline, reason = Deadline.after(SECONDS), None
    try:
        event: Any = {}
        with suppress(ValueError):
            event = {} if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read())
        reason = reason_to_go_on(event if isinstance(event, dict) else {}, base, deadline)
    except Exception as error:
        click.echo(f"heldout: {printable(describe_error(error, public=False))}", err=True)
    click.echo(json.dumps({"decision": "block", "reason": reason} if reason else {}))
