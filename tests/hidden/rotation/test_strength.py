"""Rotation with real runs: it never lowers what the set catches."""

import pytest

from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.hidden.guard import guard
from heldout.model.guard import RuleChange
from support.sets import KEYS, open_editor, sample_files, seal, with_steps

TILL = {path: text for path, text in sample_files("till").items() if path.startswith("src/") and "limits" not in path}
REAL = sample_files("till_cases")["refunds.yml"]
# As many cases as the real file has, of a class that only holds values.
GROWN = with_steps(
    number="call: shop.till:Receipt, args: [1, 5], as: r\nget: r.number, expect: 1",
    amount="call: shop.till:Receipt, args: [1, 5], as: r\nget: r.amount, expect: 5",
    zero="call: shop.till:Receipt, args: [0, 0], as: r\nget: r.amount, expect: 0",
)["cases.yml"]
AS_STRONG = REAL.replace(b"500", b"700").replace(b"300", b"500").replace(b"name: ", b"name: again, ", 2)


@pytest.fixture
def rotate(checkout, hidden, monkeypatch):
    monkeypatch.setattr("heldout.hidden.run.case_runner.REPEATED_RUNS", 2)

    def rotate(reserve, config="", **options):
        checkout.write({**TILL, ".heldout.yml": config})
        seal(checkout, {"refunds.yml": REAL, **{f"reserve/{name}": text for name, text in reserve.items()}})
        checkout.commit()
        return hidden.ok("rotate", "--force", **options), set(open_editor(checkout).current().cases.active)

    return rotate


def test_real_cases_are_not_swapped_for_as_many_weak_ones(rotate):
    out, active = rotate({"grown.yml": GROWN})
    assert active == {"refunds.yml"}
    assert "The reserve misses mutants that are caught by 1 worn file." in out
    assert "keep    refunds.yml (0 days, 0 evaluations): nothing else would catch at least" in out
    assert "as at src/shop/" in out


def test_equally_strong_file_is_the_one_brought_in_and_the_guard_takes_that_as_routine(checkout, rotate):
    out, active = rotate({"grown.yml": GROWN, "strong.yml": AS_STRONG})
    assert "strong.yml" in active
    assert "refunds.yml" not in active
    assert "The set will still catch every mutant that the retired cases catch." in out
    repo, base = Repo(checkout.path), checkout.git("rev-parse", "HEAD")
    assert guard(repo, change_between(repo, base, checkout.commit()), KEYS, None, {}).change is RuleChange.ROUTINE


def test_file_stays_when_the_budget_does_not_allow_telling(rotate):
    out, active = rotate({"strong.yml": AS_STRONG}, "hidden: {rotation: {budget: 0.000001}}", env={"CI": "1"})
    assert active == {"refunds.yml"}
    assert "For 1 worn file, it is not known whether the reserve catches as much" in out
    assert not any(word in out for word in ("still catch", "refunds", "shop"))
