"""`heldout hidden draft`."""

import os
import random
import secrets
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from heldout.ci import in_ci
from heldout.cli import _options
from heldout.cli._group import PytestCommand
from heldout.cli.hidden._common import open_editor, say, working_tree
from heldout.errors import UsageError
from heldout.model.text import plural

if TYPE_CHECKING:
    from heldout.git.repo import Repo
    from heldout.project.project import Project


@click.command("draft", cls=PytestCommand)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.argument("paths", metavar="[PATH ...]", nargs=-1)
@click.option("--base", metavar="REF", help="The commit whose behaviour is recorded. Default: the default branch.")
@click.option("--cases", "most", type=click.IntRange(1, 1000), default=60, show_default=True, help="At most so many.")
@click.option(
    "--budget",
    type=click.FloatRange(0, min_open=True),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="At most.",
)
@click.option("--seed", metavar="TEXT", help="For the inputs. Default: a new secret one, which is not shown or kept.")
@_options.python
@_options.jobs
@_options.no_sandbox
def command(
    folder: Path,
    paths: tuple[str, ...],
    base: str | None,
    most: int,
    budget: float,
    seed: str | None,
    python: str | None,
    jobs: int | None,
    no_sandbox: bool,
    pytest_args: tuple[str, ...],
) -> None:
    """Write cases that record what the code does today, for you to read and seal.

    They cover each PATH, or the whole project, and go into new files in DIR. It needs no key, and is refused in CI.
    """
    from heldout.atomic import write_atomically
    from heldout.behaviour.draft.engine import draft
    from heldout.behaviour.draft.trial import passing_files
    from heldout.behaviour.draft.writing import render
    from heldout.behaviour.grow.destination import is_hidden
    from heldout.config import load_config
    from heldout.hidden.edit.privacy import check_folder, protect_folder
    from heldout.mutation.options import MutationOptions
    from heldout.report.terminal import progress_bar

    if in_ci(os.environ):
        raise UsageError("Hidden cases are not drafted in CI, whose files others read. Draft them on your machine.")
    editor, options = open_editor(), MutationOptions(jobs=jobs, pytest_args=pytest_args)
    check_folder(editor.repo, folder)
    with ExitStack() as stack:
        project = _version(working_tree(editor, python, no_sandbox), editor.repo, base, stack)
        config, progress = load_config(project.root), stack.enter_context(progress_bar())
        chance = random.Random(seed or secrets.token_hex(16))
        drafted = draft(project, paths, config, options, chance, most, budget, progress)
        progress("Running the cases", 0, 0)
        # A name must be free among the cases in use and in reserve, as rotation moves files between them.
        near = folder.parent if folder.name == "reserve" else folder
        taken = {file.name for pattern in ("*.yml", "reserve/*.yml") for file in near.glob(pattern)}
        files = passing_files(project, list(drafted.catches), config.hidden, taken, jobs)
    if not files:
        say(
            f"No case was drafted for {plural(drafted.mutants, 'mutant')}.",
            "That takes a public call in the tests that reaches one, can be made again alone, and does no I/O.",
            "Write cases by hand: see docs/writing-cases.md.",
        )
        return
    folder.mkdir(parents=True, exist_ok=True)
    if not is_hidden(folder / "case.yml"):
        protect_folder(folder)
    for name, named in files.items():
        write_atomically(folder / name, render(named).encode())
    cases = [case for named in files.values() for case in named.values()]
    caught = len(frozenset().union(*(drafted.catches[case] for case in cases)))
    score = f"They catch {caught:,} of {plural(drafted.mutants - drafted.untried, 'mutant')}."
    if drafted.untried:
        late = f"Time ran out before they were tried on {plural(drafted.untried, 'mutant')}; --budget gives more."
        score = f"{score} {late}" if drafted.untried < drafted.mutants else late
    say(
        f"Wrote {plural(len(cases), 'case')} in {plural(len(files), 'file')} to {folder}.",
        score,
        "They record what the code does today, right or wrong. Nothing is sealed: read each case, and delete those",
        f"that expect what is not promised. Then run `heldout hidden seal {shlex.quote(str(near))}`.",
    )


def _version(checkout: "Project", repo: "Repo", base: str | None, stack: ExitStack) -> "Project":
    """The default branch, so that no unmerged change is pinned; the working tree if it is on that branch."""
    from heldout.project.checkouts import version_of

    branch = base or repo.default_branch()
    if not base and repo.current_branch() == branch:
        return checkout
    commit = repo.resolve(base) if base else repo.branch_tip(branch)
    say(f"Drafting from {branch} ({commit[:7]}), and not from the working tree.")
    return stack.enter_context(version_of(checkout, repo, commit, repo.resolve("HEAD")))
