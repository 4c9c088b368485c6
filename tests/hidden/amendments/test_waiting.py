"""Which cases are in force after amendments. Here code is a mapping from a function's name to what it returns."""

import random
import re
from dataclasses import replace
from datetime import timedelta

import pytest

from heldout.config.hidden import HiddenConfig
from heldout.errors import UsageError
from heldout.hidden.amendments import waiting_amendments, with_waiting
from heldout.hidden.cases.catalog import list_cases, read_catalog
from heldout.hidden.edit.withdrawal import without_amendments
from heldout.hidden.grading import Terms, grade
from heldout.hidden.rename.in_set import renamed_set
from heldout.hidden.rename.names import Name, Rename
from heldout.hidden.results import CannotStart, CaseResult, Kind, Label, Outcome
from heldout.hidden.sealed.changes import amendments_after, compare, file_edits
from heldout.hidden.sealed.contents import Calibration, CalibrationFinding, CaseSet, Revision, now
from heldout.model.score import Score


def file_of(**expected):
    lines = (f"- {{name: {name}, call: 'm:{name}', expect: {value}}}\n" for name, value in expected.items())
    return f"cases:\n{''.join(lines)}".encode()


def sealed(old, new):
    revision = Revision(None, now(), "", "", (), None, file_edits(old.layout, new.layout))
    new = replace(new, history=(*old.history, revision))
    return replace(new, amendments=amendments_after(old, new))


def history(*layouts):
    cases = CaseSet("00", now())
    for layout in layouts:
        layout = layout if any("." in path for path in layout) else {"cases.yml": file_of(**layout)}
        cases = sealed(cases, cases.with_layout(layout, now()))
    return cases


def questions(catalog):
    """Each case's id, name, expected value and issue. Any `def test_a(...): return 1` of a pytest file is one."""
    for case in catalog.cases:
        if case.entry:
            expected = int(catalog.files["table.txt"]) if case.entry.oracle else case.entry.expect
            yield case.id, case.entry.call.partition(":")[2], expected, case.label.issue
    for path in catalog.visible:
        for name, value in re.findall(r"def test_(\w+)\(\w*\): return (\d+)", catalog.files[path].decode()):
            yield f"{path}::test_{name}", name, int(value), None


def judged(cases, base, head, policy=HiddenConfig(), asked=None, closes=()):  # noqa: B008
    def run(catalog, code):
        if code is None:
            raise CannotStart("The base could not be installed.")
        outcomes = {True: Outcome.PASSED, False: Outcome.FAILED}
        return [
            CaseResult(
                id,
                id,
                Kind.DATA,
                outcomes[code.get(name) == expected],
                Label(issue=issue),
                missing=None if name in code else name,
                unwritten=name not in code and name not in (base or code),
                excusable=True,
            )
            for id, name, expected, issue in questions(catalog)
        ]

    def graded(catalog, unscored, repeats=1):
        (asked if asked is not None else []).append(catalog)
        terms = Terms(closes, unscored=unscored, repeats=repeats)
        return grade(lambda repeat: run(catalog, head), lambda repeat: run(catalog, base), terms)

    today = graded(read_catalog(cases.active), cases.unscored(policy))
    summary = with_waiting(today, waiting_amendments(cases, policy, today, graded)).summary()
    return "refused" if summary.broken or summary.unfixed else "passed", [each.delivery for each in summary.amendments]


OLD, NEW = {"a": 1, "b": 1, "c": 1}, {"a": 2, "b": 2, "c": 1}


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (OLD, ("passed", ["kept"])),
        (NEW, ("passed", ["delivered"])),
        ({**OLD, "a": 2}, ("refused", ["neither"])),
        ({**NEW, "a": 9}, ("refused", ["neither"])),
        ({**NEW, "c": 9}, ("refused", ["delivered"])),
    ],
)
def test_change_keeps_the_old_or_delivers_all_of_the_new(head, expected):
    assert judged(history(OLD, NEW), OLD, head) == expected


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ({"a": 1, "b": 1, "y": 1, "z": 1}, ("passed", ["delivered"])),
        ({"a": 1, "b": 1, "y": 1}, ("passed", ["kept"])),
        ({"a": 1, "b": 1, "y": 9}, ("refused", ["wrong"])),
        ({"a": 1, "b": 1, "y": 1, "z": 9}, ("refused", ["wrong"])),
    ],
)
def test_new_name_has_to_be_right_even_beside_the_old(head, expected):
    assert judged(history({"a": 1, "b": 1}, {"y": 1, "z": 1}), {"a": 1, "b": 1}, head) == expected


def test_delivered_amendment_costs_nothing_and_cannot_be_undone():
    asked = []
    assert judged(history(OLD, NEW), NEW, OLD, asked=asked) == ("refused", [])
    assert len(asked) == 1


def test_amendments_of_different_cases_are_delivered_one_at_a_time():
    cases = history(OLD, {**OLD, "a": 2}, NEW)
    assert judged(cases, OLD, {**OLD, "b": 2}) == ("passed", ["kept", "delivered"])


def test_amending_again_keeps_the_first_cases_in_force_and_asks_for_the_last():
    last = {**OLD, "a": 3, "d": 1}
    cases = history(OLD, {**OLD, "a": 2}, last)
    assert judged(cases, OLD, OLD) == ("passed", ["kept"])
    assert judged(cases, OLD, last) == ("passed", ["delivered"])
    assert judged(cases, OLD, {**last, "a": 2}) == judged(cases, OLD, {**last, "d": 9}) == ("refused", ["neither"])


def test_case_that_failed_before_the_amendment_is_not_asked_of_its_delivery():
    cases = history({"old.yml": file_of(a=1, bug=1)}, {"new.yml": file_of(a=2, bug=1)})
    assert judged(cases, {"a": 1}, {"a": 2}) == ("passed", ["delivered"])
    assert judged(cases, {"a": 1}, {"a": 9}) == ("refused", ["neither"])
    assert judged(cases, {"a": 2}, {"a": 2}) == ("passed", [])


def test_removed_case_is_gone_at_once():
    assert judged(history(OLD, {"a": 1}), OLD, {"a": 1}) == ("passed", [])


def test_base_that_cannot_run_does_not_bring_old_behaviour_back():
    assert judged(history(OLD, NEW), None, OLD)[0] == "refused"


def test_policy_that_leaves_uncalibrated_cases_out_does_not_disarm_the_old():
    cases, policy = history({"a": 1}), HiddenConfig(score_uncalibrated=False)
    [case] = list_cases(cases.active)
    result = Calibration(case.digest, Score(0, 10), Score(10, 10), CalibrationFinding.DISCRIMINATES, now())
    cases = replace(cases, calibrations={case.id: result})
    cases = sealed(cases, cases.with_layout({"cases.yml": file_of(a=2)}, now()))
    assert [judged(cases, {"a": 1}, {"a": value}, policy)[0] for value in (1, 2, 9)] == ["passed", "passed", "refused"]


def test_withdrawal_restores_the_files_and_ends_the_wait():
    cases = history(OLD, {**OLD, "a": 2}, NEW)
    with pytest.raises(UsageError, match="has changed since"):
        without_amendments(cases, [1])
    with pytest.raises(UsageError, match="no amendment 7"):
        without_amendments(cases, [7])
    cases = sealed(cases, without_amendments(cases, [1, 2]))
    assert cases.active == {"cases.yml": file_of(**OLD)}
    assert (judged(cases, OLD, OLD), judged(cases, OLD, NEW)) == (("passed", []), ("refused", []))


def test_dropping_the_record_is_an_amendment_and_rotation_is_not():
    spare = {"reserve/spare.yml": file_of(d=1)}
    cases = history({"a.yml": file_of(a=1), **spare}, {"a.yml": file_of(a=2), **spare})
    assert compare(cases, replace(cases, amendments=())).amends == (
        "drops cases that an earlier amendment keeps in force",
    )
    rotated = sealed(cases, cases.rotated(frozenset({"a.yml"}), frozenset({"spare.yml"}), now()))
    assert (compare(cases, rotated).amends, rotated.amendments) == ((), ())


@pytest.mark.parametrize("seed", range(15))
def test_no_history_of_amendments_and_merges_leaves_behaviour_unprotected(seed):
    chance, names = random.Random(seed), "abcd"
    base = wanted = dict.fromkeys(names, 0)

    imports = ["c"]

    def layout():
        imports.extend(["d"] * chance.randrange(2))
        tests = pytest_file(", ".join(imports), c=wanted["c"], d=wanted["d"])
        return {"one.yml": file_of(a=wanted["a"], b=wanted["b"]), **tests}

    cases = history(layout())
    for _ in range(6):
        wanted = wanted | {name: chance.randrange(3) for name in chance.sample(names, chance.randint(1, 2))}
        cases = sealed(cases, cases.with_layout(layout(), now()))
        assert judged(cases, base, base)[0] == judged(cases, base, wanted)[0] == "passed"
        for code in (base, wanted):
            assert judged(cases, base, {**code, chance.choice(names): 9})[0] == "refused"
        partly = base | {name: wanted[name] for name in chance.sample(names, 2)}
        base = partly if judged(cases, base, partly)[0] == "passed" else base


def inheriting(value):
    return {"test_m.py": f"class Shared:\n  def test_a(self): return {value}\nclass TestM(Shared): pass\n".encode()}


def with_table(value):
    case = b"cases: [{name: a, call: 'm:a', oracle: 'ref:a'}]"
    return {"cases.yml": case, "ref.py": b"def a(n: int): ...", "table.txt": str(value).encode()}


@pytest.mark.parametrize("layout", [inheriting, with_table])
def test_what_no_listed_case_shows_stays_in_force_too(layout):
    cases = history(layout(1), layout(2))
    assert [judged(cases, {"a": 1}, {"a": value})[0] for value in (1, 2, 9)] == ["passed", "passed", "refused"]


def pytest_file(imports, **expected):
    tests = "".join(f"def test_{name}(): return {value}\n" for name, value in expected.items())
    return {"test_m.py": f"from m import {imports}\n{tests}".encode()}


def test_case_that_is_added_with_its_import_holds_nothing_up():
    added = [pytest_file("a", a=1), pytest_file("a, bug", a=1, bug=1)]
    assert judged(history(*added), {"a": 1}, {"a": 1}) == ("passed", [])
    renamed = history(*added, pytest_file("z, bug", z=1, bug=1))
    assert [judged(renamed, {"a": 1}, {"z": value})[0] for value in (1, 9)] == ["passed", "refused"]


def test_later_amendment_of_a_case_overrules_the_edition_that_an_earlier_one_keeps():
    waits = [pytest_file("*", a=1, b=1), pytest_file("a, b", a=1, b=2)]
    base, changed = {"a": 1, "b": 1}, history(*waits, pytest_file("a, b", a=2, b=2))
    assert [judged(changed, base, {**base, "a": value})[0] for value in (1, 2, 9)] == ["passed", "passed", "refused"]
    removed = history(*waits, pytest_file("a, b", b=2))
    assert [judged(removed, base, {"b": value})[0] for value in (1, 2, 9)] == ["passed", "passed", "refused"]


def test_case_that_failed_before_is_not_taken_for_its_namesake_in_another_file():
    def layout(call):
        case = "cases: [{{name: basic, call: 'm:{}', expect: {}}}]"
        return {"one.yml": case.format(call, 1).encode(), "bug.yml": case.format(call, 2).encode()}

    cases = history(layout("a"), layout("z"))
    assert [judged(cases, {"a": 1}, {"z": value})[0] for value in (1, 9)] == ["passed", "refused"]


def test_issue_can_be_fixed_under_the_old_names_while_a_rename_waits():
    def layout(prefix):
        lines = ("cases:", "- {name: a, call: 'm:#a', expect: 1}", "- {name: b, call: 'm:#b', expect: 1, issue: 7}")
        return {"cases.yml": "\n".join(lines).replace("#", prefix).encode()}

    base = {"a": 1, "b": 0}
    for cases in (history(layout(""), layout("z")), history(layout(""), layout("y"), layout("z"))):
        heads = ({"a": 1, "b": 1}, base, {"za": 1, "zb": 1}, {"za": 1, "zb": 0})
        assert [judged(cases, base, head, closes=[7])[0] for head in heads] == ["passed", "refused"] * 2


def test_addition_to_the_file_of_a_waiting_case_leaves_it_waiting():
    cases = history(pytest_file("a", a=1), pytest_file("a", a=2), pytest_file("a, bug", a=2, bug=1))
    assert [judged(cases, {"a": 1}, {"a": value})[0] for value in (1, 2, 9)] == ["passed", "passed", "refused"]


def test_withdrawn_rename_keeps_the_calibrations():
    cases, earlier = history({"a": 1}), now() - timedelta(days=1)
    [case] = list_cases(cases.active)
    result = Calibration(case.digest, Score(0, 10), Score(10, 10), CalibrationFinding.DISCRIMINATES, earlier)
    cases = replace(cases, calibrations={case.id: result})
    cases = sealed(cases, renamed_set(cases, Rename(Name.parse("m:a"), Name.parse("m:z"))))
    assert without_amendments(cases, [1]).calibrated() == {case.id: result}
