"""What the `hidden` commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from heldout.cli._options import NO_SANDBOX_NOTICE
from heldout.errors import UsageError
from heldout.model.text import plural, printable

if TYPE_CHECKING:
    from heldout.execution.project import Project
    from heldout.hidden.caseset import CaseSet
    from heldout.hidden.workspace import Workspace

_LONGEST_REASON = 2000


def workspace() -> "Workspace":
    from heldout.hidden.workspace import Workspace

    return Workspace.at(Path.cwd(), os.environ)


def working_tree(space: "Workspace", python: str | None, no_sandbox: bool) -> "Project":
    from heldout.execution.isolation import choose_isolation
    from heldout.execution.sandbox import require_sandbox
    from heldout.execution.versions import checked_out

    repo, isolation = space.repo, choose_isolation(os.environ, no_sandbox=no_sandbox, needed=True)
    if no_sandbox:
        click.echo(NO_SANDBOX_NOTICE, err=True)
    else:
        require_sandbox()
    return checked_out(repo, python, isolation)


def say(*lines: str) -> None:
    click.echo(printable("\n".join(lines)))


def contents(cases: "CaseSet") -> str:
    from heldout.hidden.cases import list_cases

    reserve = len(list_cases(cases.usable_reserve))
    active = f"{plural(len(list_cases(cases.active)), 'case')} in {plural(len(cases.active), 'file')}"
    return active + (f", and {reserve:,} in reserve" if reserve else "")


def checked_reason(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    if not 0 < len(value.strip()) <= _LONGEST_REASON:
        raise UsageError(f"--reason takes 1 to {_LONGEST_REASON:,} characters. Cite the requirement.")
    return os.fsencode(value.strip()).decode(errors="replace")
