"""A git repository, read through the `git` command."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from heldout.errors import MeasureError, UsageError
from heldout.limited import TooLarge, read_limited
from heldout.temporary import temporary_folder

# A folder that holds a file of this name has plain hidden cases in it.
PRIVATE_MARKER = ".heldout-private"
_SAFE_OPTIONS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "commit.gpgSign=false")
# Where git-lfs is a required filter, a file that it cannot fetch would fail the whole command.
_NO_LFS = ("-c", "filter.lfs.process=", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.required=false")
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "heldout"), ("EMAIL", "heldout@example.invalid"))
}
# So that every shard of a run makes the same commit.
_FIXED_TIME = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "@1700000000 +0000")
_UNAMBIGUOUS = re.compile(r"HEAD|refs/.*|[0-9a-f]{40}|[0-9a-f]{64}")


class GitError(MeasureError):
    pass


class NotARepository(UsageError):
    pass


class MergeConflict(MeasureError):
    pass


@dataclass(frozen=True)
class TreeEntry:
    path: str
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        """Whether it is a plain file, and not a symbolic link or a submodule."""
        return self.mode.startswith("100")

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    url: str  # as .gitmodules has it
    commit: str


@dataclass(frozen=True)
class Repo:
    """A git repository. Paths given to and returned by its methods are relative to `top`."""

    top: Path
    folder: str = ""  # the project's root within the repository, with no slash at either end
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def discover(cls, root: Path) -> "Repo":
        done = cls(root).run("rev-parse", "--show-toplevel", "--show-prefix")
        if done.returncode:
            if b"not a git repository" in done.stderr:
                raise NotARepository(f"{root} is not in a git repository. Run heldout in your project's checkout.")
            raise GitError(f"git cannot read {root}: {os.fsdecode(done.stderr).strip()}")
        top, prefix = os.fsdecode(done.stdout).split("\n")[:2]
        return cls(Path(top), prefix.rstrip("/"))

    def init(self, like: str, *options: str) -> None:
        """Make it a repository whose ids are as long as `like`, whatever git's default is."""
        self.git("init", "--quiet", "--template=", f"--object-format={object_format(like)}", *options)

    @property
    def root(self) -> Path:
        return self.top / self.folder

    def in_project(self, path: str) -> str:
        """Turn a path relative to the project's root into one relative to `top`."""
        return f"{self.folder}/{path}" if self.folder else path

    def run(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        environment = {**os.environ, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", **self.env, **(env or {})}
        try:
            return subprocess.run(
                ["git", *_SAFE_OPTIONS, *args], cwd=self.top, input=stdin, env=environment, capture_output=True
            )
        except FileNotFoundError as error:
            raise GitError(f"Cannot run git: {error.filename} was not found.") from None

    def git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        done = self.run(*args, stdin=stdin, env=env)
        if done.returncode:
            raise GitError(f"`git {args[0]}` failed: {os.fsdecode(done.stderr).strip()}")
        return done.stdout

    def text(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.git(*args, stdin=stdin, env=env)).strip()

    def default_branch(self) -> str:
        """Its name, as far as this clone knows."""
        if origins := self._pointee("refs/remotes/origin/HEAD"):
            return origins.removeprefix("refs/remotes/origin/")
        usual = (name for name in ("main", "master") if self._has_ref(f"refs/heads/{name}"))
        return next(usual, None) or self.current_branch() or "main"

    def current_branch(self) -> str:
        """Its name, which is empty if HEAD is detached."""
        return self._pointee("HEAD").removeprefix("refs/heads/")

    def branch_tip(self, name: str) -> str:
        """The commit of a local branch, or failing that of origin's."""
        return self.resolve(name if self._has_ref(f"refs/heads/{name}") else f"origin/{name}")

    def _pointee(self, ref: str) -> str:
        # In full, since git shortens a name in another way once a tag shares it.
        return os.fsdecode(self.run("symbolic-ref", ref).stdout).strip()

    def _has_ref(self, full_name: str) -> bool:
        return not self.run("show-ref", "--verify", "--quiet", full_name).returncode

    def _as_branch(self, ref: str) -> str:
        """Spell out a branch's name, as git itself would take a tag of that name first."""
        name = re.split("[~^]", ref)[0]
        if _UNAMBIGUOUS.fullmatch(name) or not self._has_ref(f"refs/tags/{name}"):
            return ref
        for prefix in ("refs/heads/", "refs/remotes/"):
            if self._has_ref(prefix + name):
                return prefix + ref
        if self._has_ref(f"refs/remotes/origin/{name}"):
            raise UsageError(
                f"`{name}` is both a tag and a branch of origin. Write `origin/{ref}`, or `tags/{ref}` for the tag."
            )
        return ref

    def is_shallow(self) -> bool:
        return self.text("rev-parse", "--is-shallow-repository") == "true"

    def has(self, commit: str) -> bool:
        return not self.run("cat-file", "-e", f"{commit}^{{commit}}").returncode

    def resolve(self, ref: str) -> str:
        """The commit that `ref` names. A branch comes before a tag of the same name."""
        done = self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{self._as_branch(ref)}^{{commit}}")
        if not done.returncode:
            return done.stdout.decode().strip()
        if ref == "HEAD":
            raise UsageError("This repository has no commit yet. Commit the project first.")
        if self._has_ref(f"refs/remotes/origin/{ref}"):
            raise UsageError(f"There is no branch, tag or commit `{ref}` here. Did you mean `origin/{ref}`?")
        branch, advice = ref.removeprefix("origin/"), "Fetch it first."
        if re.fullmatch(r"\w[\w./-]*", branch) and not re.fullmatch(r"[0-9a-f]{7,}", branch):
            local = f"refs/remotes/{ref}" if branch != ref else branch
            advice = f"Fetch it: `git fetch {'--unshallow ' * self.is_shallow()}origin {branch}:{local}`"
        raise UsageError(f"There is no branch, tag or commit `{ref}` here. {advice}")

    def tree_id(self, commit: str) -> str:
        return self.text("rev-parse", f"{commit}^{{tree}}")

    def merge_base(self, base: str, head: str) -> str:
        """The commit from which `head` differs by just what merging it adds to `base`.

        Where the history has several merge bases, each lacks work that both sides have, so a new commit is made.
        A shallow clone may show only one of them.
        """
        bases = self._merge_bases(base, head)
        if len(bases) == 1 and (bases[0] in (base, head) or not self.is_shallow()):
            return bases[0]
        try:
            tree = self._without_change(base, head)
        except MergeConflict:
            return bases[0]
        if tree == self.tree_id(bases[0]):
            return bases[0]
        return self.commit_tree(tree, *sorted(bases), env=_FIXED_TIME)

    def _without_change(self, base: str, head: str) -> str:
        """The tree of `head`, less what merging it adds to `base`: the step from the merge to the base, replayed."""
        merged = self.commit_tree(self._merged_tree(base, head))
        return self._merged_tree(*(self.commit_tree(f"{side}^{{tree}}", merged) for side in (head, base)))

    def _merge_bases(self, base: str, head: str) -> list[str]:
        done = self.run("merge-base", "--all", base, head)
        if not done.returncode:
            return done.stdout.decode().split()
        if self.is_shallow():
            raise MeasureError(
                "This clone is shallow and does not reach the merge base. Run `git fetch --unshallow`, "
                "or set `fetch-depth: 0` on actions/checkout."
            )
        raise UsageError("The base and this branch share no history. Name the branch that it will be merged into.")

    def entries(self, commit: str, *paths: str) -> list[TreeEntry]:
        """Every file, link and submodule of `commit` at or below `paths`; with none, all of them."""
        listing = self.git(
            "ls-tree", "-r", "-z", "--full-tree", commit, "--", *paths, env={"GIT_LITERAL_PATHSPECS": "1"}
        )
        rows = (os.fsdecode(row).split("\t", 1) for row in listing.split(b"\0") if row)
        return [TreeEntry(path, meta.split()[0], meta.split()[2]) for meta, path in rows]

    def files(self, commit: str) -> frozenset[str]:
        """The paths of a commit's files and links."""
        return frozenset(entry.path for entry in self.entries(commit) if not entry.is_submodule)

    def working_files(self) -> frozenset[str] | None:
        """The paths that `snapshot` would commit, and the submodules' files. None outside a repository."""
        try:
            tracked = self.git("ls-files", "-z", "--cached", "--recurse-submodules").split(b"\0")[:-1]
        except GitError:
            return None
        if not tracked:  # a folder that the repository around it knows nothing of
            return None
        paths = map(os.fsdecode, [*tracked, *self._untracked()])
        return frozenset(path for path in paths if os.path.lexists(f"{self.top}/{path}"))

    def _untracked(self) -> list[bytes]:
        return _authored(self.git("ls-files", "-z", "--others", "--exclude-standard").split(b"\0"))

    def has_unwatched_files(self) -> bool:
        """Whether git takes the index's word for any file: outside a sparse cone, skip-worktree or assume-unchanged."""
        return any(row.startswith((b"S", b"s", b"h")) for row in self.run("ls-files", "-z", "-v").stdout.split(b"\0"))

    def left_out(self, path: str) -> TreeEntry | None:
        """The index's entry for a file that a sparse checkout does not have."""
        if os.path.lexists(self.top / path):
            return None
        try:
            row = self.git("ls-files", "-t", "--stage", "--", f":(literal){path}").split()
        except GitError:  # there may be no repository, or no git
            return None
        return TreeEntry(path, row[1].decode(), row[2].decode()) if row[:1] == [b"S"] else None

    def read(self, commit: str, path: str, limit: int | None = None) -> bytes | None:
        """A regular file's content. A link is not followed, and counts as absent."""
        return self._content(next((entry for entry in self.entries(commit, path) if entry.path == path), None), limit)

    def read_working(self, path: str, limit: int) -> bytes | None:
        """A regular file of the working tree, or of the index if a sparse checkout leaves it out."""
        if (self.top / path).is_file():
            return read_limited(self.top / path, limit, path)
        return self._content(self.left_out(path), limit)

    def _content(self, entry: TreeEntry | None, limit: int | None) -> bytes | None:
        if not (entry and entry.is_file):
            return None
        if limit and int(self.text("cat-file", "-s", entry.blob)) > limit:
            raise TooLarge(entry.path, limit)
        return self.git("cat-file", "blob", entry.blob)

    def export(self, commit: str, destination: Path, pathspec: str) -> list[str]:
        """Write out a commit's own files, and list those that match `pathspec`. `write_commit` adds the rest.

        Unlike `git archive`, this ignores `export-ignore` and `export-subst`.
        """
        destination.mkdir(parents=True, exist_ok=True)
        with temporary_folder() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(destination.absolute())}
            env["GIT_DIR"] = self.text("rev-parse", "--absolute-git-dir")
            there = replace(self, top=destination, env={**self.env, **env})
            options = ("-c", "core.sparseCheckout=false", "-c", "submodule.recurse=false", *_NO_LFS)
            there.git(*options, "read-tree", "--reset", "-u", commit)
            return os.fsdecode(there.git("ls-files", "-z", "--", pathspec)).split("\0")[:-1]

    def submodule(self, module: Submodule) -> "Repo":
        """This checkout's clone of a submodule, which must hold its commit. No address of .gitmodules is opened."""
        places = {
            self.top: f"{module.path}/.git",
            self.top / self.text("rev-parse", "--git-path", "modules"): module.name,
        }
        for parent, name in places.items():
            folder = (parent / name).resolve()
            if folder.is_relative_to(parent.resolve()) and folder.exists():
                clone = Repo(folder.parent, env={"GIT_DIR": str(folder), "GIT_WORK_TREE": str(folder.parent)})
                if clone.has(module.commit):
                    return clone
        raise GitError(
            f"Commit {module.commit[:7]} is not here. Run `git submodule update --init --recursive`, or fetch in it."
        )

    def fetch_large_files(self, commit: str) -> None:
        """Fetch the content of a commit's Git LFS files into the repository's LFS store."""
        self.git("lfs", "fetch", "origin", commit)

    @contextmanager
    def scratch_objects(self) -> Iterator["Repo"]:
        """The same repository, except that new objects go to a temporary folder. For whatever makes a commit."""
        objects = self.top / self.text("rev-parse", "--git-path", "objects")
        with temporary_folder() as scratch:
            Path(scratch, "info").mkdir()
            Path(scratch, "info/alternates").write_bytes(os.fsencode(objects) + b"\n")
            yield replace(self, env={**self.env, "GIT_OBJECT_DIRECTORY": str(scratch)})

    def snapshot(self) -> str:
        """A commit that holds the working tree, untracked files included: HEAD itself when nothing differs."""
        head = self.resolve("HEAD")
        index = self.top / self.text("rev-parse", "--git-path", "index")
        with temporary_folder() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            if index.exists():
                shutil.copy2(index, env["GIT_INDEX_FILE"])
            self.git("add", "--update", "--sparse", env=env)
            self.git("update-index", "--add", "-z", "--stdin", stdin=b"\0".join(self._untracked()), env=env)
            tree = self.text("write-tree", env=env)
        return head if tree == self.tree_id(head) else self.commit_tree(tree, head)

    def merge(self, base: str, head: str) -> str:
        """The commit that merging `head` into `base` would give."""
        if self._merge_bases(base, head) == [base]:
            return head
        return self.commit_tree(self._merged_tree(base, head), base, head)

    def with_files_of(self, commit: str, other: str, paths: Collection[str], written: Mapping[str, bytes]) -> str:
        """A commit in which `paths` are as `other` has them, or absent, and those in `written` have that content."""
        entries = [entry for entry in self.entries(other) if entry.path in paths]
        for path, content in written.items():
            entries.append(TreeEntry(path, "100644", self.text("hash-object", "-w", "--stdin", stdin=content)))
        rows = [f"0 {'0' * len(commit)}\t{path}" for path in paths]
        rows += [f"{entry.mode} {entry.blob}\t{entry.path}" for entry in entries]
        with temporary_folder() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.git("-c", "core.sparseCheckout=false", "read-tree", commit, env=env)
            listing = b"".join(os.fsencode(row) + b"\0" for row in rows)
            self.git("update-index", "--replace", "-z", "--index-info", stdin=listing, env=env)
            return self.commit_tree(self.text("write-tree", env=env), commit)

    def files_with(self, commit: str, words: Collection[str], pathspec: str = ":/*.py") -> list[str]:
        """The files that have any of these words: the Python ones, unless `pathspec` names others."""
        patterns = [part for word in words for part in ("-e", word.replace("\0", ""))]
        found = self.run("grep", "-lzwF", *patterns, commit, "--", pathspec).stdout if words else b""
        return [row.partition(":")[2] for row in os.fsdecode(found).split("\0")[:-1]]

    def _merged_tree(self, base: str, head: str) -> str:
        done = self.run("merge-tree", "--write-tree", base, head)
        if done.returncode == 1:
            raise MergeConflict("This branch conflicts with its base. Merge the base into it and resolve the conflict.")
        if done.returncode:
            raise GitError(f"`git merge-tree` failed (it needs git 2.38 or later): {os.fsdecode(done.stderr).strip()}")
        return done.stdout.split()[0].decode()

    def commit_tree(
        self, tree: str, *parents: str, message: str = "heldout", env: Mapping[str, str] | None = None
    ) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        return self.text("commit-tree", tree, *options, "-m", message, env={**_IDENTITY, **(env or {})})

    def tag(self, name: str, commit: str) -> None:
        """Make an annotated tag, the kind that a plain `git describe` finds, unless git refuses the name."""
        self.run("tag", "--message=heldout", "--", name, commit, env=_IDENTITY)


def object_format(id: str) -> str:
    return "sha256" if len(id) == 64 else "sha1"


def _authored(untracked: list[bytes]) -> list[bytes]:
    """Leave out what a project forgot to ignore: virtual environments, bytecode, install records, other clones.

    A folder of plain hidden cases is left out too, in case its own .gitignore was deleted.
    """
    markers = (b"/pyvenv.cfg", f"/{PRIVATE_MARKER}".encode())
    marked = tuple(os.path.dirname(path) + b"/" for path in untracked if path.endswith(markers))
    return [
        path
        for path in untracked
        if path and not path.startswith(marked) and not path.endswith((b"/", b".pyc")) and b".egg-info/" not in path
    ]
