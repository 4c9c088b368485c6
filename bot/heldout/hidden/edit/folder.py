"""A folder of plain cases on a maintainer's machine."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from heldout.atomic import write_atomically
from heldout.errors import PrivateError, UsageError
from heldout.git.repo import PRIVATE_MARKER
from heldout.hidden.sealed.contents import Files
from heldout.limited import read_limited

MARKER_FORMAT = 1
ARCHIVE_MARKER = f"{PRIVATE_MARKER}-archive"  # in a folder of retired files, which is no part of the layout
MAX_FILES, MAX_BYTES = 10_000, 20_000_000
# What tools and editors leave behind. Sealing it would turn a plain addition into an amendment.
_LITTER = (
    *(".git", ".gitignore", f"{PRIVATE_MARKER}*", "__pycache__", "*.pyc", ".*_cache", ".hypothesis", ".coverage"),
    *(".DS_Store", "._*", "Thumbs.db", ".idea", ".vscode", "*~", ".*.sw?", ".#*", "#*#", ".*.heldout-tmp"),
)


@dataclass(frozen=True)
class Origin:
    """What a folder was last in step with."""

    set_id: str
    blobs: tuple[str, ...]  # that version and all before it


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if any(fnmatchcase(path.name, pattern) for pattern in _LITTER) or (path / ARCHIVE_MARKER).is_file():
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise PrivateError(f"{path} is a link or a special file. A hidden set holds plain files: copy it in.")
        if any("\ud800" <= letter <= "\udfff" for letter in path.name):
            raise PrivateError(f"The name of {path} is not UTF-8. Rename it.")
        yield from _walk(path) if path.is_dir() else (path,)


def read_folder(folder: Path) -> Files:
    """Every file of a folder of cases, `reserve/` included: `CaseSet.with_layout` tells them apart."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name the folder that holds the cases.")
    files: dict[str, bytes] = {}
    size = 0
    for path in _walk(folder):
        size += path.stat().st_size
        if size > MAX_BYTES or len(files) == MAX_FILES:
            limit = f"{MAX_BYTES:,} bytes" if size > MAX_BYTES else f"{MAX_FILES:,} files"
            raise UsageError(f"{folder} holds more than {limit}, the limit for a hidden set. Keep only cases in it.")
        files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files


def update_folder(folder: Path, old: Files, new: Files) -> None:
    """Turn a folder that holds `old` into one that holds `new`."""
    for path in old.keys() - new.keys():
        (folder / path).unlink()
        for parent in Path(path).parents[:-1]:  # a file may be about to take an emptied folder's name
            with contextlib.suppress(OSError):
                (folder / parent).rmdir()
    for path, content in new.items():
        if old.get(path) != content:
            write_atomically(folder / path, content)


def read_origin(folder: Path) -> Origin | None:
    """What the folder's marker records, or None if it was made by hand and never sealed."""
    marker = folder / PRIVATE_MARKER
    if not marker.exists() or not (content := read_limited(marker, MAX_BYTES).strip()):
        return None
    try:
        record = json.loads(content)
        if (version := int(record["format"])) != MARKER_FORMAT:
            raise UsageError(f"{marker} has format {version}, which needs another release of heldout.")
        return Origin(str(record["set_id"]), tuple(map(str, record["blobs"])))
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise UsageError(f"{marker} is damaged. Open the set into a new folder, and copy your edits there.") from None


def write_origin(folder: Path, origin: Origin) -> None:
    record = {"format": MARKER_FORMAT, **asdict(origin)}
    write_atomically(folder / PRIVATE_MARKER, json.dumps(record, indent=1).encode() + b"\n")
