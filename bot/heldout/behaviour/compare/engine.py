"""From a change to its differences in behaviour: record, vary, replay on both sides, shrink, confirm."""

from collections.abc import Sequence

from heldout.config import Config
from heldout.model.change import Change
from heldout.model.comparison import Compared
from heldout.mutation.options import MutationOptions, Progress, no_progress
from heldout.project.project import Project


def compare(
    base: Project,
    merged: Project,
    change: Change,
    config: Config,
    options: MutationOptions,
    progress: Progress = no_progress,
    *,
    paths: Sequence[str] = (),
    seed: int = 0,
) -> Compared:
    """Compare two versions within `config.compare.budget`. Raises MeasureError if they cannot be run.

    `paths` are files or folders, from the project's root, outside which changes are left out.
    """
    raise NotImplementedError
