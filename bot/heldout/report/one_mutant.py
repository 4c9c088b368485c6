"""One mutant in full, for a terminal."""

import sys
import textwrap

from heldout.errors import UsageError
from heldout.model.grow import Growth
from heldout.model.mutants import Mutant, MutantStatus
from heldout.model.report import Report
from heldout.model.text import printable
from heldout.report.advice import missing_test
from heldout.report.terminal import heading, one_line, print_mutant, say

_MOST_CHOICES = 5
_OUTCOMES = {
    MutantStatus.KILLED: "Killed: a test fails with this edit.",
    MutantStatus.TIMEOUT: "Timed out: the tests do not end with this edit, which counts as caught.",
    MutantStatus.SURVIVED: "Survived: no test fails with this edit.",
    MutantStatus.NO_COVERAGE: "No coverage: no test runs this line.",
    MutantStatus.IGNORED: "Ignored: this edit was not tried.",
    MutantStatus.NOT_RUN: "Not run: this edit was not tried.",
    MutantStatus.ERROR: "No verdict: this edit was tried, and heldout cannot tell.",
}
_PATCH_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


def find_mutant(report: Report, start: str, where: str) -> Mutant:
    wanted = start.strip("` ").lower()
    found = [mutant for mutant in report.mutants if wanted and mutant.id.startswith(wanted)]
    if not found:
        raise UsageError(
            f"There is no mutant `{start}` in {where}. For one from a pull request, check out its branch and run "
            "`heldout mutate --base BASE`, or name that run's JSON report with --report."
        )
    if len(found) > 1:
        choices = ", ".join(mutant.id for mutant in found[:_MOST_CHOICES])
        raise UsageError(
            f"{len(found):,} mutants in {where} start with `{start}`, such as {choices}. Give more of the id."
        )
    return found[0]


def print_details(mutant: Mutant, grown: Growth | None) -> None:
    say(_OUTCOMES[mutant.status], bold=True)
    print_mutant(mutant)
    if mutant.killer:
        say(one_line(f"  Killed by: {mutant.killer}"))
    if mutant.reason:
        say(one_line(f"  Reason: {mutant.reason}"))
    if mutant.status.missed and (advice := missing_test(mutant)):
        say()
        say(one_line(advice))
    if mutant.tests:
        heading("Tests that run it and still pass (of many, a report keeps the nearest)")
        for test in mutant.tests:
            say(one_line(f"  {test}"))
    if grown and (killer := grown.test_for(mutant.id)):
        heading("A grown test that fails on it. Check that what it asserts is right")
        say(textwrap.indent("\n".join([*killer.imports, "", killer.source.rstrip()]), "  "))


def print_patch(mutant: Mutant, patch: bytes) -> None:
    """Print the patch. Into a pipe it goes byte for byte, unless those bytes could give orders to a CI log."""
    heading(f"To reproduce it: heldout show {mutant.id} --patch | git apply")
    text = patch.decode(errors="backslashreplace").replace("\r\n", "\n")
    if printable(text) == text and not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)
        return
    for line in text.removesuffix("\n").split("\n"):
        say(line, _PATCH_COLOURS.get(line[:1]))
