"""One change to one project is compared once, and each test reads one part of the result."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from support.needs import program
from support.repos import Checkout

BASE = """
    import asyncio, dataclasses, os, random, time

    RATES = {"USD": 100, "EUR": 110, "JPY": 7}

    def refund(cents, currency):
        return cents * RATES[currency] // 100 + 100 // cents

    def postage(grams):
        if grams > 2000:
            return 900
        return 300

    def tally(prices):
        total = count = 0
        for price in prices:
            total += price
            count += 1
        return total, count

    def initials(name):
        if not name:
            raise ValueError("no name")
        letters = []
        for word in name.split():
            letters.append(word[0])
        return "".join(letters)

    def _helper(n):
        return n + 1

    def saves(n):
        with open("saved.txt", "w") as file:
            return file.write("s" * n)

    def stamped(n):
        return n + time.time()

    def unused(thing):
        return thing

    class Till:
        def __init__(self, balance):
            self.balance = balance

        def pay_out(self, cents):
            if cents > self.balance:
                raise ValueError("too much")
            self.balance -= cents
"""
EDITS = {
    '"JPY": 7': '"JPY": 0',
    " + 100 // cents": " + (cents and 100 // cents)",
    "grams > 2000": "grams > 2500",
    "            count += 1": "        count += 1",
    '"no name"': '"a name is needed"',
    "        letters = []\n        for word in name.split():\n            letters.append(word[0])\n": (
        "        letters = [word[0] for word in name.split()]\n"
    ),
    "n + 1": "n + 2",
    '"s" * n': 'n * "s"',
    "n + time.time()": "time.time() + n",
    "return thing": "return [thing]",
    '            if cents > self.balance:\n                raise ValueError("too much")\n': "",
}
TESTS = """
    import pytest
    import shop

    def test_everything():
        assert shop.refund(500, "USD") == 500
        assert shop.postage(100) == 300
        assert shop.tally([4]) == (4, 1)
        assert shop.initials("Ada Lovelace") == "AL"
        assert shop._helper(1) and shop.saves(1) and shop.stamped(1)

    def test_till():
        till = shop.Till(500)
        till.pay_out(300)
        assert till.balance == 200
"""
NEW_TESTS = """
    def test_nothing_to_refund():
        assert shop.refund(0, "USD") == 0

    def test_heavier_parcels_are_cheap():
        assert shop.postage(2400) == 300

    def test_that_proves_nothing():
        assert shop.postage(1) == 300
"""


def edited(text, edits):
    for old, new in edits.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def changed(folder, python, base, head, tests, new_tests=""):
    checkout = Checkout(folder / "repo")
    checkout.env = {"VIRTUAL_ENV": str(python.parent.parent), "XDG_CACHE_HOME": str(folder / "cache")}
    checkout.commit({"shop.py": base, "tests/test_shop.py": tests, ".gitignore": "__pycache__\n"})
    checkout.branch()
    checkout.commit({"shop.py": head, "tests/test_shop.py": tests + new_tests})
    return checkout


def compared(checkout):
    """The search ends when it finds nothing new, so a large budget only keeps a busy machine from mattering."""
    ran = checkout.heldout("compare", "--base", "main", "--budget", 300, report=True)
    assert ran.code == 0, ran.text
    return ran.report


def on(checkout, branch, source):
    """What a script's last statement gives on a branch."""
    *steps, last = map(ast.unparse, ast.parse(source).body)
    shop = checkout.git("show", f"{branch}:shop.py")
    loading = f"import sys, types\nsys.modules['shop'] = shop = types.ModuleType('shop')\nexec({shop!r}, vars(shop))"
    run = (
        f"print(repr({last}))"
        if isinstance(ast.parse(last).body[0], ast.Expr)
        else f"exec({last!r}); print('no error')"
    )
    ending = f"try:\n    {run}\nexcept BaseException as error:\n    print('raises', type(error).__name__)"
    script = "\n".join([loading, *steps, ending])
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.strip()


def assert_true_to_its_word(checkout, difference):
    assert [on(checkout, branch, difference["call"]) for branch in ("main", "pr")] == [
        difference["base"],
        difference["head"],
    ]
    for key, passes_on in (("test_of_base", "main"), ("test_of_head", "pr")):
        name = ast.parse(difference[key]).body[-1].name
        passing = [each for each in ("main", "pr") if on(checkout, each, f"{difference[key]}\n{name}()") == "None"]
        assert passing == [passes_on]


def test_a_change_with_a_fix_a_refactor_and_three_regressions(tmp_path, project_python, sandbox):
    checkout = changed(tmp_path, project_python, BASE, edited(BASE, EDITS), TESTS, NEW_TESTS)
    report = compared(checkout)
    questions = {each["function"]: each for each in report["differences"] if not each["explained"]}
    explained = {each["function"]: each for each in report["differences"] if each["explained"]}

    # The most alarming first, and one for each cause.
    assert [each["kind"] for each in questions.values()] == ["value", "value", "accepts"]
    assert questions.keys() == {"refund", "tally", "Till.pay_out"}
    assert '"JPY"' in questions["refund"]["call"]
    assert (questions["Till.pay_out"]["base"], len(questions["Till.pay_out"]["call"].split("\n"))) == (
        "raises ValueError",
        2,
    )
    assert {name: each["asked_by"].partition("::")[2] for name, each in explained.items()} == {
        "postage": "test_heavier_parcels_are_cheap",
        "refund": "test_nothing_to_refund",
    }
    for difference in report["differences"]:
        assert_true_to_its_word(checkout, difference)

    functions = {each["function"]: each for each in report["comparison"]["functions"]}
    assert functions["initials"]["inputs"] > 100 and functions["saves"]["inputs"] > 1
    assert {name: each["reason"] for name, each in functions.items() if not each["inputs"]} == {
        "_helper": "is not reached by a public call that can be made again on both commits",
        "unused": "is not run by any test",
    }
    assert report["comparison"]["new_tests"] == {"total": 3, "fail_on_base": 2, "not_run": 0}
    assert checkout.git("status", "--porcelain") == ""


STREAMS = """
    import asyncio

    def batches(items, size):
        for start in range(0, len(items), size):
            yield items[start : start + size]

    async def price(cents):
        await asyncio.sleep(0)
        return cents if cents < 10_000 else cents - 500

    class Voucher:
        def __init__(self, days, clock):
            self._end, self._clock = clock() + days, clock

        def is_valid(self):
            return self._clock() <= self._end
"""
STREAM_TESTS = """
    import asyncio
    import shop

    class Clock:
        now = 1

        def __call__(self):
            return self.now

    def test_everything():
        assert list(shop.batches([1, 2, 3, 4], 2)) == [[1, 2], [3, 4]]
        assert asyncio.run(shop.price(100)) == 100
        voucher = shop.Voucher(5, clock := Clock())
        assert voucher.is_valid()
        clock.now = 20
        assert not voucher.is_valid()
"""


def test_iterators_coroutines_and_objects_with_a_clock_are_compared(tmp_path, project_python, sandbox):
    edits = {"len(items), size": "len(items) - 1, size", "< 10_000": "<= 10_000", "<= self._end": "< self._end"}
    checkout = changed(tmp_path, project_python, STREAMS, edited(STREAMS, edits), STREAM_TESTS)
    found = {each["function"]: each for each in compared(checkout)["differences"]}
    assert found.keys() == {"batches", "price", "Voucher.is_valid"}
    assert (found["price"]["base"], found["price"]["head"]) == ("9500", "10000")
    for difference in found.values():
        assert_true_to_its_word(checkout, difference)


QUIET = """
    import dataclasses

    @dataclasses.dataclass
    class Policy:
        days: int = 30

    class Fees:
        def fee(self, cents):
            return cents // 10

    def refund(cents, currency):
        if cents > 9000:
            raise ValueError(cents)
        return cents

    def shipping(grams):
        return 500 if grams < 10 else 900

    def unique(values):
        return list(set(values))

    class Queue:
        def __init__(self):
            self._items, self._count = [], 0

        def push(self, item):
            self._items.append(item)
            self._count += 1

        def size(self):
            return self._count
"""
QUIET_TESTS = """
    import pytest
    import shop

    def test_everything():
        assert shop.Policy() and shop.Fees().fee(100) == 10
        assert shop.refund(5, "USD") == 5
        assert shop.shipping(20) == 900
        assert sorted(shop.unique([30, 9, 9])) == [9, 30]
        queue = shop.Queue()
        queue.push(1)
        assert queue.size() == 1
"""


def test_a_test_of_one_change_does_not_explain_another_beside_it(tmp_path, project_python, sandbox):
    edits = {
        "= 30": "= 0",
        "cents > 9000": 'cents > 9000 or cents == 1 or currency not in ("USD", "EUR")',
        "500 if grams < 10 else": "550 if grams < 10 else 90 if grams > 100 else",
        "list(set(values))": "list(dict.fromkeys(values))",
        "return self._count": "return len(self._items)",
    }
    new_tests = """
    def test_small_parcels():
        assert shop.shipping(2) == 550

    def test_one_cent():
        with pytest.raises(ValueError):
            shop.refund(1, "USD")
    """
    checkout = changed(tmp_path, project_python, QUIET, edited(QUIET, edits), QUIET_TESTS, new_tests)
    report = compared(checkout)
    questions = {each["function"]: each for each in report["differences"] if not each["explained"]}
    assert (questions.keys(), report["comparison"]["more"]) == ({"Policy", "refund", "shipping"}, 0)
    assert "USD" not in questions["refund"]["call"] and "EUR" not in questions["refund"]["call"]
    assert (questions["Policy"]["head"], questions["shipping"]["head"]) == ("0", "90")
    assert {each["function"] for each in report["differences"] if each["explained"]} == {"refund", "shipping"}


def test_a_test_that_only_fails_to_import_on_the_base_explains_nothing(tmp_path, project_python, sandbox):
    head = edited(QUIET, {"cents // 10": "cents // 10 if cents < 500 else 0"}) + "\n    NEW = 1\n"
    new_tests = "\n    from shop import NEW\n\n    def test_new():\n        assert shop.Fees().fee(20) == 2 * NEW\n"
    checkout = changed(tmp_path, project_python, QUIET, head, QUIET_TESTS, new_tests)
    checkout.commit({"broken.py": "def half(:\n"})
    report = compared(checkout)
    assert [(each["function"], each["explained"]) for each in report["differences"]] == [("Fees.fee", False)]
    assert report["comparison"]["functions"][-1]["reason"] == "cannot be parsed on both commits"


def test_a_test_explains_no_greater_loss_than_its_own_and_an_older_one_that_is_fixed_explains(
    tmp_path, project_python, sandbox
):
    base = """
    def indent(text, prefix):
        return "\\n".join(prefix + line for line in text.split("\\n"))

    def fee(kg):
        return 3 * kg
    """
    tests = """
    from shop import fee, indent

    def test_indent():
        assert (indent("a\\nb", "  "), indent("a", "> ")) == ("  a\\n  b", "> a")

    def test_freight():
        assert fee(30) == 60
    """
    new_tests = '\n    def test_blank():\n        assert indent("a\\n\\nb", "  ") == "  a\\n\\n  b"\n'
    head = edited(base, {"prefix + line for": "line and prefix + line for", "3 * kg": "min(3 * kg, 60)"})
    checkout = changed(tmp_path, project_python, base, head, tests, new_tests)
    checkout.git("checkout", "-q", "main")
    checkout.commit({"shop.py": "\n    ZONE = 1" * 30 + "\n" + base})
    checkout.git("checkout", "-q", "pr")
    found = {(each["function"], each["explained"]): each for each in compared(checkout)["differences"]}
    assert found.keys() == {("indent", False), ("indent", True), ("fee", True)}
    assert found["fee", True]["asked_by"].endswith("test_freight")
    assert "min(" in (checkout.path / "shop.py").read_text().split("\n")[found["fee", True]["line"] - 1]


def test_the_fields_of_a_pydantic_model_are_varied(tmp_path, sandbox):
    base = """
    import pydantic

    class Order(pydantic.BaseModel):
        cents: int

    def fee(order):
        return 0 if order.cents > 1000 else 30
    """
    tests = "import shop\n\ndef test_fee():\n    assert shop.fee(shop.Order(cents=5)) == 30\n"
    checkout = changed(tmp_path, Path(sys.executable), base, edited(base, {"> 1000": ">= 1000"}), tests)
    [difference] = compared(checkout)["differences"]
    assert difference["call"].endswith("fee(Order(cents=1000))")


@pytest.mark.parametrize(
    ("version", "handler"), [("3.10", "except (KeyError, OSError):"), ("3.14", "except KeyError, OSError:")]
)
def test_an_older_and_a_newer_python_with_the_py_package(tmp_path, make_environment, sandbox, version, handler):
    base = f"""
    import py

    def load(folder, name):
        try:
            return (folder / name).read_text()
        {handler}
            return "none"
    """
    tests = "import shop\n\ndef test_load(tmp_path):\n    assert shop.load(tmp_path, 'a').lower() == 'none'\n"
    python = make_environment("pytest", "py", python=program(f"python{version}")) / "bin/python"
    [difference] = compared(changed(tmp_path, python, base, edited(base, {'"none"': '"None"'}), tests))["differences"]
    assert (difference["base"], difference["head"]) == ("'none'", "'None'")


def test_a_suite_that_cannot_be_collected_is_no_comparison(tmp_path, project_python, sandbox):
    checkout = changed(tmp_path, project_python, STREAMS, edited(STREAMS, {"- 500": "- 50"}), "import missing\n")
    ran = checkout.heldout("compare", "--base", "main", report=True)
    assert (ran.code, ran.report["differences"]) == (3, None)
    assert "pytest ran no test" in ran.text
