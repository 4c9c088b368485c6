"""What changed between two versions of a set, judged from their content alone."""

from dataclasses import dataclass

from heldout.errors import PrivateError
from heldout.hidden.cases.catalog import altered_cases, list_cases
from heldout.hidden.sealed.contents import (
    Amendment,
    CaseSet,
    FileEdit,
    Files,
    HistoryStep,
    digest,
    holds_cases,
    next_seed,
)
from heldout.model.text import plural


@dataclass(frozen=True)
class SetChange:
    steps: tuple[HistoryStep, ...]
    amends: tuple[str, ...]  # each way in which it is an amendment, such as "edits 1 hidden file"; safe to publish
    retired: frozenset[str]  # active files that a rotation archived; private


def file_edits(old: Files, new: Files) -> tuple[FileEdit, ...]:
    return tuple(
        FileEdit(path, digest(old[path]) if path in old else None, digest(new[path]) if path in new else None)
        for path in sorted(old.keys() | new.keys())
        if old.get(path) != new.get(path)
    )


def compare(old: CaseSet, new: CaseSet) -> SetChange:
    """Take out whatever is a rotation, an addition or a calibration. Anything left is an amendment."""
    retired, brought = _moves(old, new)
    layout = new.layout
    rotated = old.rotated(retired, brought, new.seeded)
    rest = file_edits(rotated.layout, layout)
    added = [holds_cases(edit.path, layout[edit.path]) for edit in rest if edit.old is None]
    counts = (
        ("edits", "hidden file", sum(1 for edit in rest if edit.old and edit.new)),
        ("removes or moves", "hidden file", sum(1 for edit in rest if edit.new is None)),
        ("adds", "hidden support file", added.count(False)),
    )
    amends = [f"{verb} {plural(count, noun)}" for verb, noun, count in counts if count]
    if new.amendments[: len(rotated.amendments)] != rotated.amendments:
        amends.append("drops cases that an earlier amendment keeps in force")
    try:
        amends += _rotation_faults(old, new, retired, brought)
        if not amends:  # an edit also alters cases and makes results lapse, and has been counted
            amends += _side_effects(old, new, retired)
    except PrivateError:
        amends.append("changes a set whose cases cannot all be read")
    steps = {
        HistoryStep.ADDITION: any(added) or (brought and not retired),
        HistoryStep.CALIBRATION: new.calibrations != old.calibrations,
        HistoryStep.ROTATION: retired or new.seed != old.seed,
        HistoryStep.AMENDMENT: amends,
    }
    return SetChange(tuple(step for step, taken in steps.items() if taken), tuple(amends), retired)


def amendments_after(old: CaseSet, new: CaseSet) -> tuple[Amendment, ...]:
    """The record for `new`, whose history is complete: that of `old`, and all that lies between them as one more."""
    rotated = old.rotated(*_moves(old, new), new.seeded)
    was, layout = rotated.layout, new.layout
    in_use = file_edits(rotated.active, new.active)
    if all(edit.old is None and holds_cases(edit.path, layout[edit.path]) for edit in in_use):
        return rotated.amendments
    before = {edit.path: was.get(edit.path) for edit in file_edits(was, layout)}
    return (*rotated.amendments, Amendment(len(new.history) - 1, before))


def _moves(old: CaseSet, new: CaseSet) -> tuple[frozenset[str], frozenset[str]]:
    """Files of cases that went, unchanged, from use to the archive and from the reserve into use."""
    retired = frozenset(
        file.path
        for file in new.archive[len(old.archive) :]
        if holds_cases(file.path, file.content) and old.active.get(file.path) == file.content
    )
    brought = frozenset(
        path
        for path, content in old.reserve.items()
        if holds_cases(path, content)
        and (path not in old.active or path in retired)
        and new.active.get(path) == content
        and path not in new.reserve
    )
    return retired, brought


def _rotation_faults(old: CaseSet, new: CaseSet, retired: frozenset[str], brought: frozenset[str]) -> list[str]:
    known, reseeded = len(old.archive), new.seed != old.seed
    kept = old.active.keys() & new.active.keys() - retired
    faults = {
        "rewrites the archive": new.archive[:known] != old.archive or len(new.archive) != known + len(retired),
        # Only what the old set held in reserve counts, so new and easy cases cannot push out hard ones.
        "retires more cases than the reserve replaces": retired
        and (not brought or _count(old.active, retired) > _count(old.usable_reserve, brought)),
        "changes the age of cases": any(new.since.get(path) != old.since.get(path) for path in kept)
        or (new.seeded != old.seeded and not reseeded),
        "picks its own seed for oracle cases": reseeded and new.seed != next_seed(old.seed),
    }
    return [fault for fault, holds in faults.items() if holds]


def _side_effects(old: CaseSet, new: CaseSet, retired: frozenset[str]) -> list[str]:
    """What happens to the cases that stay, though their files are untouched."""
    if (old.active, old.calibrations) == (new.active, new.calibrations):
        return []
    staying = [case for case in list_cases(old.active) if case.file not in retired]
    if altered := altered_cases(staying, list_cases(new.active)):
        return [f"changes what {plural(len(altered), 'case')} can import"]
    lost = old.calibrated().keys() - new.calibrated().keys()
    effects = {
        "takes cases out of the score": new.frontier() - old.frontier(),
        # A policy can keep uncalibrated cases out of the score.
        "drops calibration results": any(case.id in lost for case in staying),
    }
    return [effect for effect, holds in effects.items() if holds]


def _count(files: Files, paths: frozenset[str]) -> int:
    return sum(case.count.least for case in list_cases(files) if case.file in paths)
