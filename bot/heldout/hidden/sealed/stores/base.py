"""What every store does."""

from abc import ABC, abstractmethod

from heldout.errors import MeasureError
from heldout.hidden.sealed.contents import digest
from heldout.limited import TooLarge

LARGEST_BLOB = 1_000_000_000  # far above the limit of a set, since it keeps its retired files too


class StoreDown(MeasureError):
    """The store cannot be reached or refuses the credentials, which says nothing about the blob."""


class BlobDamaged(MeasureError):
    """The store answered, and the blob is missing or is not what its name says."""


class Store(ABC):
    """Puts and gets blobs, each named by its SHA-256 digest. None is ever overwritten, so writers cannot collide."""

    @property
    @abstractmethod
    def place(self) -> str:
        """Where the blobs are, for messages."""

    @abstractmethod
    def _read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def _write(self, name: str, blob: bytes) -> None:
        """Write a blob, unless it is already there."""

    def get(self, name: str) -> bytes:
        try:
            blob = self._read(name)
        except TooLarge:
            blob = b""  # no set is that large, so it is damaged
        if blob is None or digest(blob) != name:
            fault = "missing from" if blob is None else "damaged in"
            raise BlobDamaged(
                f"The hidden set's blob {name[:12]} is {fault} {self.place}. Restore it from history or a backup."
            )
        return blob

    def put(self, blob: bytes) -> str:
        """Store a blob and give its name. It is read back, since a lock is about to depend on it."""
        name = digest(blob)
        self._write(name, blob)
        self.get(name)
        return name
