"""All that a report gives to act on, as one list in the order in which to read it. The comment and the hook show it.

These are plain sentences, with code between backticks. They quote the project, so escape them like any other text.
"""

import os.path
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from heldout.model.mutants import Mutant, MutantStatus, WeakArea, Weakness, telling_survivors
from heldout.model.report import Report
from heldout.model.text import plural, shorten
from heldout.report.advice import dropped_argument, missing_test
from heldout.report.attention import Notice, attention, small_set
from heldout.report.caveats import quoted
from heldout.report.differences import ShownDifference, shown_comparison
from heldout.report.markdown import first_lines

_DIFF_LINES, _UNRUN_LINES, _NAMED, _LONGEST_ARGUMENT = 5, 3, 3, 80
_UNRUN_FIRST = 1  # ranges that come before the survivors of which nothing more is known
_GRANTED = "The base refuses this, and the change lets it in. Is it intended?"


class Topic(StrEnum):
    """Each is the noun by which such things are counted."""

    ACCESS = "granted request"
    TEST = "failing or weakened test"
    BENT = "sign of fitted code"
    DIFFERENCE = "difference"
    REMOVAL = "removal"
    MIGRATION = "failing migration"
    UNRUN = "range of unrun lines"
    SURVIVOR = "survivor"

    def counted(self, count: int, *, are_more: bool) -> str:
        noun, of, rest = self.value.partition(" of ")
        return plural(count, f"more {noun}" if are_more else noun) + of + rest

    @property
    def is_about_coverage(self) -> bool:
        return self in (Topic.UNRUN, Topic.SURVIVOR)


@dataclass(frozen=True)
class Thing:
    topic: Topic
    title: str
    notice: Notice
    difference: ShownDifference | None = None
    mutant: Mutant | None = None


def things(report: Report, new_survivors: Collection[str] = ()) -> list[Thing]:
    seen, compared = attention(report), shown_comparison(report)
    grants, questions = (compared.grants, compared.questions) if compared else ([], [])
    unasked = f"This also changed, and no test {compared.unasked if compared else ''} it. Is it intended?"
    survivors = sorted(
        telling_survivors(report.mutants), key=lambda each: (not each.effect, each.id not in new_survivors)
    )
    shown = [_survivor(each, each.id in new_survivors) for each in survivors]
    unrun = [thing for area in report.weak_areas if not area.other_platform for thing in _unrun(area)]
    telling = sum(bool(each.effect) for each in survivors)
    return [
        *(_difference(Topic.ACCESS, _GRANTED, each) for each in grants),
        *(Thing(Topic.TEST, "A test fails on this code.", each) for each in seen.tests),
        *_weakened(report),
        *(Thing(Topic.BENT, "Fitted to the tests.", each) for each in seen.bent),
        *([Thing(Topic.BENT, "Possible overfitting:", _gap(report))] if seen.has_gap else ()),
        *(_difference(Topic.DIFFERENCE, unasked, each) for each in questions),
        *(Thing(Topic.REMOVAL, "Removed, and no test notices.", each) for each in seen.removals),
        *(Thing(Topic.MIGRATION, "A migration fails.", each) for each in seen.migrations),
        *shown[:telling],
        *unrun[:_UNRUN_FIRST],
        *shown[telling:],
        *unrun[_UNRUN_FIRST:],
    ]


def _difference(topic: Topic, title: str, each: ShownDifference) -> Thing:
    seen_in = f" Seen in {quoted(each.seen_in)}." if each.seen_in else ""
    asked_by = f" {quoted(each.asked_by)} asks for it." if each.asked_by else ""
    sentence = f"In {quoted(each.function)}: {each.what}.{seen_in}{asked_by}"
    return Thing(topic, title, Notice(sentence, each.path, each.line), each)


def explained(report: Report) -> list[Thing]:
    """The differences that a test asks for, which are nothing to act on."""
    compared = shown_comparison(report)
    return [
        _difference(Topic.DIFFERENCE, "Changed, as a test asks.", each)
        for each in (compared.explained if compared else ())
    ]


def _weakened(report: Report) -> Iterator[Thing]:
    lost = [each for each in report.mutants if each.newly_missed]
    places = list({each.function: each for each in reversed(lost)}.values())[::-1]
    hows = {MutantStatus.NO_COVERAGE: "no test runs it any more"}
    said = [
        f"{quoted(f'{each.path}:{each.start.line}')} in {quoted(each.function)}: "
        f"{hows.get(each.status, 'tests run it, and no longer check it')}."
        for each in places[:_NAMED]
    ]
    missed = f"they miss {plural(len(lost), 'mutant')} that the base's tests caught."
    if lost:
        sentence = " ".join([f"on lines that this change does not touch, {missed}", *said])
        yield Thing(Topic.TEST, "The tests got weaker:", Notice(sentence))


def _gap(report: Report) -> Notice:
    on_base = (report.hidden_detail.base_gap if report.hidden_detail else None) or 0
    cause = "The code may be tuned to the public tests."
    if on_base >= (report.gap or 1):
        cause = "The gap was already there on the base."
    elif on_base > 0.2:
        cause = "A gap was already there on the base, and this change widens it."
    return Notice(f"the public score is more than 0.2 above the hidden score. {cause} {small_set(report)}".strip())


def _unrun(area: WeakArea) -> Iterator[Thing]:
    for each in area.unrun:
        lines = f"line {each.first}" if each.first == each.last else f"lines {each.first} to {each.last}"
        how = "calls" if area.weakness is Weakness.NOT_RUN else f"runs {lines} of"
        source = "\n".join(first_lines(each.source.split("\n"), _UNRUN_LINES))
        notice = Notice(f"No test {how} {quoted(area.function)}.", area.path, each.first, source, "python")
        yield Thing(Topic.UNRUN, "Not run.", notice)


def _survivor(mutant: Mutant, is_new: bool) -> Thing:
    title = "New survivor." if is_new else "Survivor."
    notice = replace(survivor_notice(mutant), path=mutant.path, line=mutant.start.line)
    return Thing(Topic.SURVIVOR, title, notice, mutant=mutant)


def survivor_notice(mutant: Mutant) -> Notice:
    dropped = dropped_argument(mutant)
    how = f"without the argument {quoted(shorten(dropped, _LONGEST_ARGUMENT))}" if dropped else "with this edit"
    parts = [f"The tests still pass {how}."]
    parts += ["The base's tests caught this."] * mutant.newly_missed
    parts += [
        f"It changes what no test checks: {quoted(mutant.effect)}."
        if mutant.effect
        else missing_test(mutant, with_nearest=False)
    ]
    code, language = (_dropped_from(mutant), "python") if dropped else (mutant_diff(mutant), "diff")
    return Notice(" ".join(filter(None, parts)), code=code, language=language)


def _dropped_from(mutant: Mutant) -> str | None:
    """Its line, unless that holds nothing else."""
    line = mutant.before.strip().partition("\n")[0]
    return line if "(" in line.replace(mutant.original.strip(", \t\r\n").partition("\n")[0], "") else None


def mutant_diff(mutant: Mutant) -> str:
    """The lines that differ, without the indentation that they share."""
    old = (mutant.before or mutant.original).replace("\r\n", "\n").rstrip("\n").split("\n")
    new = (mutant.after if mutant.before else mutant.replacement).replace("\r\n", "\n").rstrip("\n").split("\n")
    while len(old) > 1 and len(new) > 1 and old[0] == new[0]:
        old, new = old[1:], new[1:]
    while len(old) > 1 and len(new) > 1 and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    lines = textwrap.dedent("\n".join(old + new)).split("\n")
    old, new = lines[: len(old)], lines[len(old) :]
    # On a long line the change would lie beyond the edge, so start shortly before it.
    shared = len(os.path.commonprefix([old[0], new[0]]))  # noqa: RUF071
    if shared > 100:
        old[0], new[0] = "…" + old[0][shared - 40 :], "…" + new[0][shared - 40 :]
    sides = {"-": first_lines(old, _DIFF_LINES), "+": first_lines(new, _DIFF_LINES)}
    return "\n".join(f"{sign} {line}" for sign, side in sides.items() for line in side)
