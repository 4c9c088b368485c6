"""The work that a calibration grades: a commit, a patch, or what a builder makes of a spec."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from heldout.errors import MeasureError, UsageError
from heldout.git.authoring import commit_patch
from heldout.git.contents import write_commit
from heldout.git.repo import Repo
from heldout.hidden.calibration.builder import Builder
from heldout.hidden.sealed.contents import digest
from heldout.hidden.sealed.lock import FOLDER
from heldout.project.checkouts import add_build_products, version_of
from heldout.project.project import Project
from heldout.project.stand_in import StandIn
from heldout.project.tree import walk_tree
from heldout.sandbox.secrets import key_file
from heldout.temporary import remove_tree, temporary_folder

Build = Callable[[int], AbstractContextManager[Project]]  # given the run's number, from 1
_LARGEST_FILE = 10_000_000


class BuildFailed(MeasureError):
    pass


def is_spec(side: str) -> bool:
    return Path(side).is_file() and not side.endswith((".patch", ".diff"))


@dataclass(frozen=True)
class Sides:
    """The careless work and the careful work, each a git ref, a patch or a spec."""

    naive: str
    expert: str
    start: str  # the ref that patches and builders begin with
    runs: int  # of each side

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(Path(side).resolve() for side in (self.naive, self.expert) if Path(side).is_file())

    def builder(
        self, command: str, timeout: float, names: tuple[str, ...], paths: tuple[str, ...], lock_file: Path
    ) -> Builder:
        """A builder that is shown neither side's files, the set nor the key."""
        if not (is_spec(self.naive) or is_spec(self.expert)):
            raise UsageError("--builder is for a side that is a spec file, and neither side is one.")
        private = (lock_file, *self.files, *filter(None, [key_file(os.environ)]))
        shown = tuple(Path(os.path.abspath(path)) for path in paths)
        return Builder.checked(command, timeout, names, shown, private)


@dataclass(frozen=True)
class CalibrationBuilds:
    """Builds either side's work as a version of the project."""

    project: Project  # the working tree
    repo: Repo  # takes new objects
    start: str  # the commit that patches and builders begin with
    builder: Builder | None
    withheld: tuple[Path, ...]  # both sides' files: the naive builder must not read the expert's spec

    def side(self, given: str) -> Build:
        file, present = Path(given), self.repo.snapshot()
        if not file.is_file():
            try:
                commit = self.repo.resolve(given)
            except UsageError:
                raise UsageError(f"`{given}` is neither a file nor a git ref. Give a ref, a patch or a spec.") from None
        elif not 0 < file.stat().st_size <= _LARGEST_FILE:
            raise UsageError(f"{given} is empty, or larger than {_LARGEST_FILE:,} bytes.")
        elif not is_spec(given):
            commit = commit_patch(self.repo, self.start, file.read_bytes(), given)
        elif builder := self.builder:
            spec = file.read_bytes()
            return lambda number: self._built(builder, spec, number, present)
        else:
            raise UsageError(
                f"{given} is a spec, which needs --builder COMMAND. A patch's name ends in .patch or .diff."
            )
        return lambda number: version_of(self.project, self.repo, commit, present)

    @contextmanager
    def _built(self, builder: Builder, spec: bytes, number: int, present: str) -> Iterator[Project]:
        with temporary_folder() as holder, closing(StandIn.of(self.repo, self.start)) as git:
            built = replace(self.project, tree=holder / "tree", committed=None, git=git)
            self._lay_out(built)
            before = _contents(built.tree)
            done = builder.run(built, holder, spec, number)
            if done.code is None:
                raise BuildFailed(f"the builder did not finish in {builder.timeout:g} s")
            if done.code:
                last = done.output.decode(errors="replace").strip().rpartition("\n")[2][-200:]
                raise BuildFailed(f"the builder ended with exit code {done.code}" + (f": {last}" if last else ""))
            if built.root.resolve() != built.root or not built.root.is_dir():
                raise BuildFailed("the builder removed the project's folder")
            if _contents(built.tree) == before:
                raise BuildFailed("the builder changed nothing")
            # Only now: ignored files, such as .env, are not for a command that has the network.
            add_build_products(self.project.tree, built.tree, self.repo.files(present))
            yield built

    def _lay_out(self, built: Project) -> None:
        """Write the start as a repository of one commit: agents expect one, and real history may hold the answer."""
        files = write_commit(self.repo, self.start, built.tree).files
        remove_tree(built.root / FOLDER)
        for file in self.withheld:
            if file.is_relative_to(self.repo.top):
                (built.tree / file.relative_to(self.repo.top)).unlink(missing_ok=True)
        StandIn().build(built.tree / ".git", built.tree, files)


def _contents(tree: Path) -> dict[str, str]:
    return {
        path: digest(Path(entry).read_bytes()) if entry.stat().st_size <= _LARGEST_FILE else "large"
        for path, entry in walk_tree(tree)
        if entry.is_file(follow_symlinks=False)
    }
