"""One project is recorded once, and each test seeks a test for one mutant of it."""

import json
import random
from dataclasses import replace

import pytest

from heldout.behaviour.grow.pool import explore
from heldout.behaviour.grow.properties import propose, unrefuted
from heldout.behaviour.grow.refuted import RefutedProperties
from heldout.behaviour.grow.signature import Signature
from heldout.behaviour.grow.survivors import SurvivorSearch, may_test
from heldout.behaviour.listing import Listing
from heldout.behaviour.reading import Sources
from heldout.behaviour.recording import record_all
from heldout.behaviour.study import open_study
from heldout.behaviour.values.domain import hypothesis_home
from heldout.deadline import NEVER, Deadline
from heldout.mutation.options import no_progress
from support.growing import survivor, write_project

EXAMPLES = 150
SHOP = """
    import dataclasses, datetime, enum, functools, logging, os, random

    FREE_FROM = 5000
    COUNTER = []

    class Speed(enum.Enum):
        SLOW = 1
        FAST = 2

    @dataclasses.dataclass
    class Line:
        price: int
        count: int

    def _postage(cents):
        return 0 if cents >= FREE_FROM else 499

    def total(lines):
        import json
        logging.getLogger("shop").debug("adding up")
        cents = sum(line.price * line.count for line in lines)
        return f"{cents + _postage(cents)} cents"

    def days(speed: Speed):
        return "one" if speed is Speed.FAST else "five"

    def clamp(value, low, high):
        if value < low:
            return low
        return min(value, high)

    def capped(n):
        return n if n != 7000 else -1

    def rare(n):
        if n * n % 1_000_003 == 999_999:
            return -1
        return abs(n)

    def pack(text):
        return text[::-1] + "!"

    def unpack(text):
        return text[:-1][::-1]

    def label(count):
        return "many" if count * 2 > -50 else "odd"

    def peak(values):
        return max(range(len(values)), key=lambda i: (values[i], -i))

    def third(n):
        return f"{n}" and [n / 3]

    def tags(numbers):
        return list(set(numbers) | {64})

    @functools.cache
    def check(percent, *, strict=True):
        if percent > 100:
            raise ValueError("too much")
        return "fine"

    def shout(word, _raw=False):
        return word if _raw else word.upper()

    def below(ordered, limit, unit="item"):
        return sum(each < limit for each in ordered)

    def spin(n):
        while n % 10:
            n += 1
        return str(n)

    class Basket:
        def __init__(self, limit=3):
            self.limit, self._items = limit, {}

        def __setitem__(self, name, count):
            self._items[name] = count

        def room(self):
            return self.limit - len(self._items)

    @dataclasses.dataclass(frozen=True)
    class Label:
        text: str

    def labelled(text):
        return Label(text)

    def remembering(function):
        known = {}

        def wrapper(key):
            if key not in known:
                known[key] = function(key)
            return known[key]

        return wrapper

    def largest(values):
        values.sort(reverse=False)
        return max(values)

    def saves(n):
        with open("saved.txt", "w") as file:
            return file.write("s" * n)

    def looks(name):
        return os.path.exists(name) or "missing"

    def prints(n):
        print(n, "printed")

    def dated(n):
        return datetime.date.today().year > n + 11

    def lucky(n):
        return random.random() < n + 12

    def configured(n):
        return os.environ.get("SHOP", "unset") * n

    def counts(n):
        COUNTER.append(n)
        return len(COUNTER) + 13

    def hashed(word):
        return [*{word, "salt", "pepper", "cumin", "dill"}]

    def applies(thing):
        return thing and 14
"""
TESTS = """
    from shop import *

    def test_everything():
        total([Line(100, 1)]), total([Line(3000, 2), Line(5, 1)]), days(Speed.SLOW)
        clamp(5, 2, 10), clamp(1, 2, 10), clamp(12, 2, 10), capped(3), capped(5), rare(4), rare(9)
        unpack(pack("abc")), label(3), peak([1, 5, 3]), third(10), tags([1, 9]), check(5), spin(8)
        below([1, 4, 6], 5), below([2, 9], 1, "box"), shout("a"), shout("a", _raw=True)
        basket = Basket(2)
        basket["tea"] = 1
        basket.room()
        calls = []
        counted = remembering(lambda key: calls.append(key) or len(calls))
        counted("a"), counted("b"), labelled("tea"), largest([2, 1, 3])
        saves(1), looks("x"), prints(1), dated(1), lucky(1), configured(1), counts(1), hashed("a"), applies(object())
"""


class Study:
    def __init__(self, project, explored):
        self.project, self.explored, self.subjects = project, explored, explored.recording.subjects
        self.search = SurvivorSearch(explored, RefutedProperties(None), EXAMPLES, None)

    def seek(self, original, replacement, search=None, function=""):
        """A way to kill the mutant, or the reason for having none."""
        mutant, search = (
            replace(survivor(self.project, original, replacement), function=function),
            search or self.search,
        )
        search.run([mutant], no_progress)
        return search.kills.get(mutant) or search.reasons[mutant.id]

    def supported(self, title, refuted):
        subject = next(each for each in self.subjects if each.title == title)
        pool = explore(Signature(subject, Listing()), self.explored, EXAMPLES, 0)
        return {each.claim.name for each in unrefuted(pool, propose(pool, self.subjects), self.explored, refuted)}


@pytest.fixture(scope="module")
def study(tmp_path_factory, project_python, sandbox):
    project = write_project(tmp_path_factory.mktemp("shop"), {"shop.py": SHOP, "test_shop.py": TESTS}, project_python)
    sources = Sources(project)
    recording = record_all(sources, ["shop.py"], (), Deadline.after(600), 0.5)
    with hypothesis_home(), open_study(sources, recording, ["shop.py"], may_test, random.Random(0), NEVER) as explored:
        yield Study(project, explored)


@pytest.mark.parametrize(
    ("original", "replacement", "body"),
    [
        ("cents >= FREE", "cents > FREE", 'assert total([Line(price=5000, count=1)]) == "5000 cents"'),
        ("FREE_FROM = 5000", "FREE_FROM = 5001", 'assert total([Line(price=5000, count=1)]) == "5000 cents"'),
        ('"one"', '"ONE"', 'assert days(Speed.FAST) == "one"'),
        ("percent > 100", "percent > 101", "with pytest.raises(ValueError):\n    check(101)"),
        ("n / 3", "n / 4", "assert third(10) == pytest.approx([3.3333333333333335])"),
        ("{64}", "{65}", "assert sorted(tags([1, 2])) == [1, 2, 64]"),
        ("limit=3", "limit=4", "assert Basket().room() == 3"),
        ("limit - len", "limit + len", 'basket = Basket()\nbasket["tea"] = 1\nassert basket.room() == 2'),
    ],
)
def test_an_example_is_a_plain_call_of_a_public_function(study, original, replacement, body):
    assert study.seek(original, replacement).pin.body == body


def test_a_frozen_class_is_pinned_by_assigning_to_it(study):
    body = study.seek("frozen=True", "frozen=False", function="Label").pin.body
    assert "with pytest.raises(FrozenInstanceError):\n    label.text = " in body


@pytest.mark.parametrize(
    ("original", "replacement", "body"),
    [
        ("min(value, high)", "min(value, high + 1)", "assert low <= clamp(value, low, high) <= high"),
        ('+ "!"', '+ "!!"', "assert unpack(pack(text)) == text"),
    ],
)
def test_a_property_that_kills_is_preferred(study, original, replacement, body):
    assert study.seek(original, replacement).supported.claim.body == body


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        pytest.param("value < low", "value <= low", id="equivalent but for low above high"),
        pytest.param("> -50", "> -60", id="only on negative numbers, which the code does not mention"),
        pytest.param("values[i], -i", "values[i], i", id="only in how a tie is broken"),
        pytest.param("too much", "TOO MUCH", id="only in a message"),
        pytest.param("n / 3", "n * (1 / 3)", id="only in rounding"),
        pytest.param("word if _raw", "None if _raw", id="only under a private option"),
        pytest.param("reverse=False", "reverse=True", id="only in what it does to its argument"),
        pytest.param("n += 1", "n += 0", id="only by never ending"),
    ],
)
def test_no_test_rests_on_what_a_correct_rewrite_might_change(study, original, replacement):
    assert study.seek(original, replacement).startswith("It does not differ")


@pytest.mark.parametrize(
    ("original", "reason"),
    [
        ('"s"', "`saves` does I/O."),
        ('"missing"', "`looks` does I/O."),
        ('"printed"', "`prints` does I/O."),
        ("11", "`dated` reads the clock."),
        ("12", "`lucky` uses randomness."),
        ('"unset"', "`configured` reads the environment."),
        ("13", "`counts` does not always give the same result for the same arguments."),
        ('"salt"', "`hashed` does not always give the same result for the same arguments."),
        ("14", "`applies` gets arguments that a test cannot build."),
    ],
)
def test_what_is_no_pure_function_of_plain_arguments_is_left_alone(study, original, reason):
    assert study.seek(original, "None") == reason
    assert not (study.project.root / "saved.txt").exists()


def test_a_property_that_holds_on_the_suites_calls_is_refuted_far_beyond_them(study, tmp_path):
    refuted = RefutedProperties(tmp_path / "scars.json")
    assert study.supported("capped", refuted) == {"divides_n", "is_idempotent"}
    refuted.save()
    stored = json.loads((tmp_path / "scars.json").read_text())["functions"]["shop:capped"]["refuted"]
    assert stored["if True:\n    assert capped(n) >= n\n    applied = True"] == "n = 7000"


def test_a_refuted_property_stays_out_until_its_function_changes(study, tmp_path):
    subject = next(each for each in study.subjects if each.title == "capped")
    check = "if n != 0:\n    assert n % capped(n) == 0\n    applied = True"
    for digest, comes_back in (
        (study.explored.sources.file("shop.py").digest(subject.line), False),
        ("an older one", True),
    ):
        earlier = RefutedProperties(tmp_path / "scars.json")
        earlier.add("shop:capped", digest, check, "n = 123456")
        earlier.save()
        assert ("divides_n" in study.supported("capped", RefutedProperties(tmp_path / "scars.json"))) is comes_back


def test_a_property_may_not_scramble_a_sorted_list_or_an_option(study):
    supported = study.supported("below", RefutedProperties(None))
    assert "counts_within_ordered" in supported
    assert supported.isdisjoint({"ignores_the_order_of_ordered", "ignores_the_order_of_unit"})


def test_a_branch_that_no_input_took_leaves_every_property_unsupported(study):
    assert study.supported("rare", RefutedProperties(None)) == set()


def test_the_reserve_does_not_get_the_example_that_the_public_would(study):
    secret = SurvivorSearch(study.explored, RefutedProperties(None), EXAMPLES, random.Random(1))
    assert study.seek('"fine"', '"FINE"', secret).pin.body != study.seek('"fine"', '"FINE"').pin.body
