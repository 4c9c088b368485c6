"""The retired files in an opened folder. They are there to be read: sealing neither takes them in nor drops them."""

import shutil
from collections import Counter
from pathlib import Path, PurePosixPath

from heldout.errors import ExitCode, PrivateError
from heldout.hidden.edit.folder import ARCHIVE_MARKER, read_folder, update_folder
from heldout.hidden.sealed.contents import CaseSet, Files

_NAME = "archive"


class ArchiveMisused(PrivateError):
    exit_code = ExitCode.REFUSED


def write_archive(folder: Path, cases: CaseSet) -> Path:
    """Write the retired files into a folder that has just been opened, and say where."""
    for earlier in _archives(folder):
        shutil.rmtree(earlier)
    name = _NAME
    while _uses(cases.layout, name):  # a set may keep cases of its own under that name
        name += "_"
    (folder / name).mkdir(exist_ok=True)
    (folder / name / ARCHIVE_MARKER).touch()  # first, so that an interruption leaves nothing that looks like a case
    update_folder(folder / name, {}, _laid_out(cases))
    return folder / name


def check_archive(folder: Path, files: Files, cases: CaseSet) -> None:
    """Refuse work that sealing would pass over, and retired files that it would take in. `files` are what it takes."""
    retired, layout = {file.content for file in cases.archive}, cases.layout
    for archive in _archives(folder):
        for path, content in read_folder(archive).items():
            if content not in retired:
                raise ArchiveMisused(
                    f"{archive / path} is new or edited, and nothing in {archive} is sealed. "
                    f"Move it up into {folder} to use it, or delete it."
                )
    for path, content in files.items():
        if path.partition("/")[0].rstrip("_") == _NAME and content in retired and path not in layout:
            raise ArchiveMisused(
                f"{folder / path} is a retired file, and sealing would put it to use again. "
                "Move it out of that folder if you mean to, or else delete it."
            )


def make_way(folder: Path, layout: Files) -> None:
    """Remove checked retired files whose folder's name the set has since taken, as they would hide its own files."""
    for archive in _archives(folder):
        if _uses(layout, archive.name):
            shutil.rmtree(archive)


def _archives(folder: Path) -> list[Path]:
    return sorted(marker.parent for marker in folder.glob(f"**/{ARCHIVE_MARKER}") if marker.parent != folder)


def _uses(layout: Files, name: str) -> bool:
    return any(path.partition("/")[0] == name for path in layout)


def _laid_out(cases: CaseSet) -> Files:
    """The last file that was retired from a path has that path. Those before it are `name~1.yml`, `name~2.yml`."""
    files, later = {}, Counter[str]()
    for file in reversed(cases.archive):
        path = PurePosixPath(file.path)
        files[str(path.with_stem(f"{path.stem}~{later[file.path]}") if later[file.path] else path)] = file.content
        later[file.path] += 1
    return files
