"""Refuted properties, each with its counterexample. One stays refuted until its function changes."""

import contextlib
import json
from pathlib import Path
from typing import Any

from heldout.atomic import write_atomically
from heldout.errors import UsageError

FORMAT = 1


class RefutedProperties:
    def __init__(self, file: Path | None) -> None:
        """Read those stored in `file`. With no file, they last for one run."""
        self._file = file
        self._functions: dict[str, dict[str, Any]] = _read(file) if file else {}

    def has(self, function: str, digest: str, check: str) -> bool:
        known = self._functions.get(function)
        return known is not None and known["digest"] == digest and check in known["refuted"]

    def add(self, function: str, digest: str, check: str, counterexample: str) -> None:
        if self._functions.get(function, {}).get("digest") != digest:
            self._functions[function] = {"digest": digest, "refuted": {}}
        self._functions[function]["refuted"][check] = counterexample

    def save(self) -> None:
        if self._file and self._functions:
            with contextlib.suppress(OSError):  # the next run will have to find them again
                self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                stored = {"format": FORMAT, "functions": self._functions}
                write_atomically(self._file, json.dumps(stored, indent=1).encode() + b"\n")


def _read(file: Path) -> dict[str, dict[str, Any]]:
    try:
        stored = json.loads(file.read_bytes())
        if stored["format"] != FORMAT:
            raise UsageError(
                f"{file} has format {stored['format']}, which needs another release of heldout. "
                "Delete it, or give --no-cache."
            )
        return {
            name: {"digest": entry["digest"], "refuted": dict(entry["refuted"])}
            for name, entry in stored["functions"].items()
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}  # missing or damaged: the next run finds them again
