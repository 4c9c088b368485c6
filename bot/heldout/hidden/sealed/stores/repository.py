"""Blobs beside the lock, in the project's own repository."""

from dataclasses import dataclass

from heldout.atomic import write_atomically
from heldout.git.repo import Repo
from heldout.hidden.sealed.lock import BLOBS
from heldout.hidden.sealed.stores.base import LARGEST_BLOB, Store


def blob_path(name: str) -> str:
    return f"{BLOBS}/{name}.age"


@dataclass(frozen=True)
class RepositoryStore(Store):
    repo: Repo
    commit: str | None = None  # None: the working tree, which is also where blobs are put
    place = f"{BLOBS}/"

    def _read(self, name: str) -> bytes | None:
        path = self.repo.in_project(blob_path(name))
        if self.commit:
            return self.repo.read(self.commit, path, LARGEST_BLOB)
        return self.repo.read_working(path, LARGEST_BLOB)

    def _write(self, name: str, blob: bytes) -> None:
        file = self.repo.root / blob_path(name)
        if not file.exists():
            write_atomically(file, blob)
