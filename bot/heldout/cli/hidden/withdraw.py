"""`heldout hidden withdraw`."""

import click

from heldout.cli.hidden._common import checked_reason, open_editor, say


@click.command("withdraw")
@click.argument("numbers", metavar="NUMBER...", type=int, nargs=-1, required=True)
@click.option("--reason", metavar="TEXT", callback=checked_reason, help="Why. Default: that it is withdrawn.")
def command(numbers: tuple[int, ...], reason: str | None) -> None:
    """Take amendments back, by the numbers that `hidden list` gives.

    The files that they changed are sealed as they were before. That is an amendment too.
    """
    from heldout.hidden.edit.withdrawal import without_amendments

    editor = open_editor()
    previous = editor.current()
    named = f"amendment{'s' if numbers[1:] else ''} {', '.join(map(str, sorted(numbers)))}"
    editor.save(previous, without_amendments(previous.cases, numbers), reason=reason or f"Withdraws {named}.")
    say(f"Withdrew {named}. Commit .heldout/ in a pull request that changes no code.")
