"""Which amendments are waiting for their code, and the cases that stay in force meanwhile. It runs nothing itself.

Nothing records that an amendment has been delivered: that is so once the base passes its cases.

Amendments of different cases can be delivered one at a time. If you amend a waiting case again, the two count as one.
Seals that go into one commit count as one too, so remove old cases and add their successors in the same commit. An
amendment that only removes cases takes effect at once. So does one that only adds text, such as a test with its
import, if the base still passes the other cases.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from heldout.config.hidden import HiddenConfig
from heldout.errors import PrivateError
from heldout.hidden.cases.catalog import Catalog, files_digest, read_catalog
from heldout.hidden.grading import Grading
from heldout.hidden.repeats import REPEATS
from heldout.hidden.results import CaseResult, Graded, Kind, Standing, Waiting
from heldout.hidden.sealed.contents import CaseSet, Files, supporting
from heldout.model.hidden import Delivery

_Edition = tuple[str, str]  # of a case: its id, and a digest of all that decides what it asks
_WORD = re.compile(rb"\w+|\S")
# Grades the cases of an earlier catalog, given the ids of those outside the score, and how often to repeat a failure.
GradeEarlier = Callable[[Catalog, Collection[str], int], Grading]


@dataclass(frozen=True, repr=False)
class Replacement:
    """What one amendment did to the cases in use."""

    revision: int
    before: Catalog
    old: frozenset[_Edition]
    new: frozenset[_Edition]
    only_adds: bool  # every word of the files in use is still there


@dataclass(frozen=True, repr=False)
class _Results:
    """The results of one edition of a case, by how they did on the base."""

    failing: tuple[Graded, ...] = ()
    in_force: tuple[Graded, ...] = ()
    begun: tuple[Graded, ...] = ()  # of the `failing`, those that the head fails with code which the base lacks


@dataclass(frozen=True, repr=False)
class _Open:
    """An amendment as it stood at some point of the history, with its new cases that the base fails."""

    revisions: tuple[int, ...]
    old: Mapping[_Edition, tuple[Graded, ...]]
    new: Mapping[_Edition, tuple[Graded, ...]]
    brought: frozenset[_Edition]  # all its new cases, asked for or not
    failed: tuple[Graded, ...]  # the replaced cases that the base fails, as they were before the first of its revisions


def replacements(cases: CaseSet) -> Iterator[Replacement]:
    """Undo the amendments, newest first."""
    layout = cases.layout
    for amendment in reversed(cases.amendments):
        present = cases.digests_at(amendment.revision)
        layout = {path: content for path, content in layout.items() if path in present}
        after = _catalog(cases, layout)
        layout = amendment.undone(layout)
        before = _catalog(cases, layout)
        old, new = _editions(before), _editions(after)
        only_adds = all(_is_within(content, after.files.get(path, b"")) for path, content in before.files.items())
        yield Replacement(amendment.revision, before, old - new, new - old, only_adds)


def held_files(cases: CaseSet, failing: Collection[str]) -> set[str]:
    """Files that an amendment took cases from, while some of its new cases are among the `failing`."""
    held = set()
    for replacement in replacements(cases):
        new = {id for id, _ in replacement.new}
        if not new.isdisjoint(failing):
            held |= {id.partition("::")[0] for id, _ in replacement.old if id not in new}
    return held


def waiting_amendments(
    cases: CaseSet, policy: HiddenConfig, grading: Grading, grade_earlier: GradeEarlier
) -> tuple[Waiting, ...]:
    """Given the grading of today's cases, find the amendments that wait. Earlier cases run only where one might."""
    if not (cases.amendments and any(map(grading.fails_on_base, grading.cases))):
        return ()
    frontier = cases.frontier()
    today = read_catalog(cases.active)
    current = _editions(today)
    results = _results({edition for edition in current if edition[0] not in frontier}, today, grading)
    # A change that passes every case which the base fails delivers all that waits, however the old cases do on it.
    repeats = 0 if all(case.result.passed for case in grading.cases if grading.fails_on_base(case)) else REPEATS
    history, unsettled = list(replacements(cases)), set()
    for replacement in history:
        if any(results[edition].failing for edition in replacement.new & results.keys()):
            if untried := replacement.old - results.keys() - current:
                unscored = frontier | _unscored_before(cases, policy, replacement.before)
                catalog = _files_with(replacement.before, untried)
                results |= _results(untried, catalog, grade_earlier(catalog, unscored, repeats))
            unsettled.add(replacement.revision)

    open_ones: list[_Open] = []
    for replacement in reversed(history):
        waits = replacement.revision in unsettled
        earlier = [each for each in open_ones if waits and each.new.keys() & replacement.old]
        open_ones = [_without_superseded(each, replacement, results) for each in open_ones if each not in earlier]
        if waits and _is_an_addition(replacement, results):
            open_ones += (_with_later_editions(each, replacement, results) for each in earlier)
        elif waits:
            open_ones.append(_opened(replacement, earlier, results))
        open_ones = [each for each in open_ones if each.old and each.new]
    found = (
        Waiting(
            each.revisions,
            tuple(_as_earlier(case) for edition in sorted(each.old.keys() - current) for case in each.old[edition]),
            tuple(case for edition in sorted(each.new.keys() & current) for case in each.new[edition]),
            *_blocked(each, {edition: results[edition] for edition in current & results.keys()}),
            _begun(each, results, current, history),
        )
        for each in open_ones
    )
    return tuple(each for each in found if each.old and each.new)


def with_waiting(grading: Grading, waiting: Sequence[Waiting]) -> Grading:
    """Grade the old cases, in place of the new, of each amendment that the change does not deliver."""
    undelivered = [each for each in waiting if each.delivery is not Delivery.DELIVERED]
    held = {case.result.id for each in undelivered for case in each.new if not case.result.passed}
    blocked = {id for each in undelivered for id in each.blocked}
    begun = (case.result for each in undelivered if each.delivery is Delivery.WRONG for case in each.begun)
    wrong = {result.id: Graded(Standing.BROKEN, result) for result in begun}

    def regraded(case: Graded) -> Graded:
        waits = case.result.id in blocked or (case.result.id in held and case.standing is not Standing.UNFIXED)
        return Graded(Standing.WAITING, case.result) if waits else case

    cases = (regraded(case) for case in grading.cases if case.result.id not in wrong)
    old = (case for each in undelivered for case in (*each.old, *each.stand_ins))
    # A stand-in failed before its amendment too, and was excused then.
    foreseen = grading.foreseen | {case.result.id for each in undelivered for case in each.stand_ins}
    return replace(grading, cases=(*cases, *wrong.values(), *old), foreseen=foreseen, waiting=tuple(waiting))


def _is_an_addition(replacement: Replacement, results: Mapping[_Edition, _Results]) -> bool:
    """Whether it only brought further cases, with an import or a fixture that leaves the others as they were."""

    def in_force(editions: frozenset[_Edition]) -> set[str]:
        return {case.result.id for edition in editions & results.keys() for case in results[edition].in_force}

    def tried(editions: frozenset[_Edition]) -> set[str]:
        failing = (case for edition in editions & results.keys() for case in results[edition].failing)
        return in_force(editions) | {case.result.id for case in failing}

    amended_again = {id for id, _ in replacement.new - results.keys()}
    old = frozenset(edition for edition in replacement.old if edition[0] not in amended_again)
    lost = tried(old) - tried(replacement.new)
    return replacement.only_adds and not lost and in_force(old) <= in_force(replacement.new)


def _is_within(old: bytes, new: bytes) -> bool:
    if old == new:
        return True
    words = iter(_WORD.findall(new))
    return all(word in words for word in _WORD.findall(old))


def _with_later_editions(amendment: _Open, addition: Replacement, results: Mapping[_Edition, _Results]) -> _Open:
    """An amendment with its new cases in the editions that a later `addition` gave them."""
    asked = {case.result.id for cases in amendment.new.values() for case in cases}
    new = {edition: cases for edition, cases in amendment.new.items() if edition not in addition.old}
    for edition in addition.new & results.keys():
        failing = results[edition].failing
        if still := tuple(case for case in failing if case.result.id in asked):
            new[edition] = still
    return replace(amendment, new=new, brought=amendment.brought | addition.new)


def _without_superseded(amendment: _Open, later: Replacement, results: Mapping[_Edition, _Results]) -> _Open:
    """An amendment without the old cases that a `later` one removes, or itself keeps in force until its code comes."""
    staying = {edition[0] for edition in later.new if not results.get(edition, _Results()).failing}
    gone = {id for id, _ in later.old} - staying
    return replace(amendment, old={edition: old for edition, old in amendment.old.items() if edition[0] not in gone})


def _opened(replacement: Replacement, earlier: list[_Open], results: Mapping[_Edition, _Results]) -> _Open:
    """An amendment, joined with the `earlier` ones that were still waiting when it changed their cases."""
    replaced = {edition: results[edition] for edition in replacement.old & results.keys()}
    old = {edition: cases for each in earlier for edition, cases in each.old.items()}
    old |= {edition: each.in_force for edition, each in replaced.items() if each.in_force}
    new = {edition: cases for each in earlier for edition, cases in each.new.items()}
    # A case that failed before this amendment too is waiting for something else, such as the fix of its issue.
    failed = [case for edition in replaced.keys() - new.keys() for case in replaced[edition].failing]
    excused = _known_as(failed) - _known_as(case for cases in old.values() for case in cases)
    new = {edition: cases for edition, cases in new.items() if edition not in replacement.old}
    for edition in replacement.new & results.keys():
        if failing := tuple(case for case in results[edition].failing if excused.isdisjoint(_known_as([case]))):
            new[edition] = failing
    revisions = (*(revision for each in earlier for revision in each.revisions), replacement.revision)
    brought = frozenset(edition for each in earlier for edition in each.brought)
    first_failed = (
        *(case for each in earlier for case in each.failed),
        *(case for edition in sorted(replaced.keys() - brought) for case in replaced[edition].failing),
    )
    return _Open(tuple(sorted(revisions)), old, new, brought | replacement.new, first_failed)


def _begun(
    amendment: _Open, results: Mapping[_Edition, _Results], current: frozenset[_Edition], history: list[Replacement]
) -> tuple[Graded, ...]:
    """Its cases that the head fails with a new name. An earlier revision may need fewer of those than the last."""
    asked = {case.result.id for cases in (*amendment.new.values(), *amendment.old.values()) for case in cases}
    before = next(each.before for each in history if each.revision == amendment.revisions[0])
    old_words = {word.decode() for content in before.files.values() for word in re.findall(rb"\w+", content)}
    return tuple(
        case if edition in current else _as_earlier(case)
        for edition in sorted(amendment.brought & results.keys())
        for case in results[edition].begun
        # A further new name may be yet to come. An old one, such as a renamed class's method, has to be there.
        if case.result.id in asked and (not case.result.lacks_a_name or case.result.missing in old_words)
    )


def _blocked(amendment: _Open, today: Mapping[_Edition, _Results]) -> tuple[frozenset[str], tuple[Graded, ...]]:
    """Its cases that failed before it too, and cannot reach the code without it; and their earlier editions."""
    failing = (case.result for edition in amendment.brought & today.keys() for case in today[edition].failing)
    short = [result for result in failing if not (result.passed or result.failure_kind.reached_the_code)]
    measured = (Standing.FIXED, Standing.STILL_FAILING, Standing.UNFIXED)
    pairs = [
        (result.id, _as_earlier(case))
        for case in amendment.failed
        for result in short
        if case.standing in measured and (case.result.id == result.id or _is_whole_test(result, case.result))
    ]
    return frozenset(id for id, _ in pairs), tuple(case for _, case in pairs)


def _is_whole_test(new: CaseResult, old: CaseResult) -> bool:
    """Whether `new` was not collected, and so stands for every parameter of the test that gave `old`."""
    return not new.collected and new.case == old.case


def _results(editions: Collection[_Edition], catalog: Catalog, grading: Grading) -> dict[_Edition, _Results]:
    by_id, listed = {edition[0]: edition for edition in editions}, {case.id for case in catalog.cases}
    results = dict.fromkeys(editions, _Results())
    for case in grading.cases:
        if edition := by_id.get(case.result.case if case.result.case in listed else case.result.file):
            so_far = results[edition]
            if grading.fails_on_base(case):
                begun = (*so_far.begun, case) if case.result.id in grading.begun else so_far.begun
                results[edition] = replace(so_far, failing=(*so_far.failing, case), begun=begun)
            elif case.standing in (Standing.KEPT, Standing.BROKEN):
                results[edition] = replace(so_far, in_force=(*so_far.in_force, case))
    return results


def _unscored_before(cases: CaseSet, policy: HiddenConfig, before: Catalog) -> frozenset[str]:
    """Earlier cases that were outside the score. A result for the amended case has overwritten their own."""
    earlier = replace(cases, active=before.files)
    return earlier.frontier() | (earlier.unscored(policy) - cases.calibrations.keys())


def _catalog(cases: CaseSet, layout: Files) -> Catalog:
    try:
        return read_catalog(cases.with_layout(layout, cases.seeded).active)
    except PrivateError:  # the amendment mended a set that could not be read, so nothing of that was in force
        return read_catalog({})


def _editions(catalog: Catalog) -> frozenset[_Edition]:
    """A pytest file's own path stands for the tests that only a run finds in it, such as inherited ones."""
    data = files_digest(catalog.files, (path for path in supporting(catalog.files) if not path.endswith(".py")))
    listed = ((case.id, case.digest + (data if case.kind is Kind.ORACLE else "")) for case in catalog.cases)
    unlisted = ((path, files_digest(catalog.files, visible)) for path, visible in catalog.visible.items())
    return frozenset((*listed, *unlisted))


def _files_with(catalog: Catalog, editions: Collection[_Edition]) -> Catalog:
    """Whole files, since a case may rely on those before it."""
    return catalog.only({id.partition("::")[0] for id, _ in editions})


def _known_as(cases: Iterable[Graded]) -> set[str]:
    """Their ids, and those without the file's name, which an amendment may change."""
    return {name for case in cases for name in (case.result.id, case.result.id.partition("::")[2]) if name}


def _as_earlier(case: Graded) -> Graded:
    return replace(case, result=replace(case.result, id=f"{case.result.id}, before its amendment"))
