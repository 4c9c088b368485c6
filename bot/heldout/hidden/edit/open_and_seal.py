"""Opening the set into a folder and sealing a folder back, without undoing anyone's work."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from heldout.config import load_config
from heldout.errors import ExitCode, PrivateError, RefusedError
from heldout.hidden.cases.catalog import list_cases
from heldout.hidden.edit.archive import check_archive, make_way
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.edit.folder import Origin, read_folder, read_origin, update_folder, write_origin
from heldout.hidden.edit.privacy import check_folder, protect_folder
from heldout.hidden.sealed.contents import RESERVE, Files, digest, now
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.lock import policy_digest
from heldout.hidden.sealed.versions import Version
from heldout.model.text import plural


class StaleFolder(PrivateError):
    exit_code = ExitCode.REFUSED


def open_folder(editor: SetEditor, folder: Path) -> Version:
    """Write the set into a new or empty folder, or over one in which nothing would be lost."""
    version = editor.current()
    check_folder(editor.repo, folder)
    present = read_folder(folder) if folder.exists() else {}
    check_archive(folder, present, version.cases)
    sealed = _ever_sealed(version)
    if unsealed := [path for path, content in present.items() if (path, digest(content)) not in sealed]:
        raise StaleFolder(
            f"{folder} holds work that is not in the set ({_some(unsealed)}). Seal it first, or open into a new folder."
        )
    if _reverts(present, read_origin(folder), version):
        raise RefusedError(f"{folder} has been edited since it was opened. Seal it first, or open into a new folder.")
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    protect_folder(folder)
    # Until every file is there the folder is older than any version, so half of one cannot be sealed.
    write_origin(folder, Origin(version.lock.set_id, ()))
    make_way(folder, version.cases.layout)
    update_folder(folder, present, version.cases.layout)
    _remember(folder, version)
    return version


def seal_folder(
    editor: SetEditor, folder: Path, *, reason: str | None = None, merge: bool = False
) -> tuple[Version, Version]:
    """Seal a folder. Gives the versions before and after, which are the same when there was nothing to seal."""
    previous = editor.current()
    check_folder(editor.repo, folder)
    files = read_folder(folder)
    origin = read_origin(folder)
    protect_folder(folder)
    _check_files(folder, files, editor.keys)
    check_archive(folder, files, previous.cases)
    if origin is None or origin.set_id != previous.lock.set_id:
        if not reason:
            _check_unknown_age(folder, files, previous)
        layout = files
    else:
        layout = _catch_up(folder, files, origin, previous, merge=merge)
    cases = previous.cases.with_layout(layout, now())
    list_cases(cases.active)
    try:
        list_cases(cases.usable_reserve)
    except PrivateError as error:
        raise PrivateError(f"In the reserve: {error.private}") from None

    config = load_config(editor.repo.root)
    # Only a seal with a reason signs the policy: adding a case must not vouch for someone else's edit of it.
    policy = policy_digest(config) if reason else previous.lock.policy
    lock = replace(previous.lock, store=config.hidden.store, policy=policy)
    make_way(folder, layout)
    update_folder(folder, files, layout)
    _remember(folder, previous)
    if (cases.layout, lock) == (previous.cases.layout, previous.lock) and reason in (None, cases.history[-1].reason):
        return previous, previous
    version = editor.save(previous, cases, reason=reason, lock=lock)
    _remember(folder, version)
    return previous, version


def _check_files(folder: Path, files: Files, keys: Keys) -> None:
    for path, content in files.items():
        if any(key.secret.encode() in content for key in keys.held):
            raise PrivateError(f"{folder / path} holds the key, which the code under test could read. Move it out.")
        if path.startswith(RESERVE * 2):
            raise PrivateError(f"{folder / path} is in a reserve within the reserve. Rename the inner folder.")


def _remember(folder: Path, version: Version) -> None:
    if os.access(folder, os.W_OK):
        write_origin(folder, Origin(version.lock.set_id, version.blobs))


def _ever_sealed(version: Version) -> set[tuple[str, str | None]]:
    return {(edit.path, edit.new) for revision in version.cases.history for edit in revision.edits}


def _reverts(files: Files, origin: Origin | None, version: Version) -> bool:
    """Whether a folder that holds only sealed content has been edited all the same, by deleting or restoring files."""
    if origin is None or not origin.blobs or origin.blobs[-1] not in version.blobs or not files:
        return False
    then = version.cases.digests_at(version.blobs.index(origin.blobs[-1]))
    return then != {path: digest(files[path]) for path in files}


def _check_unknown_age(folder: Path, files: Files, version: Version) -> None:
    """Refuse a folder made by hand if its files show that it is behind. It has no record of its age."""
    current, sealed = version.cases.layout, _ever_sealed(version)
    missing = [path for path in current if path not in files]
    older = [path for path in files if files[path] != current.get(path) and (path, digest(files[path])) in sealed]
    if missing or older:
        fault = f"lacks {_some(missing)}" if missing else f"holds an older version of {_some(older)}"
        raise StaleFolder(
            f"The folder {folder} was not opened from this set, and {fault}. Run `heldout hidden open` into a new one "
            "and add your cases there. If you do mean to replace the set's files, say why with --reason."
        )


def _catch_up(folder: Path, files: Files, origin: Origin, version: Version, *, merge: bool) -> Files:
    """The folder's files, with whatever the set gained since the two were last in step."""
    before: dict[str, str | None] = {}
    for blob, revision in zip(version.blobs, version.cases.history, strict=True):
        if blob not in origin.blobs:
            for edit in revision.edits:
                before.setdefault(edit.path, edit.old)
    theirs = version.cases.layout
    behind = {path for path in before if files.get(path) != theirs.get(path)}
    if behind and not merge:
        raise StaleFolder(
            f"{folder} is older than the current set: sealing it would undo changes to {_some(behind)}. "
            "Add --merge to keep both those and yours."
        )
    if both := [path for path in behind if before[path] != (digest(files[path]) if path in files else None)]:
        raise StaleFolder(
            f"Both {folder} and the current set changed {_some(both)}. "
            "Run `heldout hidden open` into a new folder, and make your edit again there."
        )
    kept = {path: content for path, content in files.items() if path not in behind}
    return {**kept, **{path: theirs[path] for path in behind if path in theirs}}


def _some(paths: Collection[str]) -> str:
    return min(paths) + (f" and {plural(len(paths) - 1, 'other file')}" if len(paths) > 1 else "")
