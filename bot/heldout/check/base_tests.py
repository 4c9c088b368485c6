"""Handing the base, the merge and the merge with the base's tests to the search for broken tests."""

import functools
import importlib.metadata
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, replace

from heldout.base_tests.failures import BrokenOnMerge, find_failures
from heldout.base_tests.fates import Fates, Treatment
from heldout.base_tests.overlay import Overlay
from heldout.check.versions import Versions
from heldout.config.mutation import MutationConfig
from heldout.errors import MeasureError
from heldout.git.diff import change_between
from heldout.model.public_tests import SKIPPED, BrokenTest, Fate
from heldout.model.text import plural
from heldout.mutation.generate.scope import is_in_scope, unusable
from heldout.mutation.run.public import PublicRun
from heldout.mutation.run.suite import Suite, collected, open_worker
from heldout.mutation.run.worker import MutationWorker
from heldout.mutation.weakened.settings import pytest_args_at
from heldout.project.checkouts import version_of
from heldout.project.definitions import MODULE, owner_of
from heldout.project.project import Project
from heldout.project.written_tests import WrittenTests

_LEAST_PATIENCE, _PATIENCE_IN_RUNS = 30, 10  # for one test: seconds, and runs of the whole suite


def broken_tests(
    versions: Versions, config: MutationConfig, public: PublicRun, closed_ports: Collection[int]
) -> tuple[BrokenTest, ...]:
    """Raises MeasureError if that cannot be told."""
    overlay = Overlay(versions.repo, versions.commits.base, versions.merge, public.test_files)
    if not overlay.alters_product:
        return ()
    with ExitStack() as stack:
        return _BrokenSearch(versions, config, public, closed_ports, overlay, stack).run()


@dataclass
class _BrokenSearch:
    versions: Versions
    config: MutationConfig
    public: PublicRun
    closed_ports: Collection[int]  # what the base's code left in their servers could answer for the merge's
    overlay: Overlay
    stack: ExitStack

    def run(self) -> tuple[BrokenTest, ...]:
        overlay, public = self.overlay, self.public
        has_other_tests = bool(overlay.paths or overlay.doctests or self._new_plugins)
        have_run = self._is_head and not has_other_tests
        found = find_failures(self._on_merge, lambda: self._on_base, public, have_run=have_run)
        if found.fail_on_both and self.closed_ports and not found.broken:
            count = plural(found.fail_on_both, "test")
            raise MeasureError(f"{count} failed on the merge, and on the base too, which may not use `hidden_ports`.")
        if not found.broken:
            return ()
        outcomes = [
            Treatment(Fate.SKIPPED if each.error.startswith(SKIPPED) else Fate.FAILING) for each in found.broken
        ]
        if has_other_tests:
            outcomes = self._fates().of([failure.test for failure in found.broken])
        return tuple(
            BrokenTest(
                self.versions.mask(each.test.nodeid),
                outcome.fate,
                each.error,
                outcome.edit,
                outcome.through,
                self._reached(each),
            )
            for each, outcome in zip(found.broken, outcomes, strict=True)
        )

    @property
    def _is_head(self) -> bool:
        return self.versions.is_same(self.versions.merge, self.versions.commits.head)

    @functools.cached_property
    def _new_plugins(self) -> list[str]:
        """Those that only the merge installs. Like a new `conftest.py`, one can alter any outcome."""
        if not self.versions.request.install:
            return []
        declared = self.versions.repo.run(
            "diff-tree", "-r", "-Gpytest", "--name-only", self.overlay.base, self.overlay.merge
        )
        if not declared.stdout or (pair := self.versions.pair()).base_failure:
            return []
        return sorted(_plugins(pair.merged) - _plugins(pair.base))

    def _open(self, project: Project, pytest_args: Collection[str], traced: Collection[str] = ()) -> MutationWorker:
        # Or each test that the change makes endless would cost minutes.
        patience = min(self.config.test_timeout, max(_LEAST_PATIENCE, _PATIENCE_IN_RUNS * self.public.seconds))
        arguments = (*pytest_args, *self.versions.request.options.pytest_args)
        return self.stack.enter_context(open_worker(project, arguments, patience, list(traced)))

    @functools.cached_property
    def _base_args(self) -> tuple[str, ...]:
        return pytest_args_at(self.versions.repo, self.overlay.base, self.config.pytest_args)

    @functools.cached_property
    def _on_base(self) -> Suite:
        pair = self.versions.pair()
        if pair.base_failure:
            raise MeasureError(f"The base could not be installed. {pair.base_failure}")
        base = replace(pair.base, environment=pair.base.environment.without_ports(self.closed_ports))
        return collected(self._open(base, self._base_args))

    def _on_merge(self) -> MutationWorker:
        versions, commit = self.versions, self.overlay.commit()
        project = versions.merged()
        if commit != versions.merge:
            project = self.stack.enter_context(version_of(project, versions.repo, commit, versions.merge))
        left_out = [*(f"-pno:{name}" for name in self._new_plugins), *self.overlay.ignoring]
        return self._open(project, (*self._base_args, *left_out), self._changed_lines)

    @functools.cached_property
    def _changed_lines(self) -> dict[str, frozenset[int]]:
        versions, root = self.versions, self.versions.merged().root
        change = change_between(versions.repo, self.overlay.base, versions.merge)
        prefix = versions.repo.in_project("")
        lines = {(file.new_path or "").removeprefix(prefix): file.lines for file in change.files}
        is_code = functools.partial(is_in_scope, config=self.config)
        paths = (path for path in lines if is_code(path) and prefix + path not in self.overlay.paths)
        return {path: lines[path] for path in paths if not unusable(root, path)}

    @functools.cached_property
    def _sources(self) -> WrittenTests:
        return WrittenTests(self.versions.merged().root)

    def _reached(self, failure: BrokenOnMerge) -> tuple[str, ...]:
        """The functions whose changed lines a test ran."""
        paths = dict(enumerate(self._changed_lines))
        places = ((paths.get(target, ""), line) for target, line in failure.lines)
        changed = (place for place in places if place[1] in self._changed_lines.get(place[0], ()))
        return tuple(sorted({owner_of(self._sources.definitions(path), line) for path, line in changed} - {MODULE}))

    def _fates(self) -> Fates:
        versions, prefix = self.versions, self.versions.repo.in_project("")
        files = change_between(versions.repo, self.overlay.base, versions.merge).within(versions.repo.folder)
        return Fates(
            base=self._on_base.baseline,
            merged=collected(self._open(versions.merged(), self.config.pytest_args)),
            before=WrittenTests(versions.pair().base.root),
            after=self._sources,
            renamed={old: new for old, new in files if old and new},
            changed=[path.removeprefix(prefix) for path in sorted(self.overlay.paths)],
            failing=self.public.failing if self._is_head else None,
        )


def _plugins(project: Project) -> set[str]:
    installed = importlib.metadata.distributions(path=list(map(str, project.interpreter.site_packages)))
    return {point.name for each in installed for point in each.entry_points if point.group == "pytest11"}
