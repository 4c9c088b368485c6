"""How much use a set's cases have had. Files rotate whole, so wear is a file's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from heldout.config.hidden import RotationConfig
from heldout.hidden.cases.catalog import Case
from heldout.hidden.results import Kind
from heldout.hidden.sealed.contents import CaseSet
from heldout.hidden.sealed.versions import Version


@dataclass(frozen=True)
class Wear:
    age: timedelta
    evaluations: int

    @classmethod
    def since(cls, start: datetime, time: datetime, version: Version, evaluations: Mapping[str, int]) -> "Wear":
        """The wear from `start` on, over every version of the set since then. `evaluations` are by blob."""
        revisions = zip(version.blobs, version.cases.history, strict=True)
        used = sum(evaluations.get(blob, 0) for blob, revision in revisions if revision.time >= start)
        return cls(time - start, used)

    def share(self, limits: RotationConfig) -> float:
        """How much of the nearer limit is used up. Above 1 it is worn."""
        return max(self.age / timedelta(days=limits.days), self.evaluations / limits.evaluations)


def rotating_files(cases: Iterable[Case]) -> dict[str, list[Case]]:
    """Cases by file, leaving out files of oracle cases alone: a new seed renews those."""
    by_file = defaultdict(list)
    for case in cases:
        by_file[case.file].append(case)
    return {file: listed for file, listed in by_file.items() if any(case.kind is not Kind.ORACLE for case in listed)}


def aged_cases(cases: CaseSet, listed: Iterable[Case], limits: RotationConfig, time: datetime) -> frozenset[str]:
    """Ids of the cases that age alone has worn, which a check can tell without reading other pull requests."""

    def start(case: Case) -> datetime:
        since = cases.since[case.file]
        return max(since, cases.seeded) if case.kind is Kind.ORACLE else since

    return frozenset(case.id for case in listed if Wear(time - start(case), 0).share(limits) > 1)
