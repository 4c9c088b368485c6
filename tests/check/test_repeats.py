"""A repeat meets the conditions of the first run, and the base gets its full time."""

from functools import partial

import pytest

from heldout.hidden.repeats import REPEAT_BUDGET
from support import shop
from support.shop import CODE, RIGHT, codes

hidden_only = partial(shop.hidden_only, repeat_budget=REPEAT_BUDGET)
STORE = {
    "src/shop/writer.py": "def save(name, text):\n    open(name, 'w').write(text)\n",
    "src/shop/reader.py": "def load(name):\n    return open(name).read()\n",
}


def entries(*lines):
    return "cases:\n" + "".join(f"- {{name: case {number}, {line}}}\n" for number, line in enumerate(lines))


@pytest.mark.parametrize("name", ["note.txt", "/tmp/note.txt"])
def test_case_that_reads_what_an_earlier_one_wrote_catches_a_regression(pull, name):
    filler = ["call: 'shop:double', args: [1], expect: 2"] * 60
    save, load = (
        f"call: 'shop.writer:save', args: [{name}, a], expect: null",
        f"call: 'shop.reader:load', args: [{name}]",
    )
    change = {"src/shop/reader.py": STORE["src/shop/reader.py"].replace("read()", "read().upper()")}
    checkout = pull(change, cases={"cases.yml": entries(save, *filler, f"{load}, expect: a")}, base=STORE)
    detail = hidden_only(checkout).report.hidden_detail
    assert (detail.broken, detail.kept, detail.unsteady) == (1, 61, 0)


def test_failure_that_needs_an_earlier_call_is_not_lost_in_the_repeat(pull):
    cached = """
        import os

        def double(n):
            if not os.path.exists("cache"):
                open("cache", "w").write(str(n + n))
            return int(open("cache").read())
    """
    assert codes(hidden_only(pull({CODE: cached}))) == ["hidden_regression"]


def test_one_file_of_cases_leaves_nothing_for_another(pull):
    cases = {
        "a.yml": entries("call: 'shop.writer:save', args: [note, a], expect: null"),
        "b.yml": entries("call: 'shop.reader:load', args: [note], raises: FileNotFoundError"),
    }
    assert hidden_only(pull({}, cases=cases, base=STORE)).report.hidden_detail.kept == 2


@pytest.mark.parametrize(("result", "expected"), [("double(n)", []), ("0", ["hidden_regression"])])
def test_slow_case_after_five_known_hangs_is_judged_with_its_full_time(pull, result, expected):
    code = RIGHT + "from time import sleep\ndef slow(n):\n    sleep(1.2)\n    return {}\n"
    hangs = ["call: 'shop:sleep', args: [99], expect: 0, timeout: 0.05, issue: 7"] * 5
    cases = {"cases.yml": entries(*hangs, "call: 'shop:slow', args: [3], expect: 6, timeout: 10")}
    checkout = pull({CODE: code.format(result)}, cases=cases, base={CODE: code.format("n + n")})
    outcome = hidden_only(checkout)
    assert (codes(outcome), outcome.report.hidden_detail.still_failing) == (expected, 5)


def test_fault_that_the_first_hash_seed_hides_is_refused(pull):
    code = "import os\ndef double(n):\n    return n + n if os.environ['PYTHONHASHSEED'] == '0' else 0\n"
    outcome = hidden_only(pull({CODE: code}, cases={"a.yml": entries("call: 'shop:double', args: [3], expect: 6")}))
    assert codes(outcome) == ["hidden_regression"]
    assert outcome.details.failures[0].result.detail.endswith("This run had PYTHONHASHSEED=1.")
