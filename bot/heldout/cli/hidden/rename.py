"""`heldout hidden rename`."""

import os

import click

from heldout.ci import in_ci
from heldout.cli.hidden._common import WAITS, checked_reason, open_editor, say
from heldout.errors import UsageError
from heldout.model.text import plural

_MOST_MENTIONS = 10


@click.command("rename")
@click.argument("old")
@click.argument("new")
@click.option("--reason", metavar="TEXT", callback=checked_reason, help="Why. Default: that the name changes.")
def command(old: str, new: str, reason: str | None) -> None:
    """Amend the cases for code that moves or gets a new name.

    OLD and NEW are each `package.module`, `package.module:name` or `package.module:Class.method`. Run it on a branch
    of its own, before the code is merged.
    """
    from heldout.hidden.rename.in_set import mentions, renamed_set
    from heldout.hidden.rename.names import Name, Rename
    from heldout.hidden.sealed.changes import file_edits

    rename, editor = Rename(Name.parse(old), Name.parse(new)), open_editor()
    previous = editor.current()
    cases = renamed_set(previous.cases, rename)
    left = [] if in_ci(os.environ) else list(mentions(cases.layout, rename))
    if not (edits := file_edits(previous.cases.layout, cases.layout)):
        _point_out(left)
        raise UsageError(f"No hidden case uses {old}. Name the module that the cases import it from, then a colon.")
    editor.save(previous, cases, reason=reason or f"{old} becomes {new}.")
    say(f"Sealed {plural(len(edits), 'file')} with the new name. `heldout hidden diff HEAD` shows the edits.")
    _point_out(left)
    say("Commit .heldout/ in a pull request that changes no code.", WAITS)


def _point_out(left: list[str]) -> None:
    if left:
        say("These lines still have the old word. If one means the code, edit it with `hidden open` and `seal`:")
        say(*(f"  {line}" for line in left[:_MOST_MENTIONS]), *(["  ..."] if left[_MOST_MENTIONS:] else []))
