"""The missed mutants as SARIF 2.1.0, for code scanning and editors."""

import json
import os
import posixpath
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from heldout import __version__
from heldout.model.mutants import Mutant, MutantStatus
from heldout.model.reasons import Verdict
from heldout.model.report import Report
from heldout.model.text import printable, shorten
from heldout.report.advice import missing_test
from heldout.report.caveats import caveats
from heldout.report.sources import MutatedFile

_MOST_RESULTS = 25_000  # GitHub rejects a run with more
_LONGEST_QUOTE = 60
_RULES = {
    MutantStatus.SURVIVED: (
        "warning",
        "A mutant survived",
        "The tests run this code, and still pass when it is wrong.",
    ),
    MutantStatus.NO_COVERAGE: ("note", "No test runs this code", "No test would notice if this code were wrong."),
}


def render_sarif(report: Report, files: Sequence[MutatedFile]) -> str:
    missed = [(mutant, file) for file in files for mutant in file.mutants if mutant.status.missed]
    missed.sort(key=lambda pair: pair[0].status is not MutantStatus.SURVIVED)
    notices = [("error", reason.message) for reason in report.reasons]
    notices += [("warning", line) for line in caveats(report)]
    if len(missed) > _MOST_RESULTS:
        notices.append(("warning", f"Only {_MOST_RESULTS:,} of {len(missed):,} missed mutants are listed."))
    rules = [
        {
            "id": status,
            "shortDescription": {"text": title},
            "fullDescription": {"text": meaning},
            "help": {"text": f"{meaning} `heldout show ID` prints a patch that reproduces it."},
            "defaultConfiguration": {"level": level},
        }
        for status, (level, title, meaning) in _RULES.items()
    ]
    run = {
        "tool": {"driver": {"name": "heldout", "version": __version__, "rules": rules}},
        "invocations": [
            {
                "executionSuccessful": report.verdict is not Verdict.ERROR,
                "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in notices],
            }
        ],
        "columnKind": "utf16CodeUnits",
        "properties": {"verdict": report.verdict},
    }
    # An empty list would say that the mutants ran and none was missed, and close every open alert.
    if report.mutation_detail:
        run["results"] = [_result(mutant, file, report.folder) for mutant, file in missed[:_MOST_RESULTS]]
    document = {"version": "2.1.0", "runs": [run], "$schema": "https://json.schemastore.org/sarif-2.1.0.json"}
    return json.dumps(document, indent=1) + "\n"


def _message(text: str) -> dict[str, str]:
    """An escaped message: even in SARIF's plain text, brackets make a link and braces a placeholder."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text)))}


def _quoted(code: str) -> str:
    code = " ".join(code.split())
    return f"`{shorten(code, _LONGEST_QUOTE)}`" if code else "nothing"


def _result(mutant: Mutant, file: MutatedFile, folder: str) -> dict[str, Any]:
    edit = f"No test fails with {_quoted(mutant.replacement)} in place of {_quoted(mutant.original)}"
    lost = ", though the base's tests caught it" if mutant.newly_missed else ""
    place = {
        "artifactLocation": {"uri": quote(os.fsencode(posixpath.join(folder, mutant.path))), "uriBaseId": "%SRCROOT%"},
        "region": {
            "startLine": mutant.start.line,
            "startColumn": file.utf16_column(mutant.start.line, mutant.start.column),
            "endLine": mutant.end.line,
            "endColumn": file.utf16_column(mutant.end.line, mutant.end.column),
        },
    }
    return {
        "ruleId": mutant.status,
        "level": _RULES[mutant.status][0],
        "message": _message(f"{edit}{lost} (mutant {mutant.id}). {missing_test(mutant)}"),
        "locations": [{"physicalLocation": place, "logicalLocations": [{"fullyQualifiedName": mutant.function}]}],
        # Code scanning reads only the second. A hash of the line would not tell the mutants of one line apart.
        "partialFingerprints": {"heldoutMutant/v1": mutant.id, "primaryLocationLineHash": f"{mutant.id}:1"},
    }
