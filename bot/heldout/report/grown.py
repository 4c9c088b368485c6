"""What `heldout grow` found, for a terminal."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from heldout.model.grow import Claim, Growth
from heldout.model.mutants import Mutant
from heldout.model.text import plural
from heldout.report.terminal import heading, one_line, say

_MOST_TESTS = 20
_MOST_IDS = 3


def print_growth(growth: Growth, mutants: Sequence[Mutant], out: Path, *, reserve: bool) -> None:
    """Print what was grown. For the reserve, only counts: which mutants its tests kill would say what they ask."""
    survivors = growth.killed + len(growth.abstentions)
    if not survivors:
        say("No mutant survived, so there is nothing to grow a test for.")
    if not reserve:
        _print_details(growth, {mutant.id: mutant for mutant in mutants})
    if uncovered := sum(mutant.status.missed for mutant in mutants) - survivors:
        say(f"No test runs {plural(uncovered, 'mutant')}. Growing starts from the suite's calls, so write one first.")
    if not growth.tests:
        none_found = f"No test was found for the {plural(survivors, 'survivor')}. " if survivors else ""
        say(f"{none_found}{out} was not written.")
        return
    pinned = sum(test.claim is Claim.PINNED for test in growth.tests)
    kinds = f"{plural(len(growth.tests) - pinned, 'property test')} and {plural(pinned, 'pinned example')}"
    say(f"Killed {growth.killed:,} of {plural(survivors, 'survivor')} with {kinds}, now in {out}.", "green", bold=True)
    if pinned:
        say("A pinned example records what the code does today. Check each against the requirement.")
    if any(test.needs_hypothesis for test in growth.tests):
        say("Some of the tests need Hypothesis.")
    if reserve:
        say("They are for the hidden reserve, so they are not shown here. `heldout hidden seal` adds them to the set.")


def _print_details(growth: Growth, mutants: dict[str, Mutant]) -> None:
    def places(identifiers: Sequence[str]) -> str:
        listed = [f"{mutants[each].path}:{mutants[each].start.line} ({each})" for each in identifiers[:_MOST_IDS]]
        more = f" and {len(identifiers) - _MOST_IDS:,} more" if len(identifiers) > _MOST_IDS else ""
        return one_line(", ".join(listed)) + more

    if growth.tests:
        heading("Grown tests")
        for test in growth.tests[:_MOST_TESTS]:
            say(f"  {test.name}\n    kills {places(test.kills)}")
        if len(growth.tests) > _MOST_TESTS:
            say(f"  ... and {len(growth.tests) - _MOST_TESTS:,} more")
    by_reason = defaultdict(list)
    for abstention in growth.abstentions:
        by_reason[abstention.reason].append(abstention.mutant)
    if by_reason:
        heading("Survivors with no test")
        for reason, identifiers in sorted(by_reason.items(), key=lambda pair: -len(pair[1])):
            say(f"  {reason}\n    {places(identifiers)}")
    if growth.tests or by_reason:
        say()
