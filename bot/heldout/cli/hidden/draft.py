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
from heldout.errors import MeasureError, UsageError
from heldout.model.text import plural

if TYPE_CHECKING:
    from heldout.git.repo import Repo
    from heldout.project.project import Project

_FOR_ALL, _FOR_A_LIBRARY = 360, 120  # seconds
_FOR_FUNCTIONS = 60


@click.command("draft", cls=PytestCommand)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.argument("paths", metavar="[PATH ...]", nargs=-1)
@click.option("--base", metavar="REF", help="The commit whose behaviour is recorded. Default: the default branch.")
@click.option(
    "--cases",
    "most",
    type=click.IntRange(1, 1000),
    help=f"At most so many. Default: a few for each route and command, and {_FOR_FUNCTIONS} for functions.",
)
@click.option(
    "--budget",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help=f"At most. Default: {_FOR_ALL}, of which functions get {_FOR_A_LIBRARY} or less.",
)
@click.option("--seed", metavar="TEXT", help="For the inputs. Default: a new secret one, which is not shown or kept.")
@_options.python
@_options.jobs
@_options.no_sandbox
def command(
    folder: Path,
    paths: tuple[str, ...],
    base: str | None,
    most: int | None,
    budget: float | None,
    seed: str | None,
    python: str | None,
    jobs: int | None,
    no_sandbox: bool,
    pytest_args: tuple[str, ...],
) -> None:
    """Write cases that record what the code does today, for you to read and seal.

    They cover the project's routes, commands and functions, or only the functions in each PATH, and go into new files
    in DIR. It needs no key, and is refused in CI.
    """
    from heldout.atomic import write_atomically
    from heldout.behaviour.budget import reusing_copies
    from heldout.behaviour.draft.boundary.drafting import BoundaryDraft, draft_boundaries
    from heldout.behaviour.draft.engine import draft
    from heldout.behaviour.draft.functions import FunctionDraft, finished
    from heldout.behaviour.grow.destination import is_hidden
    from heldout.config import load_config
    from heldout.deadline import BudgetSpent, Deadline
    from heldout.hidden.edit.privacy import check_folder, protect_folder
    from heldout.mutation.options import MutationOptions
    from heldout.report.terminal import progress_bar

    if in_ci(os.environ):
        raise UsageError("Hidden cases are not drafted in CI, whose files others read. Draft them on your machine.")
    editor, options = open_editor(), MutationOptions(jobs=jobs, pytest_args=pytest_args)
    check_folder(editor.repo, folder)
    # A name must be free among the cases in use and in reserve, as rotation moves files between them.
    near = folder.parent if folder.name == "reserve" else folder
    taken = {file.name for pattern in ("*", "reserve/*") for file in near.glob(pattern)}
    chance, deadline = random.Random(seed or secrets.token_hex(16)), Deadline.after(budget or _FOR_ALL)
    with ExitStack() as stack:
        project = _version(working_tree(editor, python, no_sandbox), editor.repo, base, stack)
        project = stack.enter_context(reusing_copies(project))
        config, progress = load_config(project.root), stack.enter_context(progress_bar(or_lines=True))
        edges = BoundaryDraft()
        if not paths:
            edges = draft_boundaries(project, config, options, chance, most, taken, deadline.share(0.85), progress)
        functions, left = FunctionDraft(""), most - edges.cases if most else _FOR_FUNCTIONS
        try:
            if edges.has_requests:  # its functions are its own affair, which a refactor may rename
                functions = FunctionDraft("For the functions of an application, name each PATH that is to get cases.")
            elif left:
                seconds = budget or _FOR_A_LIBRARY
                drafted = draft(project, paths, config, options, chance, left, deadline.within(seconds), progress)
                progress("Running the cases", 0, 0)
                functions = finished(project, drafted, config.hidden, {*taken, *edges.files}, jobs)
        except BudgetSpent:
            functions = FunctionDraft("Time ran out before any function got a case. Name a PATH, or give --budget.")
    files, remarks = (
        edges.files | functions.files,
        [*edges.remarks(), *filter(None, [functions.remark]), *edges.settings()],
    )
    if not files:
        raise MeasureError("\n".join(["No case was drafted.", *remarks, "To write cases by hand, see the manual."]))
    folder.mkdir(parents=True, exist_ok=True)
    if not is_hidden(folder / "case.yml"):
        protect_folder(folder)
    for name, text in files.items():
        write_atomically(folder / name, text.encode())
    say(
        f"Wrote {plural(edges.cases + functions.cases, 'case')} in {plural(len(files), 'file')} to {folder}.",
        *remarks,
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
