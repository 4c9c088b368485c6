import collections
import datetime
import enum
import json
import math
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.hidden.cases.values import EXACT, Tolerance, same
from heldout.hidden.results import Outcome
from heldout.hidden.run.questions import Question, Returns
from heldout.worker.scenario import Action, Step
from heldout.worker.values import Held, Member, NotPlain, Partial, Record, decode, encode

SEEDED = settings(max_examples=150, derandomize=True, database=None, deadline=None)
HASHABLE = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(st.characters()), st.binary(), st.fractions(),
    st.decimals(allow_nan=False), st.dates(), st.datetimes(), st.timedeltas(), st.uuids(),
)  # fmt: skip
VALUES = st.recursive(
    HASHABLE | st.sets(HASHABLE, max_size=3),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(HASHABLE, inner, max_size=3),
    max_leaves=6,
)
KINDS = st.sampled_from(["list", "set", "dict", "int", "decimal", "fraction", "record", "member", "range", "iterator"])
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "0x0 0x0", "sNaN", "a"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.tuples(KINDS, inner).map(list) | st.dictionaries(st.just("a"), inner)
    ),
)


def crossed(value):
    return decode(json.loads(json.dumps(encode(value))))


@SEEDED
@given(VALUES)
def test_value_crosses_with_its_types(value):
    assert type(crossed(value)) is type(value)
    assert same(value, crossed(value))
    assert encode(crossed(value)) == encode(value)


ANSWERS = st.dictionaries(
    st.sampled_from(["done", "returned", "raised", "outcome", "detail", "read"]),
    JSON | st.sampled_from(["passed", True, ["held", ["a:Price", {}, 1]], [{"done": True}], []]),
)


@SEEDED
@given(ANSWERS, ANSWERS, st.sampled_from([Decimal("1.5"), Record("", {"cost": 1.5}), Partial({"cost": 1.5})]))
def test_no_other_answer_passes_or_breaks_the_judge(first, later, expected):
    question = Question((Step(Action.CALL, "a:b"),), (Returns(expected, EXACT),))
    assert question.judge(0, first, lambda request: later).outcome is not Outcome.PASSED


def test_attribute_that_was_never_read_is_a_difference():
    assert not same(Record("a:Price", {"amount": 1}), Held("a:Price", {}, 1))
    assert not same(Partial({"amount": 1}), Held("a:Price", {}, 1))


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (1, True),
        (1, 1.0),
        ([1], (1,)),
        ({1}, {True}),
        ({1: "a"}, {1.0: "a"}),
        ({"a": [0]}, {"a": [False]}),
        ({"a": 1}, {"a": 1, "b": 2}),
        ([1, 2], [1]),
        (b"a", bytearray(b"a")),
        (Decimal(1), 1),
        (math.nan, 0.0),
        (Decimal(1), Decimal("sNaN")),
        (datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2)),
        (Record("a:Price", {"amount": 1}), Record("a:Cost", {"amount": 1})),
        (Record("a:Price", {"amount": None}), Record("a:Price", {})),
        (Member("a:Unit", "CENT"), Member("a:Unit", "EURO")),
        (Partial({"a": 1}), {"b": 1}),
        (Partial({"a": None}), {}),
        (Partial({1: "a"}), {True: "a"}),
        (Partial({"a": {"b": 1}}), {"a": {"b": 1, "c": 2}}),
        (Partial({0: 1}), [1]),
        (Partial({"a": 1}), Partial({"a": 1})),
        (Record("", {"a": 1}), {"a": 1}),
    ],
)
def test_values_of_another_type_or_content_differ(expected, actual):
    assert not same(expected, crossed(actual))


def test_subclass_that_callers_cannot_tell_apart_is_the_same():
    point, unit = collections.namedtuple("Point", "x y"), enum.StrEnum("Unit", "cent")
    assert same([(1, 2), {"a": 1}, "cent"], crossed([point(1, 2), collections.Counter("a"), unit.cent]))


@pytest.mark.parametrize(
    ("expected", "actual", "tolerance", "close"),
    [
        (1, 1.004, Tolerance(0.005), True),
        (1, 1.006, Tolerance(0.005), False),
        (1, True, Tolerance(1), False),
        ({"a": [1000.0]}, {"a": [1001.0]}, Tolerance(relative=0.001), True),
        (Decimal("0.1"), Decimal("0.4"), Tolerance(0.3), True),
        (Decimal(1), Decimal("1e999999999"), Tolerance(1), False),
        (1.0, 10**400, Tolerance(1), False),
        (math.inf, 1.0, Tolerance(relative=0.5), False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_tolerance_applies_to_each_number(expected, actual, tolerance, close):
    assert same(expected, actual, tolerance) is close


def test_value_without_an_end_is_not_plain():
    circle = []
    circle.append(circle)
    for value in (circle, iter(int, 1)):
        with pytest.raises(NotPlain):
            encode(value)
