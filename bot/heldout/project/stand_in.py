"""The git repository that a project's code sees: one commit of the files that it sees anyway, under the nearest tag.

The real one may hold credentials, sealed sets, and history that once held cases. No distance from the tag is kept,
so that the base and the merge report one version, and differ only where their code does. Files' content
can be read from it for up to 2,000 files and 20 MB. Above that only the install has it, as storing it is too slow.
"""

import os
import threading
import weakref
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from heldout.git.repo import Repo, TreeEntry, object_format
from heldout.project.tree import walk_tree
from heldout.temporary import temporary_folder

# Storing a file costs more than copying it, and `describe`, `ls-files` and `status` need only its id.
_MOST_STORED_FILES, _MOST_STORED_BYTES = 2000, 20_000_000
# Copies keep a file's size and time of modification, so git finds each of them clean without reading it.
_CONFIG = "[core]\ncheckStat = minimal\ntrustctime = false\ncompression = 0\n"
_VERBATIM = "* -text -filter -ident -working-tree-encoding\n"
_TIME = "@1700000000 +0000"  # so that the same files always give the same commit


@dataclass
class StandIn:
    """One version's repository. It is built when the first copy needs it, and goes when the version does."""

    tag: str | None = None
    submodules: tuple[TreeEntry, ...] = ()
    of_working_tree: bool = False
    object_format: str = "sha1"
    _built: Path | None = None
    _folders: ExitStack = field(default_factory=ExitStack)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def of(cls, repo: Repo, commit: str, *, working_tree: bool = False) -> "StandIn":
        """The nearest tag is one with a digit if there is any, since that is where setuptools-scm reads the version."""
        tags = (
            repo.run("describe", "--tags", "--abbrev=0", *match, commit).stdout for match in (["--match=*[0-9]*"], [])
        )
        tag = next((os.fsdecode(tag).strip() for tag in tags if tag), None)
        has_submodules = not repo.run("cat-file", "-e", f"{commit}:.gitmodules").returncode
        entries = repo.entries(commit) if has_submodules else ()
        return cls(
            tag,
            tuple(entry for entry in entries if entry.is_submodule),
            working_tree,
            object_format(repo.text("rev-parse", commit)),
        )

    def shared(self, tree: Path, committed: Collection[str] | None) -> Path:
        """The git folder that all copies share. `tree` is a copy in which nothing has run yet."""
        with self._lock:
            if self._built is None:
                weakref.finalize(self, self._folders.close)
                folder = self._folders.enter_context(temporary_folder()) / ".git"
                self.build(folder, tree, committed, whole=False)
                self._built = folder
            return self._built

    def close(self) -> None:
        """Remove the shared folder now. The working tree's has no end of its own, and goes with its last use."""
        self._folders.close()

    def build(self, folder: Path, tree: Path, committed: Collection[str] | None, *, whole: bool = True) -> None:
        """Make the git folder `folder`. Unless it is to be `whole`, a large tree's content is left out."""
        sizes = self._sizes(tree, committed)
        stored = whole or (len(sizes) <= _MOST_STORED_FILES and sum(sizes.values()) <= _MOST_STORED_BYTES)
        repo = _new_repository(folder, tree, self.object_format)
        paths = b"".join(os.fsencode(path) + b"\0" for path in sizes)
        links = [f"--cacheinfo\0{entry.mode},{entry.blob},{entry.path}".split("\0") for entry in self.submodules]
        options = [*([] if stored else ["--info-only"]), *(word for link in links for word in link)]
        repo.git("update-index", "--add", "--replace", *options, "-z", "--stdin", stdin=paths)
        commit = repo.commit_tree(repo.text("write-tree", "--missing-ok"))
        (folder / "refs/heads/main").write_text(f"{commit}\n")
        if self.tag:
            repo.tag(self.tag, commit)

    def _sizes(self, tree: Path, committed: Collection[str] | None) -> dict[str, int]:
        """The size of each file that the commit is to hold. A submodule's are its own, as in the real repository."""
        inner = tuple(f"{entry.path}/" for entry in self.submodules)
        return {
            path: entry.stat(follow_symlinks=False).st_size
            for path, entry in walk_tree(tree, committed or ())
            if (committed is None or path in committed)
            and not (entry.is_dir(follow_symlinks=False) or path.startswith(inner))
        }


def _new_repository(folder: Path, tree: Path, format: str) -> Repo:
    """An empty repository that takes nothing from this machine's settings, or from the tree's attributes."""
    for name in ("objects", "refs/heads", "info"):
        (folder / name).mkdir(parents=True)
    config = _CONFIG + (
        "" if format == "sha1" else f"repositoryFormatVersion = 1\n[extensions]\nobjectFormat = {format}\n"
    )
    for name, text in {"HEAD": "ref: refs/heads/main\n", "config": config, "info/attributes": _VERBATIM}.items():
        (folder / name).write_text(text)
    places = {"GIT_DIR": folder, "GIT_WORK_TREE": tree, "GIT_INDEX_FILE": folder / "index"}
    env = {name: str(path) for name, path in places.items()}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}
    return Repo(tree, env=env | {"GIT_AUTHOR_DATE": _TIME, "GIT_COMMITTER_DATE": _TIME})
