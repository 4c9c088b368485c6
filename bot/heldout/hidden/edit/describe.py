"""A set, and the difference between two, as lines for a maintainer's terminal. Only the counts may be published."""

import difflib
from collections.abc import Iterator, Sequence

from heldout.config import CONFIG_FILE
from heldout.hidden.cases.catalog import Case, count_cases, list_cases
from heldout.hidden.edit.sides import RulesVersion
from heldout.hidden.sealed.changes import compare, file_edits
from heldout.hidden.sealed.contents import RESERVE, CaseSet, Revision, supporting
from heldout.hidden.sealed.versions import Version
from heldout.model.text import plural


def describe_counts(version: Version) -> Iterator[str]:
    cases, lock = version.cases, version.lock
    active, reserve = list_cases(cases.active), count_cases(list_cases(cases.usable_reserve))
    frontier, uncalibrated = (
        count_cases(case for case in active if case.id in ids) for ids in (cases.frontier(), cases.uncalibrated())
    )
    outside = f", {frontier} outside the score" if frontier.least else ""
    yield f"{count_cases(active).of('case')} in use: {uncalibrated} uncalibrated{outside}."
    yield f"{reserve.of('case')} in reserve, {plural(len(cases.archive), 'file')} archived."
    yield f"Version {lock.blob[:12]}, key {lock.key}, kept in {lock.store.url or 'this repository'}."


def describe_set(cases: CaseSet) -> Iterator[str]:
    findings = {
        case: f"{result.finding} ({result.naive.passed}/{result.naive.total}, "
        f"{result.expert.passed}/{result.expert.total}{', provisional' if result.provisional else ''})"
        for case, result in cases.calibrated().items()
    }
    active = []
    for case in list_cases(cases.active):
        finding = findings.get(case.id, "regression" if case.label.regression else "")
        active.append((*_columns(case), f"since {cases.since[case.file]:%Y-%m-%d}", finding))
    yield from _table("In use", active)
    yield from _table("Reserve", [_columns(case, RESERVE) for case in list_cases(cases.usable_reserve)])
    yield from _table("Supporting files", [(path,) for path in supporting(cases.layout)])
    archive = [(file.path, f"{file.since:%Y-%m-%d} to {file.until:%Y-%m-%d}") for file in cases.archive]
    yield from _table("Archive", archive)
    yield from _history("History", cases.history)


def describe_difference(old: RulesVersion, new: RulesVersion) -> Iterator[str]:
    yield f"From {old.name} to {new.name}."
    before, after = (side.version.cases if side.version else None for side in (old, new))
    if old.version and new.version and before and after:
        shared = set(old.version.blobs) & set(new.version.blobs)
        if before == after:
            yield "The hidden set is the same."
        elif old.version.lock.blob not in shared:
            yield "Neither set descends from the other, so this also shows work that only one of them has."
        elif amends := compare(before, after).amends:
            yield f"An amendment: it {', '.join(amends)}."
        else:
            yield "The change to the set needs no approval."
        yield from _history("Sealed since", after.history[len(shared) :])
        yield from _table("Calibration", _calibration_changes(before, after))
    else:
        yield "The hidden set is removed." if before else "The hidden set is new."
    files, new_files = (cases.layout if cases else {} for cases in (before, after))
    for edit in file_edits(files, new_files):
        yield from _patch(edit.path, files.get(edit.path), new_files.get(edit.path))
    if old.config.splitlines() != new.config.splitlines():
        yield from _patch(CONFIG_FILE, old.config, new.config)


def _columns(case: Case, prefix: str = "") -> tuple[str, ...]:
    label = case.label
    return prefix + case.id, case.kind.value, label.category or "", f"issue {label.issue}" if label.issue else ""


def _table(title: str, rows: Sequence[tuple[str, ...]]) -> Iterator[str]:
    if rows:
        yield from ("", title)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "".join(f"  {cell:{width}}" for cell, width in zip(row, widths, strict=True) if width).rstrip()


def _history(title: str, revisions: Sequence[Revision]) -> Iterator[str]:
    if revisions:
        yield from ("", title)
    for revision in revisions:
        author = f", by {revision.author}" if revision.author else ""
        yield f"  {revision.time:%Y-%m-%d}  {' and '.join(revision.steps)}{author}"
        if revision.reason:
            yield from (f"    {line}" for line in f"Reason: {revision.reason}".splitlines())
        for edit in revision.edits:
            written = "edited" if edit.old else "added"
            yield f"    {written if edit.new else 'removed'} {edit.path}"


def _calibration_changes(old: CaseSet, new: CaseSet) -> list[tuple[str, ...]]:
    was, now = ({case: result.finding.value for case, result in side.calibrated().items()} for side in (old, new))
    return [
        (case, f"{was.get(case, 'uncalibrated')} -> {now.get(case, 'uncalibrated')}")
        for case in sorted(was.keys() | now.keys())
        if was.get(case) != now.get(case)
    ]


def _patch(path: str, old: bytes | None, new: bytes | None) -> Iterator[str]:
    yield from ("", f"--- {'/dev/null' if old is None else path}", f"+++ {'/dev/null' if new is None else path}")
    if b"\0" in (old or b"") + (new or b""):
        yield f"Binary: {len(old or b''):,} bytes, then {len(new or b''):,}."
        return
    # Split as bytes: text would also break at form feeds and the like, and hide them from the approver.
    sides = ([line.decode(errors="backslashreplace") for line in (side or b"").splitlines()] for side in (old, new))
    hunks = list(difflib.unified_diff(next(sides), next(sides), lineterm=""))[2:]
    yield from hunks or ["Only line endings differ." if old and new else "An empty file."]
