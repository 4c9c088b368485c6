import pytest

from heldout.config.hidden import HiddenConfig
from heldout.hidden.cases.catalog import read_catalog
from heldout.hidden.results import Outcome
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.oracle import BadOracle
from heldout.hidden.run.prepared import prepare_earlier
from support.sets import as_bytes

SHOP = """
    import dataclasses

    @dataclasses.dataclass
    class Item:
        price: int

    def share(total, parts, *, up):
        return -(-total // parts) if up else total // parts

    def dearest(items):
        return max(items, key=lambda item: item.price)

    def shout(text):
        return text.upper()
"""
REFERENCE = """
    import dataclasses, fractions, math
    from hypothesis import strategies

    @dataclasses.dataclass
    class Item:
        price: int

    def share(amount: int, people: int, *, up: bool) -> int:
        return (math.ceil if up else math.floor)(fractions.Fraction(amount, people))

    def dearest(items: list[Item]):
        if not items:
            raise ValueError
        return sorted(items, key=lambda item: -item.price)[0]

    def shout(text):
        return "".join(chr(ord(letter) - 32) for letter in text)

    words = strategies.text("abc")
"""
CASES = """
    cases:
      - {name: hints, call: "shop:share", oracle: "reference:share", examples: 60}
      - {name: records, call: "shop:dearest", oracle: "reference:dearest", examples: 30}
      - {name: strategy, call: "shop:shout", oracle: "reference:shout", inputs: "reference:words", examples: 20}
"""
SET = {"cases.yml": CASES, "reference.py": REFERENCE}


def test_code_must_agree_with_the_reference_on_results_and_exceptions(version, suite_of):
    right = version({"shop.py": SHOP})
    suite = suite_of(SET, right)
    wrong = SHOP.replace("-(-total // parts)", "total // parts + 1").replace("item.price)", "item.price, default=None)")
    assert [result.detail for result in run_cases(right, suite)] == ["", "", ""]
    hints, records, strategy = run_cases(version({"shop.py": wrong}), suite)
    assert (hints.outcome, records.outcome, strategy.outcome) == (Outcome.FAILED, Outcome.FAILED, Outcome.PASSED)
    assert records.detail == "from shop import dearest\ndearest([])\nexpected ValueError\ngot      None"
    assert "reference" not in str(
        [list(question.requests()) for asked in suite.questions.values() for question in asked]
    )


def test_the_seed_and_nothing_else_decides_the_inputs(version, suite_of):
    def inputs(code, seed):
        suite = suite_of(SET, version({"shop.py": code}), seed)
        return [list(question.requests()) for question in suite.questions["cases.yml::hints"]]

    first = inputs(SHOP, "one")
    assert len(first) > 50
    assert inputs(SHOP + "\n    LIMIT = 12345\n", "one") == first
    assert inputs(SHOP, "two") != first


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("def f(n): return n", "The parameter `n` has no type hint"),
        ("def f(n: int): return m if n else 0", "NameError: name 'm' is not defined"),
        ("def f(n: int): return n.upper()", "raises on every input"),
    ],
)
def test_reference_that_does_not_work_is_an_error_and_not_a_verdict(version, suite_of, reference, message):
    cases = {"cases.yml": "cases: [{name: a, call: 'shop:f', oracle: 'ref:f', examples: 5}]", "ref.py": reference}
    with pytest.raises(
        BadOracle,
    ) as raised:
        suite_of(cases, version({}))
    assert message in raised.value.private


def test_replaced_case_whose_reference_is_dead_takes_no_other_with_it(version):
    lines = (f"- {{name: {name}, call: 'shop:f', oracle: '{name}:f', examples: 1}}\n" for name in ("dead", "live"))
    reference = "def f(n: int): return n\n"
    files = {"cases.yml": f"cases:\n{''.join(lines)}", "dead.py": f"import gone\n{reference}", "live.py": reference}
    suite = prepare_earlier(read_catalog(as_bytes(files)), HiddenConfig(), version({"shop.py": reference}), "seed")
    assert list(suite.questions) == ["cases.yml::live"]
