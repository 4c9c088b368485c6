"""`heldout init`."""

import os
import re
from pathlib import Path

import click

from heldout.cli.hidden._common import open_editor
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
@click.option("--agents", is_flag=True, help="Add a short section for coding agents to AGENTS.md.")
@click.option(
    "--agent",
    "hooked",
    multiple=True,
    type=click.Choice(["claude", "codex", "copilot"]),
    help="As --agents, and also set up `heldout hook` for this agent. May be repeated.",
)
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
def command(
    solo: bool,
    direct: bool,
    agents: bool,
    hooked: tuple[str, ...],
    key_file: Path | None,
    owners: tuple[str, ...],
    action: str | None,
) -> None:
    """Set heldout up in this project.

    Writes the config, the workflows and the CODEOWNERS lines, and prints what to do on GitHub. It overwrites nothing.
    With GH_TOKEN or GITHUB_TOKEN it asks GitHub whether the repository's plan has rulesets.
    """
    from heldout.adoption.agents import AgentFiles
    from heldout.adoption.detect import detect
    from heldout.adoption.files import AGENTS_FILE, Choices, Done, add_agents_section, write_files
    from heldout.adoption.hosting import find_hosting, own_action, plan_has_rulesets
    from heldout.adoption.next_steps import next_steps
    from heldout.adoption.workflows.proposal import propose
    from heldout.adoption.workflows.reading import read_workflows
    from heldout.adoption.workflows.testing import find_test_job
    from heldout.config import load_config
    from heldout.git.repo import Repo
    from heldout.hidden.edit.keying import start_set
    from heldout.hidden.sealed.lock import LOCK_FILE
    from heldout.sandbox.secrets import KEY_FILE_VARIABLE

    repo = Repo.discover(Path.cwd())
    config = load_config(repo.root)  # a mistake in it should stop this before anything is written
    for_agents = AgentFiles(repo, dict.fromkeys(hooked))
    workflows = read_workflows(repo.top)
    tests = find_test_job(workflows, repo.folder)
    setup = detect(repo, tests.pythons() if tests else (), tests.all_commands if tests else ())
    proposal = propose(repo.root, tests).beside(config.environment)
    other_project = workflows.other_project(repo.folder)
    choices = Choices(setup, proposal, find_hosting(repo), other_project, action or own_action(), owners, solo, direct)
    files = write_files(repo, choices)
    files |= for_agents.write(choices)
    if agents or hooked:
        files[repo.in_project(AGENTS_FILE)] = add_agents_section(repo, choices)
    if key_file and not (repo.root / LOCK_FILE).exists():
        start_set(open_editor(), key_file.expanduser())
        files[repo.in_project(".heldout/")] = Done.WROTE
    key, rulesets = key_file or os.environ.get(KEY_FILE_VARIABLE), plan_has_rulesets(repo, os.environ)
    text = next_steps(repo, choices, files, key, rulesets, workflows.unreadable)
    click.echo(printable(text), nl=False)
