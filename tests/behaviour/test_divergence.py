"""What counts as a difference, and what the runner's untrusted answers can do."""

import contextlib
import random

import pytest

from heldout.behaviour.divergence import shift_between
from heldout.behaviour.listing import Listing
from heldout.behaviour.outcomes import Late, Opaque, Raised, Value, read_run
from heldout.behaviour.values.edits import Editor, cut_together, smaller
from heldout.model.comparison import Shift
from heldout.worker.scenario import LAMBDA
from heldout.worker.values import NotPlain, Record


def raised(*names, deliberate=True):
    return Raised(tuple(f"builtins:{name}" for name in (*names, "Exception")), deliberate, misfit=False)


@pytest.mark.parametrize(
    ("old", "new", "shift"),
    [
        (Value(1), Value(2), Shift.VALUE),
        (Value(0.1 + 0.2), Value(0.3), None),
        (Value({"a": 1, "b": 2}), Value({"b": 2, "a": 1}), None),
        (Value("<X at 0x7f0011223344>"), Value("<X at 0x7f0055667788>"), None),
        (Value(None), Opaque("shop:Till", False), Shift.VALUE),
        (Value([1]), Opaque("builtins:map", True), None),
        (Value(1), raised("KeyError"), Shift.RAISES),
        (Value(1), Late(), Shift.HANGS),
        (Late(), Value(1), None),
        (raised("ValueError"), Value(1), Shift.ACCEPTS),
        (raised("ValueError"), raised("KeyError"), Shift.OTHER_ERROR),
        (raised("ValueError"), raised("UnicodeError", "ValueError"), None),
        (raised("TypeError", deliberate=False), raised("KeyError"), None),
    ],
)
def test_only_what_a_caller_could_rely_on_is_a_difference(old, new, shift):
    assert shift_between(old, new) is shift


ANSWER = {"steps": [["is", 1, ""]], "looks": [], "new": [], "arcs": [], "outside": None, "seconds": 0}


@pytest.mark.parametrize(
    "damage", [{"steps": 1}, {"steps": [["is"]]}, {"looks": [[0, [[[]]], 1]]}, {"arcs": [3]}, {"outside": "@all"}]
)
def test_an_answer_that_makes_no_sense_is_no_run(damage):
    assert read_run(ANSWER, {}).at((0, ())).value == 1
    assert read_run(ANSWER | damage, {}) is None


@pytest.mark.parametrize("source", ["__import__('os')", "lambda: 1\nimport os", "lambda:", 3])
def test_only_a_lambda_is_written_as_one(source):
    assert Listing().spell(Record(LAMBDA, {"0": "lambda x: x+1"})) == "lambda x: x + 1"
    with pytest.raises(NotPlain):
        Listing().spell(Record(LAMBDA, {"0": source}))


@pytest.mark.parametrize("value", [7, 2.5, "a 12, b\nc", b"GET /", [1, 2], (1, "a"), {"a": {"b": 1}}, {1, 2}, range(5)])
def test_edits_and_shrinking_keep_the_type(value):
    editor = Editor(random.Random(0), [3, "word"], [value])
    edits = [editor.edited(value) for _ in range(200)]
    assert {type(each) for each in (*edits, *smaller(value))} == {type(value)}
    assert len(set(map(repr, edits))) > 10


def test_a_pattern_and_its_text_can_lose_the_same_fields():
    chance, cuts = random.Random(0), set()
    for _ in range(200):
        with contextlib.suppress(IndexError):
            cuts.add(cut_together("%a, %d/%m", "Mon, 3/12", chance))
    assert ("%a, %d", "Mon, 3") in cuts
