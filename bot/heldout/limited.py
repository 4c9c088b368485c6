"""Reading a file that a user supplies, which may be huge, or a device that never ends."""

import os
from pathlib import Path

from heldout.errors import UsageError

_CHUNK = 1 << 20


class TooLarge(UsageError):
    def __init__(self, name: object, limit: int) -> None:
        super().__init__(f"{name} is larger than {limit:,} bytes, which is the most that heldout reads of it.")


def read_limited(path: Path, limit: int, name: str | None = None) -> bytes:
    """A whole file, or `TooLarge` once it is known to have more than `limit` bytes."""
    content = bytearray()
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe or a device
        while max(size, len(content)) <= limit:
            if not (chunk := file.read(_CHUNK)):
                return bytes(content)
            content += chunk
    raise TooLarge(name or path, limit)
