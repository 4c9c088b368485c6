"""`heldout hidden list`."""

import os

import click

from heldout.ci import in_ci
from heldout.cli import _options
from heldout.cli.hidden._common import open_editor, say, working_tree
from heldout.errors import HeldoutError, describe_error


@click.command("list")
@_options.python
@_options.no_sandbox
def command(python: str | None, no_sandbox: bool) -> None:
    """List the cases, the reserve, the history, and the amendments that wait for code.

    To find those, it runs the amended cases on the working tree. In CI, where logs may be public, it prints counts
    only, and runs nothing.
    """
    from heldout.hidden.edit.describe import describe_counts, describe_set

    editor = open_editor()
    version = editor.current()
    say(*describe_counts(version))
    if in_ci(os.environ):
        return
    say(*describe_set(cases := version.cases))
    if cases.amendments:
        from heldout.config import load_config
        from heldout.hidden.edit.waiting import describe_waiting, waiting_on

        try:
            project, policy = working_tree(editor, python, no_sandbox), load_config(editor.repo.root).hidden
            say(*describe_waiting(cases, waiting_on(project, cases, policy)))
        except HeldoutError as error:
            numbers = ", ".join(str(amendment.revision) for amendment in cases.amendments)
            say("", f"It is not known which amendments ({numbers}) are waiting. {describe_error(error, public=False)}")
