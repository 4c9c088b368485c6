"""Blobs in a separate git repository, each on a branch of its own: no push can conflict with another."""

import base64
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from heldout.git.repo import Repo
from heldout.hidden.sealed.stores.base import LARGEST_BLOB, Store, StoreDown
from heldout.temporary import temporary_folder

TOKEN_VARIABLE = "HELDOUT_STORE_TOKEN"
_FILE = "set.age"


def _branch(name: str) -> str:
    return f"refs/heads/heldout/{name}"


@dataclass(frozen=True)
class GitStore(Store):
    url: str
    root: Path  # what a relative path is relative to
    env: Mapping[str, str] = field(repr=False)

    @property
    def place(self) -> str:
        return f"the git store {self.url}"

    @property
    def _remote(self) -> str:
        return self.url if ":" in self.url else str(self.root / self.url)

    @contextmanager
    def _scratch(self) -> Iterator[Repo]:
        with temporary_folder() as folder:
            env = {
                "GIT_DIR": str(folder),
                "GIT_ALLOW_PROTOCOL": "file:http:https:ssh",
                "GIT_HTTP_LOW_SPEED_LIMIT": "1",
                "GIT_HTTP_LOW_SPEED_TIME": "30",
            }
            if token := self.env.get(TOKEN_VARIABLE, "").strip():
                # Through the environment: a command line is visible to every user of the machine.
                basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
                at = int(os.environ.get("GIT_CONFIG_COUNT") or 0)  # git inherits these too
                env["GIT_CONFIG_COUNT"] = str(at + 1)
                env[f"GIT_CONFIG_KEY_{at}"] = f"http.{self.url}.extraHeader"
                env[f"GIT_CONFIG_VALUE_{at}"] = f"Authorization: Basic {basic}"
            scratch = Repo(folder, env=env)
            # An empty store shows no id, and is taken to be like the repository that it is for.
            tips = (
                scratch.run("ls-remote", "--", self._remote).stdout or Repo(self.root).run("rev-parse", "HEAD").stdout
            )
            scratch.init(os.fsdecode(tips).partition("\t")[0].strip(), "--bare")
            yield scratch

    def _down(self, verb: str, stderr: bytes) -> StoreDown:
        lines = os.fsdecode(stderr).strip().splitlines() or ["no answer"]
        said = next((line for line in lines if line.startswith(("fatal:", "error:"))), lines[0])
        return StoreDown(
            f"Cannot {verb} {self.place}: {said.partition(': ')[2].rstrip('.') or said}. "
            f"Check that it is up, and that {TOKEN_VARIABLE} or your git credentials give access."
        )

    def _read(self, name: str) -> bytes | None:
        with self._scratch() as scratch:
            done = scratch.run("fetch", "--quiet", "--no-tags", "--", self._remote, _branch(name))
            if not done.returncode:
                return scratch.read("FETCH_HEAD", _FILE, LARGEST_BLOB)
        if b"couldn't find remote ref" in done.stderr:
            return None
        raise self._down("read from", done.stderr)

    def _write(self, name: str, blob: bytes) -> None:
        with self._scratch() as scratch:
            entry = f"100644 blob {scratch.text('hash-object', '-w', '--stdin', stdin=blob)}\t{_FILE}\n"
            commit = scratch.commit_tree(scratch.text("mktree", stdin=entry.encode()), message="Add a sealed set")
            done = scratch.run("push", "--quiet", "--", self._remote, f"{commit}:{_branch(name)}")
        if done.returncode and self._read(name) is None:
            raise self._down("push to", done.stderr)
