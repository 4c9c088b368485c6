"""The mutants in Stryker's mutation-testing report format, version 2."""

import json
from collections.abc import Sequence
from typing import Any

from heldout import __version__
from heldout.model.mutants import Mutant, MutantStatus, Position
from heldout.model.report import Report
from heldout.report.advice import missing_test
from heldout.report.sources import MutatedFile

# Stryker's score leaves out the last three, as heldout's does.
_STATUSES = {
    MutantStatus.KILLED: "Killed",
    MutantStatus.TIMEOUT: "Timeout",
    MutantStatus.SURVIVED: "Survived",
    MutantStatus.NO_COVERAGE: "NoCoverage",
    MutantStatus.IGNORED: "Ignored",
    MutantStatus.NOT_RUN: "Pending",
    MutantStatus.ERROR: "RuntimeError",
}
_THRESHOLDS = {"high": 80, "low": 60}  # Stryker's defaults. They only colour its page


def render_stryker(report: Report, files: Sequence[MutatedFile]) -> str:
    tests: dict[str, dict[str, list[dict[str, str]]]] = {}
    for test in sorted({test for mutant in report.mutants for test in mutant.tests}):
        path, _, name = test.partition("::")
        tests.setdefault(path, {"tests": []})["tests"].append({"id": test, "name": name or path})
    document = {
        "schemaVersion": "2",
        "framework": {"name": "heldout", "version": __version__},
        "thresholds": _THRESHOLDS,
        "files": {
            file.path: {
                "language": "python",
                "source": "".join(f"{line}\n" for line in file.lines),
                "mutants": [_mutant(mutant, file) for mutant in file.mutants],
            }
            for file in files
        },
        "testFiles": tests,
    }
    return json.dumps(document, indent=1) + "\n"


def _mutant(mutant: Mutant, file: MutatedFile) -> dict[str, Any]:
    def position(place: Position) -> dict[str, int]:
        return {"line": place.line, "column": file.utf16_column(place.line, place.column)}

    optional = {
        "description": missing_test(mutant) if mutant.status.missed else None,
        "statusReason": mutant.reason,
        "coveredBy": mutant.tests,
    }
    return {
        "id": mutant.id,
        "mutatorName": mutant.operator,
        "location": {"start": position(mutant.start), "end": position(mutant.end)},
        "replacement": mutant.replacement.replace("\r\n", "\n"),
        "status": _STATUSES[mutant.status],
        **{name: value for name, value in optional.items() if value},
    }
