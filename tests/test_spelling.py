import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.behaviour.outcomes import alike, read_run
from heldout.behaviour.recording import read_recording
from heldout.behaviour.values.recipes import Recipe
from heldout.behaviour.values.scalars import Clues
from heldout.behaviour.values.shapes import shape_of
from heldout.spelling import Names
from heldout.worker.values import Member, NotPlain, Record, encode

seeded = settings(derandomize=True, database=None, deadline=None)
hashable = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.binary(), st.decimals(allow_nan=False),
    st.fractions(), st.uuids(), st.dates(), st.timedeltas(), st.datetimes(timezones=st.just(datetime.UTC)),
    st.sampled_from([10**12, 3 * 10**20, -(10**12), "'" * 20, "\"'\\", b"a" * 40]),
)  # fmt: skip
values = st.recursive(
    hashable,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner) | st.frozensets(st.integers()),
    max_leaves=5,
)


def evaluated(names, text):
    scope = {}
    exec("\n".join(names.imports(text)), scope)
    return eval(text, scope)


@seeded
@given(values)
def test_a_spelled_value_reads_back_with_its_type(value):
    names = Names()
    assert encode(evaluated(names, names.spell(value))) == encode(value)


@settings(seeded, max_examples=60)
@given(st.lists(values, min_size=1, max_size=3))
def test_any_examples_give_edges_that_can_be_spelled_and_ranked(examples):
    shape, names = shape_of(examples, Clues((0, 2.5, 100, "x", b"y"))), Names()
    assert {(broken.firm, broken.soft) for broken in map(shape.broken_habits, examples)} == {(0, 0)}
    for edge, _ in zip(shape.edges(examples[0]), range(60), strict=False):
        assert names.spell(edge)
        broken = shape.broken_habits(edge)
        assert broken.bare <= broken.firm  # it counts some of those


@pytest.mark.parametrize(
    ("examples", "value", "firm", "soft"),
    [
        ([3, 7], 5, 0, 0),
        ([3, 7], 100, 0, 1),  # range
        ([3, 7], -1, 1, 1),  # sign; range
        ([3, 7], "5", 1, 0),  # type
        (["ab"], "12345", 0, 2),  # pattern and length
        ([[1, 2], [5]], [1, 2, 9], 0, 2),  # length, and an item's range
        ([(1, "a")], (0, ""), 2, 3),  # zero and empty; range, pattern and length
    ],
)
def test_a_value_is_ranked_by_the_habits_that_it_breaks(examples, value, firm, soft):
    broken = shape_of(examples, Clues()).broken_habits(value)
    assert (broken.firm, broken.soft) == (firm, soft)


@pytest.mark.parametrize("examples", [[3, 7], [-1.5, 2.0], ["ab"], [b"ab"], [[1, 2], [5]], [(1, "a")], [{"k": 1}]])
def test_the_written_strategy_draws_only_what_keeps_the_suites_habits(examples):
    shape, names = shape_of(examples, Clues()), Names()

    @settings(seeded, max_examples=25)
    @given(evaluated(names, shape.near().source(names)))
    def keeps_habits(value):
        assert shape.broken_habits(value).firm == 0

    keeps_habits()


def test_a_strategy_for_the_projects_class_is_written_with_builds():
    recipe = Recipe("builds", named={"price": Recipe("integers", (1, 9))}, builds="shop:Line")
    assert recipe.source(Names()) == "st.builds(Line, price=st.integers(1, 9))"


@pytest.mark.parametrize(
    "value", [Member("os;x:Colour", "RED"), Member("shop:Colour", "x()"), Record("shop:Line", {"a=b(),c": 1})]
)
def test_a_name_that_is_not_one_is_never_written(value):
    with pytest.raises(NotPlain):
        Names().spell(value)


def test_names_that_would_clash_or_be_collected_get_others():
    names = Names()
    assert [names.refer(name) for name in ("a:load", "b:load", "a:test_mode", "a:sum")] == [
        "load",
        "b_load",
        "a_test_mode",
        "a_sum",
    ]
    assert names.imports("b_load(load)") == ("from a import load", "from b import load as b_load")
    assert [names.variable(name) for name in ("load", "request", "price")] == ["load_", "request_", "price"]


@pytest.mark.parametrize("nonsense", [None, 3, [None], [{"form": "function"}], {"views": 3}, {"raised": 1}])
def test_nonsense_from_the_sandbox_is_left_out(nonsense):
    recording = read_recording(dict.fromkeys(("subjects", "scenarios", "reached", "outcomes"), nonsense), sources=())
    assert (recording.subjects, recording.seeds, recording.judged.ran) == ([], [], False)
    assert read_run(dict.fromkeys(("new", "steps", "looks", "arcs", "outside", "seconds"), nonsense), {}) is None


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (1, 1.0, True),
        ([0.1 + 0.2], [0.3], True),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, True),
        (float("nan"), float("nan"), True),
        (10**400, 1.0, False),
        ([1], (1,), False),
        (Record("m:A", {"x": 1}), Record("m:A", {"x": 2}), False),
    ],
)
def test_results_differ_only_by_more_than_rounding_and_type_of_number(first, second, same):
    assert alike(first, second) is same
