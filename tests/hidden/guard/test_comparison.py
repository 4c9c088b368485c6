"""Additions, rotations and calibration results are told from amendments by content."""

from dataclasses import fields, replace
from datetime import UTC, datetime

import pytest

from heldout.hidden.cases.catalog import list_cases
from heldout.hidden.sealed.changes import compare
from heldout.hidden.sealed.contents import Calibration, CalibrationFinding, CaseSet, HistoryStep, Retired
from heldout.model.score import Score

THEN, NOW = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 6, 1, tzinfo=UTC)


def cases(*names):
    return "".join(f"def test_{name}():\n    assert '{name}'\n" for name in names).encode()


def edited(old, files):
    layout = {**old.layout, **files}
    return old.with_layout({path: content for path, content in layout.items() if content is not None}, NOW)


def rotated(old, retire, bring):
    return old.rotated(frozenset(retire.split()), frozenset(bring.split()), NOW)


def calibrated(old, case, finding):
    digests = {listed.id: listed.digest for listed in list_cases(old.active)}
    result = Calibration(digests[case], Score(0, 10), Score(10, 10), finding, NOW)
    return replace(old, calibrations={**old.calibrations, case: result})


LAYOUT = {
    "test_one.py": cases("a"),
    "test_two.py": b"try:\n    import test_tools\nexcept ImportError:\n    pass\n" + cases("b", "c"),
    "helper.py": b"",
    "reserve/test_spare.py": cases("d"),
    "reserve/test_one.py": cases("e"),
    "reserve/conftest.py": b"",
}
A, B = "test_one.py::test_a", "test_two.py::test_b"
OLD = calibrated(CaseSet("00", THEN).with_layout(LAYOUT, THEN), A, CalibrationFinding.DISCRIMINATES)
ROTATED = rotated(OLD, "test_one.py", "test_spare.py")

ROUTINE = {
    "pytest file": (edited(OLD, {"test_new.py": cases("x")}), HistoryStep.ADDITION),
    "data file": (edited(OLD, {"new.yml": b"cases: [{name: x, call: 'a:b', expect: 1}]"}), HistoryStep.ADDITION),
    "reserve file": (edited(OLD, {"reserve/test_new.py": cases("x")}), HistoryStep.ADDITION),
    "reserve into use": (
        edited(OLD, {"reserve/test_spare.py": None, "test_spare.py": cases("d")}),
        HistoryStep.ADDITION,
    ),
    "calibration": (calibrated(OLD, B, CalibrationFinding.TELEGRAPHED), HistoryStep.CALIBRATION),
    "calibration again": (calibrated(OLD, A, CalibrationFinding.INCONCLUSIVE), HistoryStep.CALIBRATION),
    "rotation": (ROTATED, HistoryStep.ROTATION),
    "rotation onto the same name": (rotated(OLD, "test_one.py", "test_one.py"), HistoryStep.ROTATION),
    "new seed alone": (rotated(OLD, "", ""), HistoryStep.ROTATION),
}
AMENDMENTS = {
    "edit": (edited(OLD, {"test_one.py": cases("x")}), "edits 1 hidden file"),
    "case appended to a file": (edited(OLD, {"test_one.py": cases("a", "x")}), "edits 1 hidden file"),
    "edit in the reserve": (edited(OLD, {"reserve/test_spare.py": cases("x")}), "edits 1 hidden file"),
    "deletion": (edited(OLD, {"test_one.py": None}), "removes or moves 1 hidden file"),
    "move to the reserve": (
        edited(OLD, {"test_two.py": None, "reserve/test_two.py": LAYOUT["test_two.py"]}),
        "removes or moves 1 hidden file",
    ),
    "conftest": (edited(OLD, {"conftest.py": b"x = 1"}), "adds 1 hidden support file"),
    "helper in the reserve": (edited(OLD, {"reserve/shop.py": b""}), "adds 1 hidden support file"),
    "helper named as a test": (edited(OLD, {"test_tools.py": cases("x")}), "changes what 2 cases can import"),
    "helper rotated in": (rotated(OLD, "", "conftest.py"), "adds 1 hidden support file"),
    "helper rotated out": (rotated(OLD, "helper.py", "test_spare.py"), "removes or moves 1 hidden file"),
    "two retired for one": (
        rotated(OLD, "test_two.py", "test_spare.py"),
        "retires more cases than the reserve replaces",
    ),
    "retired for new easy cases": (
        edited(rotated(OLD, "test_one.py", ""), {"test_easy.py": cases("x", "y")}),
        "retires more cases than the reserve replaces",
    ),
    "edit inside a rotation": (edited(ROTATED, {"test_two.py": cases("b")}), "edits 1 hidden file"),
    "retired and not archived": (replace(ROTATED, archive=()), "removes or moves 1 hidden file"),
    "other content archived": (
        replace(ROTATED, archive=(Retired("test_one.py", cases("x"), THEN, NOW),)),
        "rewrites the archive",
    ),
    "seed further down the chain": (rotated(ROTATED, "", ""), "picks its own seed for oracle cases"),
    "chosen seed": (replace(ROTATED, seed="ff"), "picks its own seed for oracle cases"),
    "case made younger": (replace(OLD, since={**OLD.since, "test_one.py": NOW}), "changes the age of cases"),
    "seed made younger": (replace(OLD, seeded=NOW), "changes the age of cases"),
    "frontier": (calibrated(OLD, B, CalibrationFinding.FRONTIER), "takes cases out of the score"),
    "calibration dropped": (replace(OLD, calibrations={}), "drops calibration results"),
    "unreadable addition": (edited(OLD, {"test_new.py": b"def ("}), "changes a set whose cases cannot all be read"),
}


@pytest.mark.parametrize("name", ROUTINE)
def test_routine_change_is_no_amendment(name):
    new, step = ROUTINE[name]
    comparison = compare(OLD, new)
    assert (comparison.steps, comparison.amends) == ((step,), ())


@pytest.mark.parametrize("name", AMENDMENTS)
def test_any_other_change_is_an_amendment(name):
    new, said = AMENDMENTS[name]
    comparison = compare(OLD, new)
    assert said in comparison.amends
    assert HistoryStep.AMENDMENT in comparison.steps


def test_archive_only_grows():
    assert compare(ROTATED, replace(ROTATED, archive=())).amends == ("rewrites the archive",)


def test_calibration_lapses_with_its_own_case_only():
    both = calibrated(
        calibrated(OLD, B, CalibrationFinding.FRONTIER), "test_two.py::test_c", CalibrationFinding.FRONTIER
    )
    after = edited(both, {"test_two.py": LAYOUT["test_two.py"].replace(b"'c'", b"'changed'")})
    assert (after.calibrated().keys(), after.frontier()) == ({A, B}, {B})


def test_only_files_that_come_into_use_start_a_new_age():
    assert edited(ROTATED, {"test_two.py": b""}).since == {"test_two.py": THEN, "helper.py": THEN, "test_spare.py": NOW}


def test_set_has_no_field_that_the_guard_does_not_compare():
    """A new field needs a rule in `compare`, or any holder of the key could change it unreviewed."""
    compared = {"seed", "seeded", "active", "reserve", "archive", "since", "calibrations", "amendments"}
    assert {field.name for field in fields(CaseSet)} == compared | {"history"}
