"""The hidden set, as it is inside its blob. None of it may be published.

The readers of case files are imported late: every check loads this module, and most never read a case.
"""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from heldout.config.hidden import HiddenConfig
from heldout.model.score import Score
from heldout.project.layout import is_test_file

RESERVE = "reserve/"
FEWEST_RUNS, USUAL_RUNS = 5, 10  # of each side of a calibration
Files = Mapping[str, bytes]  # by relative path, with forward slashes


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def holds_cases(path: str, content: bytes) -> bool:
    """Whether a file holds cases. Any other supports them: a conftest.py, a helper, a reference, data."""
    from heldout.hidden.cases.data_cases import is_case_file

    return is_test_file(path) or is_case_file(path, content)


def supporting(files: Files) -> dict[str, bytes]:
    return {path: content for path, content in files.items() if not holds_cases(path, content)}


def next_seed(seed: str) -> str:
    """The next seed. They form a chain, so that a rotation cannot pick one that a known defect survives."""
    return digest(f"heldout/1/seed/{seed}".encode())


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class _Stored:
    """A record whose fields are the stored format. An unknown one is an error, as resealing would drop it."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {
        "extra": "forbid",
        "ser_json_bytes": "base64",
        "val_json_bytes": "base64",
    }


class CalibrationFinding(StrEnum):
    DISCRIMINATES = "discriminates"
    TELEGRAPHED = "telegraphed"
    FRONTIER = "frontier"  # kept and run, but outside the score and the gate
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Calibration(_Stored):
    digest: str  # the case's own when it was measured; the result lapses once they differ
    naive: Score
    expert: Score
    finding: CalibrationFinding
    measured: datetime

    @property
    def provisional(self) -> bool:
        return min(self.naive.total, self.expert.total) < USUAL_RUNS


@dataclass(frozen=True)
class Retired(_Stored):
    path: str
    content: bytes = field(repr=False)
    since: datetime
    until: datetime


class HistoryStep(StrEnum):
    START = "start"
    ADDITION = "addition"
    CALIBRATION = "calibration"
    ROTATION = "rotation"
    REKEY = "rekey"
    AMENDMENT = "amendment"
    POLICY = "policy"  # signs another policy than the revision before
    NOTE = "note"  # only records a reason


@dataclass(frozen=True)
class FileEdit(_Stored):
    path: str  # as laid out in a folder
    old: str | None  # digests; None where the file is absent
    new: str | None


@dataclass(frozen=True)
class Revision(_Stored):
    """One seal. `steps` is for people to read: the guard compares the sets themselves."""

    parent: str | None  # the blob that this one followed
    time: datetime
    author: str  # git's user.name, which proves nothing
    key: str
    steps: tuple[HistoryStep, ...]
    reason: str | None = None
    edits: tuple[FileEdit, ...] = ()


@dataclass(frozen=True, repr=False)
class Amendment(_Stored):
    """What an amendment replaced. Those cases stay in force until the base passes the new ones."""

    revision: int  # the place in the history of its last seal
    before: Mapping[str, bytes | None]  # the files that it changed, as laid out in a folder; None where it added one

    def undone(self, layout: Files) -> Files:
        return {path: content for path, content in {**layout, **self.before}.items() if content is not None}

    def without(self, paths: Collection[str]) -> "Amendment":
        return replace(self, before={path: content for path, content in self.before.items() if path not in paths})


@dataclass(frozen=True, repr=False)
class CaseSet(_Stored):
    seed: str  # hexadecimal; oracle inputs come from it
    seeded: datetime
    active: Files = field(default_factory=dict)
    reserve: Files = field(default_factory=dict)  # by the paths that the files will have once in use
    archive: tuple[Retired, ...] = ()
    since: Mapping[str, datetime] = field(default_factory=dict)  # when each active file came into use
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)  # by case id; read with `calibrated`
    history: tuple[Revision, ...] = ()
    amendments: tuple[Amendment, ...] = ()  # oldest first

    @property
    def layout(self) -> Files:
        """The files as a maintainer's folder holds them."""
        return {**self.active, **{RESERVE + path: content for path, content in self.reserve.items()}}

    @property
    def usable_reserve(self) -> Files:
        """The reserve as it will run: beside the supporting files that are in use."""
        return {**supporting(self.active), **self.reserve} if self.reserve else {}

    @property
    def key_ids(self) -> frozenset[str]:
        """Every key that the set has been sealed to."""
        return frozenset(revision.key for revision in self.history)

    def digests_at(self, revision: int) -> dict[str, str]:
        """The files that the set was laid out as after that place in its history."""
        edits = {edit.path: edit.new for each in self.history[: revision + 1] for edit in each.edits}
        return {path: name for path, name in edits.items() if name}

    def calibrated(self) -> dict[str, Calibration]:
        """The results of active cases that have not lapsed, by case id."""
        from heldout.hidden.cases.catalog import list_cases

        digests = {case.id: case.digest for case in list_cases(self.active)} if self.calibrations else {}
        return {case: result for case, result in self.calibrations.items() if result.digest == digests.get(case)}

    def frontier(self) -> frozenset[str]:
        """Ids of the cases that calibration has taken out of the score and the gate."""
        return self.found_to_be(CalibrationFinding.FRONTIER)

    def found_to_be(self, finding: CalibrationFinding) -> frozenset[str]:
        return frozenset(case for case, result in self.calibrated().items() if result.finding is finding)

    def uncalibrated(self) -> frozenset[str]:
        """Ids of the cases with no result, but for regression cases, which need none."""
        from heldout.hidden.cases.catalog import list_cases

        calibrated = self.calibrated()
        cases = list_cases(self.active)
        return frozenset(case.id for case in cases if not case.label.regression and case.id not in calibrated)

    def unscored(self, policy: HiddenConfig) -> frozenset[str]:
        """Ids of the cases that run, but outside the score and the gate."""
        return self.frontier() if policy.score_uncalibrated else self.frontier() | self.uncalibrated()

    def with_layout(self, layout: Files, time: datetime) -> "CaseSet":
        """The set with a folder's files. An edited one keeps its age: its unchanged cases are as worn as they were."""
        active = {path: content for path, content in layout.items() if not path.startswith(RESERVE)}
        reserve = {path.removeprefix(RESERVE): content for path, content in layout.items() if path not in active}
        since = {path: self.since.get(path, time) for path in active}
        return replace(self, active=active, reserve=reserve, since=since)

    def rotated(
        self, retire: frozenset[str], bring: frozenset[str], time: datetime, *, reseed: bool = True
    ) -> "CaseSet":
        """Archive the active files `retire`, put the reserve files `bring` to use, and move to the next seed."""
        kept = {path: content for path, content in self.active.items() if path not in retire}
        if clash := bring & kept.keys():
            raise ValueError(f"{len(clash)} of the reserve files would overwrite an active file")
        moved = retire | {RESERVE + path for path in bring}
        amendments = (amendment.without(moved) for amendment in self.amendments)
        retired = (Retired(path, self.active[path], self.since[path], time) for path in sorted(retire))
        return replace(
            self,
            seed=next_seed(self.seed) if reseed else self.seed,
            seeded=time if reseed else self.seeded,
            active={**kept, **{path: self.reserve[path] for path in sorted(bring)}},
            reserve={path: content for path, content in self.reserve.items() if path not in bring},
            archive=(*self.archive, *retired),
            since={**{path: self.since[path] for path in kept}, **dict.fromkeys(sorted(bring), time)},
            amendments=tuple(amendment for amendment in amendments if amendment.before),
        )
