"""`heldout hidden seal`."""

import os
from pathlib import Path

import click

from heldout.ci import in_ci
from heldout.cli.hidden._common import WAITS, checked_reason, contents, open_editor, say
from heldout.model.text import plural

_MOST_NAMED = 20


@click.command("seal")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--reason",
    metavar="TEXT",
    callback=checked_reason,
    help="Why the cases or the policy change, citing the requirement. An amendment needs one.",
)
@click.option("--merge", is_flag=True, help="First bring into DIR what others have sealed since it was opened.")
def command(folder: Path, reason: str | None, merge: bool) -> None:
    """Make the set match DIR.

    DIR/reserve/ holds cases that are not yet in use.
    """
    from heldout.hidden.cases.catalog import list_cases
    from heldout.hidden.edit.open_and_seal import seal_folder
    from heldout.hidden.sealed.changes import compare
    from heldout.hidden.sealed.contents import holds_cases

    editor = open_editor()
    previous, version = seal_folder(editor, folder, reason=reason, merge=merge)
    if version is previous:
        say(f"Nothing to seal: the set already matches {folder}, with {contents(version.cases)}.")
        return
    say(f"Sealed {contents(version.cases)}." + (" The reason is in the set's history." if reason else ""))
    if not any(holds_cases(path, content) for path, content in version.cases.active.items()):
        say("No case is in use. Cases go in test_*.py and *.yml files, outside reserve/.")
    if bare := [case.id for case in list_cases(version.cases.active) if not case.label.hint]:
        say(f"No hint for {plural(len(bare), 'case')}. An author who fails one learns at most its category.")
        if not in_ci(os.environ):
            more = [f"and {len(bare) - _MOST_NAMED:,} more"] * (len(bare) > _MOST_NAMED)
            say(*(f"  {each}" for each in (*bare[:_MOST_NAMED], *more)))
    amends = list(compare(previous.cases, version.cases).amends)
    if version.lock.store != previous.lock.store:
        amends.append("moves the set to another store")
    if reason and version.lock.policy != previous.lock.policy:
        say("The lock now also signs the rules in .heldout.yml as they are here.")
    if amends and editor.last_committed():  # a set that was never committed is being adopted
        say(f"This {' and '.join(amends)}. Against a base that has the previous version, that is an amendment.")
        if not reason:
            say("An amendment needs a reason: run this again with --reason TEXT, citing the requirement.")
    say("Commit .heldout/ in a pull request that changes no code.")
    if any(amendment.revision == len(version.cases.history) - 1 for amendment in version.cases.amendments):
        say(WAITS)
