"""What a pull request changed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileChange:
    """One changed file. Paths are relative to the top of the repository."""

    old_path: str | None  # None: added
    new_path: str | None  # None: deleted
    lines: frozenset[int] = frozenset()  # added or edited lines of the new file; Python files only


@dataclass(frozen=True)
class Absent:
    """A submodule or a Git LFS file that the code had to run without."""

    path: str  # from the top of the repository
    why: str  # with what to do about it


@dataclass(frozen=True)
class Commits:
    base: str  # the tip of the base branch, whose rules apply
    merge_base: str  # what the change is measured from; a temporary commit where the history has several
    head: str


@dataclass(frozen=True)
class Change:
    commits: Commits
    files: tuple[FileChange, ...]

    @property
    def paths(self) -> frozenset[str]:
        """Every path touched, with both ends of a rename."""
        return frozenset(path for file in self.files for path in (file.old_path, file.new_path) if path)

    def within(self, folder: str) -> list[tuple[str | None, str | None]]:
        """The old and the new path of each file that is or was in a project's `folder`, from there."""

        def inside(path: str | None) -> str | None:
            return path.removeprefix(prefix) if path and path.startswith(prefix) else None

        prefix = f"{folder}/" if folder else ""
        return [pair for file in self.files if any(pair := (inside(file.old_path), inside(file.new_path)))]

    def paths_from(self, folder: str) -> list[str]:
        """Every path touched, from a project's `folder`. One that lies outside it stays as it is."""
        return [path.removeprefix(f"{folder}/") for path in self.paths]
