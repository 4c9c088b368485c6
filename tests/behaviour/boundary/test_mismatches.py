"""What counts as a difference between two answers, and what is noise."""

import time
from dataclasses import replace

import pytest

from heldout.behaviour.boundary.answers import mismatches, shift_of
from heldout.behaviour.boundary.asking import Asking
from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.traces import Boundary, Crossing, Observed, Query, Trace, read_traces
from heldout.behaviour.boundary.wording import Wording
from heldout.behaviour.compare.askers import Asker
from heldout.behaviour.losses import Loss, loss_between

OK = Observed(status=200)


def crossing(answer=OK, *statements, **more):
    queries = (each if isinstance(each, Query) else Query("postgresql", each, [], False) for each in statements)
    return Crossing("site", Boundary.REQUEST, "GET /", 1, answer=answer, queries=tuple(queries), **more)


def case(on_base, on_merge, secrets=()):
    return WatchedCall(Trace("t", "t", 0, (), frozenset(), secrets), on_base[0], runs=(on_base, on_merge))


def steady(on_base, on_merge, part="json"):
    runs = ([crossing(Observed(status=200, **{part: each})) for each in side] for side in (on_base, on_merge))
    return [(each.how, each.path) for each in case(*runs).steady_mismatches]


def test_what_the_base_differs_in_from_itself_is_left_out_but_not_the_field_beside_it():
    base = [{"rows": [{"id": id, "n": 1}], "by": {f"{id}": 1}} for id in (1, 2)]
    assert steady(base, [{"rows": [{"id": 3, "n": 2}], "by": {"3": 1}}]) == [("changed", ("json", "rows", 0, "n"))]


def test_nor_the_word_beside_it():
    base = ["<td>a1</td> <td>5</td>", "<td>b2</td> <td>5</td>"]
    assert steady(base, ["<td>c3</td> <td>5</td>"], "text") == []
    assert steady(base, ["<td>c3</td> <td>6</td>"], "text") == [("text", ("text",))]


def test_an_order_counts_only_where_the_base_keeps_to_one():
    assert steady([[1, 2], [1, 2]], [[2, 1]]) == [("order", ("json",))]
    assert steady([[1, 2], [2, 1]], [[2, 1]]) == []


def test_the_merge_has_to_differ_every_time():
    assert steady([{"coin": True}] * 2, [{"coin": False}, {"coin": True}]) == []


def test_the_present_time_is_noise_and_a_fixed_one_is_not():
    today = time.strftime("%Y-%m-%d", time.gmtime())
    assert steady([[f"{today}T10:00"]] * 2, [[f"{today}T10:01"]]) == []
    assert steady([["2020-01-01T10:00"]] * 2, [["2020-01-01T11:00"]]) == [("changed", ("json", 0))]


def test_an_errors_wording_is_no_difference():
    assert mismatches(*(crossing(Observed(status=404, json={"detail": each})) for each in ("No", "Not here"))) == []


OWN = "SELECT a FROM items WHERE owner = %s"
COUNT = "SELECT count(*) FROM items WHERE owner = %s"


def update(column, value):
    return Query("postgresql", f"UPDATE items SET {column} = %(v)s::INT WHERE id = 1", {"v": value}, False)


QUERIES = {
    "spelled otherwise": ([OWN], ['select i.a, i.b from "items" i where %s = i.owner'], []),
    "found by another key": ([OWN], ["SELECT a FROM items WHERE id = %s"], []),
    "filtered in a join": ([OWN], ["SELECT a FROM items JOIN users ON users.id = items.owner"], []),
    "asked less often": ([OWN, OWN], [OWN], []),
    "unreadable": ([update("a", 1)], ["UPDATE items SET (("], []),
    "one of two loses its filter": ([COUNT, OWN], [COUNT, "SELECT a FROM items"], [("filter_lost", "owner")]),
    "its owner gives way to a status": ([OWN], ["SELECT a FROM items WHERE status = %s"], [("filter_lost", "owner")]),
    "a wider delete": (["DELETE FROM items WHERE id = 1"], ["DELETE FROM items"], [("filter_lost", "id")]),
    "no write": ([OWN, update("a", 1)], [OWN], [("write_lost", "items")]),
    "another value": ([update("a", 1)], [update("a", 2)], [("changed", "a")]),
    "a column less": (["UPDATE items SET a = 1, b = 2"], ["UPDATE items SET a = 1"], [("write_lost", "b")]),
    "a whole row narrowed": (
        ["UPDATE items SET a = 1, b = 1, c = 1, d = 1, e = 1"],
        ["UPDATE items SET a = 1, b = 1, c = 1, d = 1"],
        [("narrowed", "e")],
    ),
    "a column more": (["INSERT INTO items (a) VALUES (1)"], ["INSERT INTO items (b, a) VALUES (2, 1)"], []),
}


@pytest.mark.parametrize(("before", "after", "expected"), QUERIES.values(), ids=QUERIES)
def test_only_what_a_query_loses_counts(before, after, expected):
    assert [(each.how, each.name) for each in mismatches(crossing(OK, *before), crossing(OK, *after))] == expected


def calling(*arguments, **options):
    return crossing(mocks={"send": [{"args": list(arguments), "kwargs": options}]})


def test_a_mock_may_get_an_argument_by_name_or_one_more_option():
    assert mismatches(calling("ann"), calling(to="ann")) == mismatches(calling("ann"), calling("ann", wait=5)) == []
    assert [each.how for each in mismatches(calling("ann"), crossing())] == ["removed"]
    assert [each.how for each in mismatches(calling("ann", "bob"), calling("bob", "ann"))] == ["order"]


def asked(on_base, on_merge):
    """Whether a test that makes this very call explains each of its mismatches."""
    traces = [Trace("t", "t", 0, (each,), frozenset(), ()) for each in (on_merge, on_base)]
    asking, seen = Asking([Asker.of(*traces)], {"limit", "owner"}), case([on_base], [on_merge])
    return {each.how: bool(asking.asked_by(seen, each, ())) for each in seen.first_mismatches}


def test_a_new_status_does_not_explain_a_lost_commit():
    write = Query("sqlite", "DELETE FROM items", [], True)
    found = asked(crossing(Observed(status=302), write, "COMMIT"), crossing(Observed(status=201), write))
    assert found == {"outcome": True, "commit_lost": False}


@pytest.mark.parametrize(("rows", "is_asked"), [([1], False), ([1, 2, 3], True)])
def test_a_test_explains_a_lost_filter_only_if_it_gets_more_rows(rows, is_asked):
    before, after = Observed(status=200, json=[1, 2]), Observed(status=200, json=rows)
    assert asked(crossing(before, OWN), crossing(after, "SELECT a FROM items"))["filter_lost"] is is_asked


def test_a_field_that_the_base_ignores_may_now_be_turned_down():
    found = case([crossing()], [crossing(Observed(status=400))])
    assert replace(found, edit={"at": ["body", "note"], "value": 1}).first_mismatches
    assert not replace(found, edit={"at": ["body", "note"], "value": 1, "is_added": True}).first_mismatches


def test_a_test_that_spells_a_token_on_a_command_line_is_not_offered():
    command = replace(crossing(given={"words": ["--token", "zz987654"]}), kind=Boundary.COMMAND)
    wording = Wording(case([command], [command]))
    assert wording.holds_a_secret("invoke(main, ['--token', 'zz987654'])") and "zz987654" not in wording.call


LOGIN = Observed(status=302, location="/accounts/login/?next=/")


@pytest.mark.parametrize(
    ("before", "after", "how", "shift"),
    [
        (LOGIN, Observed(status=302, location="/home/"), {}, "grants"),
        (Observed(status=404), OK, {"is_other_caller": True}, "grants"),
        (Observed(status=404), OK, {"is_edited": True}, "accepts"),
        (LOGIN, Observed(raises="AssertionError", is_deliberate=True), {}, "raises"),
        (Observed(status=400), Observed(status=422), {"is_edited": True}, None),
        (Observed(status=500), OK, {}, None),
    ],
)
def test_how_alarming_another_outcome_is(before, after, how, shift):
    [found] = mismatches(crossing(before), crossing(after))
    assert shift_of(found, Boundary.REQUEST, **{"is_other_caller": False, "is_edited": False} | how) == shift


@pytest.mark.parametrize(
    "answer",
    [
        Observed(status=200, json={"user": {"password": "hunter22"}}),
        Observed(status=200, json={"note": "your key is k-12345"}),
        Observed(status=200, text="<a href='/reset?token=hunter22'>"),
        Observed(status=200, text="eyJhbGciOiJIUzI1NiJ9.hunter22.c2lnbmF0dXJl"),
    ],
)
def test_no_token_or_password_is_spelled_out(answer):
    found = case([crossing(Observed(status=200, json={}, text=""))], [crossing(answer)], ("k-12345",))
    said = str([Wording(found).answers(each) for each in found.first_mismatches])
    assert "[secret]" in said and "hunter22" not in said and "k-12345" not in said


@pytest.mark.parametrize("nonsense", [None, 3, [None], [{"test": "a"}], [{"crossings": [{"kind": "other"}]}]])
def test_nonsense_from_the_sandbox_is_left_out(nonsense):
    assert list(read_traces(nonsense)) == []


@pytest.mark.parametrize(
    ("before", "after", "loss"),
    [
        ("a\n  \nb", "a\n\nb", Loss.SPACE),
        ("> \n", "\n", Loss.PUNCTUATION),
        ([1, 2], [1], Loss.CONTENT),
        (1, 2, Loss.NOTHING),
    ],
)
def test_what_is_replaced_is_not_lost(before, after, loss):
    assert loss_between(before, after, counts_replaced=False) == loss
