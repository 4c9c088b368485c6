"""`heldout init`."""

import contextlib
import io
import os
import re
import shlex
from pathlib import Path

import click

from heldout.model.text import printable


def _action(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value and not re.fullmatch(r"[\w.-]+/[\w.-]+@[\w./-]+", value, re.ASCII):
        raise click.BadParameter("write it as OWNER/REPOSITORY@COMMIT.")
    return value


def _owners(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"@?[\w-]+(/[\w.-]+)?", value, re.ASCII) for value in values):
        raise click.BadParameter("give a GitHub login, or a team as ORGANISATION/TEAM.")
    return tuple(f"@{value.removeprefix('@')}" for value in values)


@click.command("init")
@click.option("--solo", is_flag=True, help="For a sole maintainer: holding the key stands in for approval.")
@click.option("--direct", is_flag=True, help="The direct set-up, in which every writer can read the key.")
@click.option(
    "--key-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also make an empty hidden set, with its key in this file.",
)
@click.option(
    "--owner",
    "owners",
    multiple=True,
    metavar="LOGIN",
    callback=_owners,
    help="For CODEOWNERS. Default: origin's owner.",
)
@click.option(
    "--action",
    metavar="OWNER/REPO@COMMIT",
    callback=_action,
    help="The heldout that the workflows use. Default: where this one was installed from.",
)
@click.pass_context
def command(
    ctx: click.Context, solo: bool, direct: bool, key_file: Path | None, owners: tuple[str, ...], action: str | None
) -> None:
    """Set heldout up in this project.

    Writes the config, the workflows and the CODEOWNERS lines, and prints what to do on GitHub. It overwrites nothing.
    """
    from heldout.adoption.detect import detect
    from heldout.adoption.files import PLACEHOLDER, Choices, Done, render, write_files
    from heldout.adoption.gh import Gh
    from heldout.adoption.hosting import find_hosting, own_action
    from heldout.cli.hidden.init import command as hidden_init
    from heldout.config import CONFIG_FILE, load_config
    from heldout.git.repo import Repo
    from heldout.hidden.sealed.lock import LOCK_FILE
    from heldout.sandbox.secrets import KEY_FILE_VARIABLE

    repo = Repo.discover(Path.cwd())
    load_config(repo.root)  # a mistake in it should stop this before anything is written
    hosting = find_hosting(repo)
    guessed = (f"@{hosting.repository.partition('/')[0]}",) if hosting.repository else ()
    choices = Choices(detect(repo.root), hosting, action or own_action(), owners or guessed, solo, direct)
    files = write_files(repo, choices)
    if key_file and not (repo.root / LOCK_FILE).exists():
        with contextlib.redirect_stdout(io.StringIO()):  # its next steps are not these
            ctx.invoke(hidden_init, key_file=key_file)
        files[repo.in_project(".heldout/")] = Done.WROTE

    changed = " ".join(path for path, done in files.items() if done is not Done.KEPT)
    notes = []
    if "workflows/" in changed and not choices.action:
        notes.append(f"In the workflows, replace {PLACEHOLDER} with heldout's repository and a full commit id.")
    if "CODEOWNERS" in changed and not choices.owners:
        notes.append("In CODEOWNERS, put your login in the new lines and uncomment them.")
    elif "CODEOWNERS" in changed and not owners:
        notes.append(f"If {choices.owners[0]} is an organisation, name a team or a person in CODEOWNERS instead.")
    if solo and load_config(repo.root).hidden.approvals:
        notes.append(f"For --solo, set `hidden.approvals: 0` in {CONFIG_FILE} yourself.")
    named = key_file or os.environ.get(KEY_FILE_VARIABLE)
    word = (
        shlex.quote(str(Path(named).expanduser())) if named else f"~/.config/heldout/{shlex.quote(repo.root.name)}.key"
    )
    text = render(
        "next_steps.txt.j2",
        choices=choices,
        files=files,
        notes=notes,
        gh=Gh(hosting),
        key_file=word,
        has_set=(repo.root / LOCK_FILE).exists(),
    )
    click.echo(printable(text), nl=False)
