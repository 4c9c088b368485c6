import datetime
import decimal
import math
import re

import pytest
import yaml

from heldout.behaviour.draft.writing import _Dumper
from heldout.hidden.cases.values import ValueLoader
from heldout.worker.values import Member, Record, Ref, Yielded, encode

SHOP = """
    def fee(cents, express=False):
        if cents < 0:
            raise ValueError("a price cannot be negative")
        return (0 if cents >= 5000 else 499) + 700 * express

    def smallest(prices):
        prices.sort()
        return prices[0]

    def _secret(n):
        return n + 1

    class Till:
        def __init__(self, balance):
            self.balance, self.log = balance, []

        def pay_out(self, cents):
            if cents > self.balance:
                raise ValueError("too much")
            self.log.append(cents)
            self.balance -= cents
"""
REWRITTEN = (
    SHOP.replace("a price cannot be negative", "negative")
    .replace("prices.sort()", "prices = sorted(prices)")
    .replace("_secret(n)", "_renamed(n)")
    .replace("self.log", "self.history")
)
TESTS = """
    import shop

    def test_everything():
        assert shop.fee(100) == 499 and shop.fee(9000, express=True) == 700
        assert shop.smallest([3, 1, 2]) == 1 and shop._secret(1) == 2
        till = shop.Till(500)
        till.pay_out(300)
        assert till.balance == 200
"""


def test_a_draft_from_the_default_branch_refuses_a_regression_and_not_a_rewrite(checkout, sandbox):
    checkout.commit({"shop.py": SHOP, "tests/test_shop.py": TESTS})
    checkout.branch()
    checkout.commit({"shop.py": SHOP.replace(">= 5000", "> 5000")})
    mine = "cases:\n  - {name: mine, call: 'shop:fee', args: [1], expect: 499}\n"
    checkout.write({"cases/draft_fee.yml": mine})

    ran = checkout.heldout("hidden", "draft", "cases", "--cases", 12, "--seed", "a", "--budget", 600)

    assert (ran.code, checkout.git("status", "--porcelain")) == (0, "")
    caught, mutants = map(int, re.search(r"catch (\d+) of (\d+) mutants\.\n", ran.out).groups())
    assert 2 * caught > mutants
    files = {file.name: file.read_text() for file in (checkout.path / "cases").glob("*.yml")}
    assert files.pop("draft_fee.yml") == mine
    cases = [case for text in files.values() for case in yaml.load(text, ValueLoader)["cases"]]
    assert len(cases) <= 12
    assert {(case["category"], case["regression"]) for case in cases} == {
        ("fee", True),
        ("smallest", True),
        ("Till", True),
    }
    assert not any(case.get("args") in ([100], [[3, 1, 2]]) and "kwargs" not in case for case in cases)
    assert checkout.heldout("hidden", "run", "cases").code == 1
    checkout.write({"shop.py": REWRITTEN})
    assert checkout.heldout("hidden", "run", "cases").code == 0


@pytest.mark.parametrize(
    ("folder", "env", "complaint"),
    [("cases", {"CI": "true"}, "not drafted in CI"), (".", {}, "the project's own files"), ("tests", {}, "git tracks")],
)
def test_cases_are_not_drafted_where_others_could_read_them(checkout, folder, env, complaint):
    checkout.commit({"shop.py": SHOP, "tests/test_shop.py": TESTS})
    ran = checkout.heldout("hidden", "draft", folder, env=env)
    assert (ran.code != 0, checkout.git("status", "--porcelain", "--ignored")) == (True, "")
    assert complaint in ran.err


TEXTS = [
    "",
    "None",
    "null",
    "no",
    "true",
    "NaN",
    "1e3",
    "010",
    "0x1f",
    "a: b",
    " a",
    "é\u2028\x85",
    "a\r\nb",
    "\0",
    "~",
]


@pytest.mark.parametrize(
    "value",
    [
        TEXTS,
        [None, True, 10**30, -0.0, 1e30, 1e-7, math.inf, math.nan, 1 + 2j, decimal.Decimal("-1.50")],
        [b"", b"GET /\r\n", b"\xff", bytearray(b"a"), (1, (2,)), {1, 2}, frozenset(), range(1, 9, 2), Yielded([1])],
        {(1, 2): {"a": []}, None: 1, "1": 2},
        [datetime.date(2024, 1, 2), datetime.time(9, 30), datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC)],
        [datetime.timedelta(), datetime.timedelta(-1, 5, 7), Ref("till[0].balance"), Member("shop:Unit", "CENT")],
        Record("builtins:slice", {"0": 1, "1": None}),
    ],
)
def test_a_value_reads_back_as_it_was_written(value):
    assert encode(yaml.load(yaml.dump(value, Dumper=_Dumper, allow_unicode=True), ValueLoader)) == encode(value)
