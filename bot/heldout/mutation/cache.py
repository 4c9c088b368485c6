"""Verdicts from earlier runs. They are used only while nothing that a test could depend on has changed."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import heldout
from heldout.model.report import fields_of
from heldout.project.interpreter import editable_roots
from heldout.project.project import Project
from heldout.project.user_cache import cache_folder
from heldout.sandbox.isolation import Isolation

CACHE_FORMAT = 3
_KEPT = 8  # states of one project, so that switching branches and back costs nothing
_OWN_OUTPUT = (
    b'{\n "format": 1,\n "verdict"',
    b"<!-- heldout",
    b"<!doctype html><!-- heldout",
    b'{\n "version": "2.1.0",\n "runs": [\n  {\n   "tool": {\n    "driver": {\n     "name": "heldout"',
    b'{\n "schemaVersion": "2",\n "framework": {\n  "name": "heldout"',
)
_HASHED_WHOLE = 1 << 24
# Set anew by shells and terminals, and read by no test.
_VOLATILE = ("_", "OLDPWD", "PWD", "SHLVL", "COLUMNS", "LINES", "PYTEST_CURRENT_TEST")


def _stat_mark(path: str) -> str:
    """The change time moves with every write, and nothing can set it back."""
    try:
        info = os.stat(path)
    except OSError:
        return f"{path}:absent"
    return f"{path}:{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}"


def _tree_marks(project: Project) -> Iterator[bytes]:
    for path, entry in project.walk():
        if entry.is_dir(follow_symlinks=False):
            yield os.fsencode(path)
        elif entry.is_symlink():
            yield os.fsencode(f"{path}:{os.readlink(entry)}")
            if not Path(entry).resolve().is_relative_to(project.tree.resolve()):
                yield from _installed_marks(Path(entry))
        elif entry.stat().st_size > _HASHED_WHOLE or not os.access(entry, os.R_OK):
            yield os.fsencode(_stat_mark(entry.path))
        elif not (content := Path(entry).read_bytes()).startswith(_OWN_OUTPUT):
            yield os.fsencode(f"{path}:{entry.stat().st_mode}:") + hashlib.blake2b(content).digest()


def _installed_marks(top: Path) -> Iterator[bytes]:
    if not top.is_dir():
        yield os.fsencode(_stat_mark(str(top)))
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if name not in ("__pycache__", ".git"))
        yield os.fsencode("\0".join(_stat_mark(f"{folder}/{name}") for name in sorted(files)))


def fingerprint(project: Project, settings: object) -> str:
    """A digest of the project's files, interpreter and packages, the environment, heldout itself, and `settings`."""
    interpreter = project.interpreter
    variables = [] if project.isolation is Isolation.SANDBOX else sorted(os.environ.items())
    facts = [CACHE_FORMAT, project.folder, project.isolation, settings, _stat_mark(str(interpreter.executable))]
    facts += [project.environment.config, project.environment.variables, project.git and project.git.tag]
    digest = hashlib.blake2b(ascii([*facts, [pair for pair in variables if pair[0] not in _VOLATILE]]).encode())
    extra = [Path(path).absolute() for path in dict(variables).get("PYTHONPATH", "").split(":") if path]
    roots = [*editable_roots(interpreter.site_packages), *extra]
    outside = [*interpreter.site_packages, *(root for root in roots if not root.is_relative_to(project.top))]
    marks = [_tree_marks(project), *map(_installed_marks, [*outside, Path(heldout.__file__).parent])]
    for group in marks:
        for mark in group:
            digest.update(mark + b"\0")
    return digest.hexdigest()[:32]


def _line(record: bytes) -> bytes:
    return b"%s %08x\n" % (record, zlib.crc32(record))


def _sound_entries(path: Path) -> list[dict[str, Any]]:
    """Read up to the first damaged line, and cut the file there: a lost line may have limited later ones."""
    entries, length = [], 0
    for line in path.read_bytes().splitlines(keepends=True):
        record = line.rpartition(b" ")[0]
        if not record or line != _line(record):
            os.truncate(path, length)
            break
        entries.append(json.loads(record))
        length += len(line)
    return entries


class Cache:
    """One file of JSON lines for each fingerprint. A line is written whole, so a killed run keeps what it finished."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.entries: list[dict[str, Any]] = []
        if path is None:
            return
        with suppress(OSError):
            self.entries = _sound_entries(path)
        inputs = [mark for entry in self.entries for mark in entry.get("inputs", ())]
        if any(_stat_mark(path) != mark for path, mark in inputs):
            self.entries = []
            with suppress(OSError):
                path.unlink()

    @classmethod
    def open(cls, project: Project, settings: object) -> "Cache":
        folder = cache_folder(project.top)
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for old in sorted(folder.glob("*.jsonl"), key=lambda file: file.stat().st_mtime)[:-_KEPT]:
                old.unlink()
        return cls(folder / f"{fingerprint(project, settings)}.jsonl")

    def add(self, entry: dict[str, Any]) -> None:
        if self._path:
            # A cache that cannot be written only costs time.
            with suppress(OSError), self._path.open("ab", buffering=0) as file:
                file.write(_line(json.dumps(entry, default=fields_of).encode()))

    def depend_on(self, paths: Iterable[str]) -> None:
        """Make the entries depend on files outside the project that the tests read."""
        self.add({"inputs": [(path, _stat_mark(path)) for path in sorted(paths)]})

    def disable(self) -> None:
        self._path, self.entries = None, []
