"""What the engine keeps in the cache: each verdict as it comes, and the whole result once there is one."""

import hashlib
from collections.abc import Iterable
from typing import Any

from heldout.log import log
from heldout.model import mutants as model
from heldout.model.mutants import MutantStatus, MutationResult, Position
from heldout.model.public_tests import Bend, BentCode, Lost, Removal
from heldout.model.score import Score
from heldout.mutation.cache import Cache
from heldout.mutation.generate.candidate import Candidate, Judgement
from heldout.mutation.run.baseline import Baseline
from heldout.mutation.run.public import PublicRun
from heldout.mutation.weak_areas import weak_areas


class VerdictCache:
    def __init__(self, cache: Cache | None = None, request: object = None) -> None:
        """`request` is whatever decides which mutants a result holds."""
        self._cache = cache or Cache(None)
        self._request = hashlib.blake2b(ascii(request).encode(), digest_size=16).hexdigest()

    def begin(self, baseline: Baseline, *, reaches_machine: bool) -> None:
        if baseline.remote and reaches_machine:  # no fingerprint covers a server's state
            log.debug("No cache: the tests talk to a server")
            self._cache.disable()
        self._cache.depend_on(baseline.inputs)

    def flaky(self, baseline: Baseline) -> set[int]:
        keys = {key for entry in self._cache.entries for key in entry.get("flaky", ())}
        return {number for number, test in enumerate(baseline.tests) if test.key in keys}

    def keep_flaky(self, baseline: Baseline, tests: Iterable[int]) -> None:
        self._cache.add({"flaky": [baseline.tests[test].key for test in tests]})

    def judgements(self, baseline: Baseline, candidates: Iterable[Candidate]) -> dict[str, Judgement]:
        numbers = {test.key: number for number, test in enumerate(baseline.tests)}
        known = {entry["edit"]: entry for entry in self._cache.entries if "edit" in entry}
        found = ((candidate.mutant.id, known.get(_edit_key(candidate))) for candidate in candidates)
        return {
            id: Judgement(MutantStatus(entry["status"]), numbers.get(entry["killer"]), entry["reason"])
            for id, entry in found
            if entry
        }

    def keep(self, baseline: Baseline, candidate: Candidate, judgement: Judgement) -> None:
        if judgement.status not in (MutantStatus.ERROR, MutantStatus.NOT_RUN):
            killer = None if judgement.killer is None else baseline.tests[judgement.killer].key
            verdict = {"status": judgement.status, "killer": killer, "reason": judgement.reason}
            self._cache.add({"edit": _edit_key(candidate), **verdict})

    def result(self) -> tuple[MutationResult, PublicRun] | None:
        found = [entry["result"] for entry in self._cache.entries if entry.get("request") == self._request]
        return _restored(found[-1]) if found else None

    def keep_result(self, result: MutationResult, public: PublicRun) -> None:
        if not any(mutant.status in (MutantStatus.NOT_RUN, MutantStatus.ERROR) for mutant in result.mutants):
            self._cache.add({"request": self._request, "result": (public, result.mutants, result.detail)})


def _edit_key(candidate: Candidate) -> str:
    edit = candidate.edit
    return f"{candidate.mutant.path}:{edit.start}:{edit.end}:{edit.text}"


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _tuples(item) for name, item in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _restored(parts: list[Any]) -> tuple[MutationResult, PublicRun]:
    """Rebuild a result. By hand, because importing pydantic would take as long as all the rest of a repeat run."""
    public, rows, detail = _tuples(parts)
    for row in rows:
        row.update(start=Position(**row["start"]), end=Position(**row["end"]), status=MutantStatus(row["status"]))
        row["impact"] = row["impact"] and model.Impact(row["impact"])
    mutants = tuple(model.Mutant(**row) for row in rows)
    for row in detail["functions"]:
        row["unrun"] = tuple(model.UnrunLines(**each) for each in row["unrun"])
    functions = tuple(model.FunctionCoverage(**row) for row in detail["functions"])
    detail |= {"skipped": tuple(model.SkippedFile(**row) for row in detail["skipped"]), "functions": functions}
    detail["failures"] = tuple(model.FailingTest(**row) for row in detail["failures"])
    detail["set_aside"] = tuple(model.SetAside(**row) for row in detail["set_aside"])
    detail["unmutated"] = tuple(model.Unmutated(**row) for row in detail["unmutated"])
    detail["differing_tests"] = tuple(model.DifferingTest(**row) for row in detail["differing_tests"])
    detail["bent"] = tuple(BentCode(**row | {"kind": Bend(row["kind"])}) for row in detail["bent"])
    detail["removals"] = tuple(Removal(**row | {"kind": Lost(row["kind"])}) for row in detail["removals"])
    run = PublicRun(**public | {"score": Score(**public["score"])})
    return MutationResult(run.score, mutants, weak_areas(functions, mutants), model.MutationDetail(**detail)), run
