"""`heldout action`."""

import os
import shlex
from pathlib import Path

import click

from heldout.cli import _options
from heldout.errors import UsageError


@click.command(context_settings={"auto_envvar_prefix": "HELDOUT_ACTION"})
@click.option(
    "--install", metavar="COMMAND", default="pip install -e . pytest", help="Installs the project and pytest."
)
@click.option("--python", metavar="EXE", default="python3", help="The interpreter to install the project for.")
@click.option("--directory", default=".", help="The project's root within the repository.")
@click.option("--pytest-args", default="", metavar="TEXT", help="More arguments for the public tests.")
@_options.jobs
@click.option("--fail-on-refusal", type=bool, default=True, help="With false, a refusal that got its status exits 0.")
@click.option(
    "--line-comments", type=click.IntRange(0, 30), default=5, metavar="N", help="Survivors to mark in the diff."
)
@_options.repeat_budget
@click.option("--agent-log", type=click.Path(path_type=Path), help="A log of an agent's steps, for the model verifier.")
@click.option("--await-verdict", type=bool, default=False, help="Only wait for the status, and show the comment.")
def command(
    install: str,
    python: str,
    directory: str,
    pytest_args: str,
    jobs: int | None,
    fail_on_refusal: bool,
    line_comments: int,
    repeat_budget: float | None,
    agent_log: Path | None,
    await_verdict: bool,
) -> int:
    """Handle a GitHub Actions event: check, comment, and set the status.

    This is what action.yml runs. Each option can also be set as HELDOUT_ACTION_<OPTION>.
    """
    from heldout.action import ActionInputs, run_action
    from heldout.github.job import Job
    from heldout.hidden.repeats import REPEAT_BUDGET
    from heldout.mutation.options import MutationOptions

    folder = os.path.normpath(directory.strip())
    if os.path.isabs(folder) or folder.split("/")[0] == "..":
        raise UsageError(f"`directory` is {directory}. Give a path within the repository, such as `packages/shop`.")
    try:
        options = MutationOptions(jobs=jobs, no_cache=True, pytest_args=tuple(shlex.split(pytest_args)))
    except ValueError as error:
        raise UsageError(f"Cannot split `pytest-args` into words: {error}.") from None
    repeats = REPEAT_BUDGET if repeat_budget is None else repeat_budget
    settings = ActionInputs(
        install,
        python,
        "" if folder == "." else folder,
        options,
        fail_on_refusal,
        line_comments,
        agent_log,
        repeats,
        await_verdict,
    )
    return run_action(Job(os.environ), settings)
