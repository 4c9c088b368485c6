"""Handing the base and the merge to the comparison, if the change gives it anything to compare."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from heldout.check.versions import Versions
from heldout.config import Config
from heldout.errors import MeasureError
from heldout.model.change import Change
from heldout.model.comparison import Compared, Comparison
from heldout.mutation.generate.scope import is_in_scope
from heldout.project.layout import is_product
from heldout.sandbox.isolation import Isolation, sandbox_problem


def compare_versions(
    versions: Versions,
    change: Change,
    config: Config,
    isolation: Isolation,
    paths: Sequence[str] = (),
    seed: int = 0,
    closed_ports: Collection[int] = (),
) -> Compared:
    """Compare the tip of the base with the merge. Raises MeasureError if either cannot be made or run."""
    if not edits_product(change, versions.repo.folder, config, paths):
        return Compared((), Comparison())
    if isolation is Isolation.SANDBOX and (problem := sandbox_problem()):
        raise MeasureError(f"No sandbox: {problem}.")
    pair = versions.pair()
    if pair.base_failure:
        raise MeasureError(f"The base could not be installed. {pair.base_failure}")
    from heldout.behaviour.compare.engine import compare

    base, merged = (
        replace(side, isolation=isolation, environment=side.environment.without_ports(closed_ports))
        for side in (pair.base, pair.merged)
    )
    return compare(base, merged, change, config, versions.request.options, versions.progress, paths=paths, seed=seed)


def edits_product(change: Change, folder: str, config: Config, within: Sequence[str] = ()) -> bool:
    """Whether the change touches the product's Python, going by names alone, which takes no install."""
    edited = (path for pair in change.within(folder) for path in pair if path and path.endswith(".py"))
    return any(
        is_product(path) or is_in_scope(path, config.mutation)
        for path in edited
        if not within or any(map(PurePosixPath(path).is_relative_to, within))
    )
