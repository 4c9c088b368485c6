"""What the `hidden` commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from heldout.cli._options import sandbox_unless
from heldout.errors import UsageError
from heldout.model.text import plural, printable

if TYPE_CHECKING:
    from heldout.hidden.edit.editor import SetEditor
    from heldout.hidden.sealed.contents import CaseSet
    from heldout.project.project import Project

_LONGEST_REASON = 2000
WAITS = "Until the base passes the new cases, a pull request must pass either the old ones or all of the new."


def open_editor() -> "SetEditor":
    from heldout.hidden.edit.editor import SetEditor

    return SetEditor.at(Path.cwd(), os.environ)


def working_tree(editor: "SetEditor", python: str | None, no_sandbox: bool) -> "Project":
    from heldout.project.checkouts import checked_out

    return checked_out(editor.repo, python, sandbox_unless(no_sandbox))


def say(*lines: str) -> None:
    click.echo(printable("\n".join(lines)))


def contents(cases: "CaseSet") -> str:
    from heldout.hidden.cases.catalog import count_cases, list_cases

    reserve = count_cases(list_cases(cases.usable_reserve))
    active = f"{count_cases(list_cases(cases.active)).of('case')} in {plural(len(cases.active), 'file')}"
    return active + (f", and {reserve} in reserve" if reserve.least else "")


def checked_reason(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    if not 0 < len(value.strip()) <= _LONGEST_REASON:
        raise UsageError(f"--reason takes 1 to {_LONGEST_REASON:,} characters. Cite the requirement.")
    return os.fsencode(value.strip()).decode(errors="replace")
