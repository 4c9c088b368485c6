import pytest

from heldout.hidden.cases.values import EXACT
from heldout.hidden.results import Outcome
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.oracle import BadOracle
from heldout.hidden.run.questions import Question, Returns
from heldout.hidden.run.shrink import shrunk
from heldout.worker.scenario import Action, Step
from support.sets import edited, sample_files, seal

TILL, HIDDEN = sample_files("till"), sample_files("till_cases")
LIMITS = {name: HIDDEN[name] for name in ("limits.yml", "reference.py")}
LATE = edited(TILL, "src/shop/limits.py", "times[0] <=", "times[0] <")  # wrong only at the very end of a window
CACHE = """
    import collections

    class Cache:
        def __init__(self, size):
            if size < 1:
                raise ValueError(size)
            self._size, self._items = size, collections.OrderedDict()

        def put(self, key, value):
            self._items[key] = value
            self._items.move_to_end(key)
            if len(self._items) > self._size:
                self._items.popitem(last=False)

        async def get(self, key):
            self._items.move_to_end(key)  # a read counts as a use
            return self._items[key]

        @property
        def count(self):
            return len(self._items)
"""
MODEL = """
    from hypothesis import strategies

    sizes = strategies.integers(0, 3)

    class Cache:
        def __init__(self, size):
            if size < 1:
                raise ValueError
            self.size, self.pairs, self.count = size, [], 0

        def put(self, key: str, value: int):
            self.pairs = [*(pair for pair in self.pairs if pair[0] != key), (key, value)][-self.size :]
            self.count = len(self.pairs)

        def get(self, key: str):
            self.put(key, dict(self.pairs)[key])
            return self.pairs[-1][1]
"""


def cache_cases(keys):
    return {"c.yml": f"cases: [{{name: c, call: cache:Cache, oracle: model:Cache, {keys}}}]", "model.py": MODEL}


def test_cache_that_evicts_the_wrong_key_fails_and_is_shrunk(version, suite_of):
    right = version({"cache.py": CACHE})
    suite = suite_of(cache_cases("inputs: model:sizes, methods: [put, get, count], examples: 25"), right)
    assert [result.detail for result in run_cases(right, suite)] == [""]
    assert "model" not in str([list(question.requests()) for question in suite.questions["c.yml::c"]])

    wrong = version({"cache.py": CACHE.replace("self._items.move_to_end(key)  #", "#")})
    [found] = run_cases(wrong, suite)
    [small] = shrunk([found], wrong, suite)
    calls = [line for line in small.detail.splitlines() if line.startswith("subject.")]
    assert not found.passed
    assert 5 <= len(calls) <= 7 < found.detail.count("subject.")  # five is the fewest that can show it
    assert vars(small) | {"detail": ""} == vars(found) | {"detail": ""}


def test_limiter_is_tried_at_the_edge_of_its_window(version, suite_of):
    right = version(TILL)
    suite = suite_of(LIMITS, right)
    assert [result.detail for result in run_cases(right, suite)] == ["", ""]
    assert [result.passed for result in run_cases(version(LATE), suite)] == [True, False]


TIMED = """
    import time
    from typing import Literal

    class Gate:
        def __init__(self, pause: Literal[2, 5]):
            self.pause, self.last = pause, None

        def at(self, now: float):
            assert now >= (self.last or 0)
            if is_open := self.last is None or now - self.last >= self.pause:
                self.last = now
            return is_open

        def now(self):
            return self.at(time.monotonic())
"""


def test_time_is_given_as_an_argument_or_by_a_patch(version, suite_of):
    gate = "call: gate:Gate, oracle: model:Gate, examples: 8"
    cases = f"""
        cases:
        - {{name: argument, {gate}, methods: [at], clock: now}}
        - {{name: patch, {gate}, methods: [now], clock: time.monotonic}}
    """
    right, wrong = version({"gate.py": TIMED}), version({"gate.py": TIMED.replace(">= self.pause", "> self.pause")})
    suite = suite_of({"c.yml": cases, "model.py": TIMED}, right)
    assert [result.detail for result in run_cases(right, suite)] == ["", ""]
    found = run_cases(wrong, suite)
    assert [result.detail.endswith("expected True\ngot      False") for result in found] == [True, True]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("methods: [put]", "The parameter `size` has no type hint"),
        ("inputs: model:sizes, methods: [putt], examples: 2", "has no attribute 'putt'"),
        ("inputs: model:sizes, methods: [get], examples: 2, length: 2", "raises on every input"),
        ("inputs: model:sizes, methods: [put], clock: timer", "nor its methods take `timer`"),
        (
            "inputs: model:sizes, methods: [put], clock: time.monotone, examples: 1, length: 1",
            "does not have the attribute 'monotone'",
        ),
    ],
)
def test_reference_that_cannot_be_driven_is_an_error(version, suite_of, keys, message):
    with pytest.raises(BadOracle) as raised:
        suite_of(cache_cases(keys), version({}))
    assert message in raised.value.private


@pytest.mark.parametrize(
    "reply", [{"done": True, "returned": 1}, {"answers": []}, {"answers": [1]}, {"answers": [{}] * 3}]
)
def test_forged_reply_cannot_skip_generated_calls(reply):
    question = Question((Step(Action.CALL, "a:b"),) * 2, (Returns(1, EXACT),) * 2, eager=True)
    [(number, answer)] = question.answers(lambda request: reply)
    assert question.judge(number, answer, lambda request: reply).outcome is Outcome.CRASHED


def test_object_that_a_method_returns_is_read_before_the_next_call(run):
    model = """
        import dataclasses
        Count = dataclasses.make_dataclass("Count", ["n"])
        class Counter:
            n = 0
            def add(self):
                self.n += 1
                return Count(self.n)
    """
    code = "class Count:\n n = 0\n def add(self):\n  self.n += 1\n  return self"
    case = "cases: [{name: c, call: m:Count, oracle: model:Counter, methods: [add], examples: 1, length: 4}]"
    assert run({"m.py": code}, {"c.yml": case, "model.py": model})["c"].detail == ""


def test_reveal_shows_the_shrunk_failure(checkout, sandbox):
    checkout.write(TILL)
    seal(checkout, edited(LIMITS, "limits.yml", "examples: 20", "examples: 5"))
    checkout.commit()
    checkout.branch()
    checkout.commit(edited(TILL, "src/shop/limits.py", "self._allowed[customer]\n", 'self._allowed[""]\n'))
    done = checkout.heldout("check", "--base", "main", "--reveal", "--budget", "0.1", "--jobs", "1")
    failure = done.out.partition("FAILED limits.yml::agrees")[2].partition("expected")[0]
    assert (done.code, failure.count("subject.")) == (1, 2)
