"""Handing the base and the merge to the comparison, if the change gives it anything to compare."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from heldout.check.versions import Versions
from heldout.config import Config
from heldout.errors import MeasureError
from heldout.model.change import Change
from heldout.model.comparison import Compared, Comparison
from heldout.mutation.generate.scope import is_in_scope
from heldout.mutation.run.public import PublicRun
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
    public: PublicRun | None = None,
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
    in_head = _HeadLines(versions)

    def tests_at(path: str, lines: Collection[int]) -> list[str] | None:
        return public.tests_at(path, {in_head(path, line) for line in lines}) if public else None

    options, progress = versions.request.options, versions.progress
    found = compare(base, merged, change, config, options, progress, paths=paths, seed=seed, tests_at=tests_at)
    differences = (replace(each, line=in_head(each.path, each.line)) for each in found.differences)
    functions = (
        replace(each, unreached=tuple(in_head(each.path, line) for line in each.unreached))
        for each in found.comparison.functions
    )
    return Compared(tuple(differences), replace(found.comparison, functions=tuple(functions)))


class _HeadLines:
    """Gives a line of the merge the number that it has in the pull request. One of the base's gets a neighbour's."""

    def __init__(self, versions: Versions) -> None:
        self._versions, self._numbers = versions, functools.cache(self._numbers_in)

    def __call__(self, path: str, line: int) -> int:
        return self._numbers(path).get(line, line)

    def _numbers_in(self, path: str) -> dict[int, int]:
        versions, repo = self._versions, self._versions.repo
        merged, head = (
            repo.read(commit, repo.in_project(path)) or b"" for commit in (versions.merge, versions.commits.head)
        )
        if merged == head:
            return {}
        opcodes = SequenceMatcher(None, merged.splitlines(), head.splitlines(), autojunk=False).get_opcodes()
        return {
            line + 1: max(1, min(first + line - start + 1, last))
            for _, start, stop, first, last in opcodes
            for line in range(start, stop)
        }


def edits_product(change: Change, folder: str, config: Config, within: Sequence[str] = ()) -> bool:
    """Whether the change touches the product's Python, going by names alone, which takes no install."""
    edited = (path for pair in change.within(folder) for path in pair if path and path.endswith(".py"))
    return any(
        is_product(path) or is_in_scope(path, config.mutation)
        for path in edited
        if not within or any(map(PurePosixPath(path).is_relative_to, within))
    )
