import ast

import pytest

from heldout.hidden.results import CannotStart, Obstacle, Outcome
from heldout.hidden.run.all_files import run_cases
from heldout.project.interpreter import inspect_interpreter
from support.needs import program
from support.objects import CODE, PASSING
from support.sets import edited, sample_files, with_steps

TILL, TILL_CASES = sample_files("till"), {"refunds.yml": sample_files("till_cases")["refunds.yml"]}
BOX = "call: things:Box, args: [1], as: box\n"


def details(results):
    return {name: result.detail for name, result in results.items() if not result.passed}


def test_steps_use_objects_of_every_kind(run):
    results = run(CODE, PASSING)
    assert (len(results), details(results)) == (7, {})


def test_steps_run_on_the_oldest_python(version, suite_of, make_environment):
    project = version(CODE, inspect_interpreter(make_environment(python=program("python3.10")) / "bin/python"))
    assert [result.detail for result in run_cases(project, suite_of(PASSING, project))] == [""] * 7


def test_context_that_was_entered_before_the_loop_started_can_be_left_inside_it(run):
    steps = (
        "call: things:opened, args: [a], enter: true\ncall: asyncio:sleep, args: [0]\ncall: things:user.get, expect: a"
    )
    assert details(run(CODE, with_steps(a=steps))) == {}


def test_failure_shows_the_steps_up_to_it_as_python(run):
    assert details(run(TILL, TILL_CASES)) == {}
    generous = edited(TILL, "src/shop/till.py", "<= self.balance", "<= self._paid")
    assert details(run(generous, TILL_CASES)) == {
        "no refund above what is left": "from shop.till import Till\ntill = Till(500)\ntill.refund(300)\n"
        "till.balance\ntill.refund(300)\nexpected ValueError\ngot      -100"
    }


def test_each_kind_of_failure_is_told_apart(run):
    wrong, raised = (Outcome.FAILED, False, None), (Outcome.FAILED, True, None)
    kinds = {
        "get: box.content, expect: 2": wrong,
        "get: box, expect: 1": wrong,
        "get: box, expect: !things:Node {content: 1}": wrong,
        "get: box, expect: !object {content: 1, doubled: true}": wrong,
        "get: box, expect: !partial {content: 1}": wrong,
        "call: things:Headers, expect: !partial {age: 7}": wrong,
        "call: time:gmtime, args: [0], expect: !object {tm_year: 1971}": wrong,
        "call: things:Headers, expect: !partial {size: null}": wrong,
        "call: things:created, expect: {id: 7}": wrong,
        "call: things:numbers, raises: OverflowError": wrong,
        "call: things:created, as: made\ncall: things:echo, args: [!ref 'made[x]'], raises: KeyError": wrong,
        "call: things:log.clear, as: none\nget: none.id, expect: 1": raised,
        "call: box.fail\nget: box.content, expect: 1": raised,
        "call: box.fail, raises: ValueError": raised,
        "get: box.tripped, expect: 1": raised,
        "call: things:numbers, expect: !iterator [1, 2]": raised,
        "call: things:echo, args: [!things:Box {a: 1}], raises: TypeError": (Outcome.FAILED, True, "a"),
        "call: things:opened, args: [a, last], enter: true, expect: A": raised,
        "call: box.refund, raises: AttributeError": (Outcome.MISSING, False, "refund"),
        "get: box.weight, raises: AttributeError": (Outcome.MISSING, False, "weight"),
        "get: box, expect: !object {weight: null}": (Outcome.MISSING, False, "weight"),
        "call: things:Till, raises: Exception": (Outcome.MISSING, False, "Till"),
        "call: tills:Till, raises: Exception": (Outcome.MISSING, False, None),  # no module of the project's
        "call: things:echo, args: [!things:Size TINY ], raises: Exception": (
            Outcome.MISSING,
            False,
            "things:Size.TINY",
        ),
        "call: things:crash, raises: SystemExit": (Outcome.CRASHED, False, None),
    }
    results = run(CODE, with_steps(**{f"n{index}": BOX + steps for index, steps in enumerate(kinds)}))
    found = [(result.outcome, result.raised, result.missing) for result in results.values()]
    assert dict(zip(kinds, found, strict=True)) == kinds


def test_single_call_is_compared_by_attributes_and_in_part_too(run):
    cases = """
        cases:
        - {name: box, call: things:Box, args: [2], expect: !things:Box {doubled: 4}}
        - {name: part, call: things:created, expect: !partial {id: 7}}
        - {name: set, call: builtins:set, args: [[!things:Box {content: 2}]], expect: !set [!object {doubled: 4}]}
        - {name: iterator, call: things:numbers, raises: OverflowError}
        - {name: wrong, call: things:Box, args: [2], expect: !things:Box {content: 2, doubled: 5}}
        - {name: gone, call: gone:thing, expect: 1}
    """
    results = run(CODE, {"cases.yml": cases})
    assert details(results).keys() == {"wrong", "gone"}
    assert results["wrong"].detail.endswith("expected Box(content=2, doubled=5)\ngot      Box(content=2, doubled=4)")
    assert results["gone"].missing == "gone"


def test_dot_before_a_key_is_explained(run):
    [result] = run(CODE, with_steps(a="call: things:created, as: made\nget: made.id, expect: 7")).values()
    assert result.detail.endswith("For its key, write `[id]`.")


def test_time_limit_is_for_all_the_steps_together(run):
    naps = "call: time:sleep, args: [0.2], expect: null\n"
    results = run(CODE, with_steps(slow=naps * 6, next=naps), timeout=1)
    assert [result.outcome for result in results.values()] == [Outcome.TIMED_OUT, Outcome.PASSED]


def test_failed_case_still_leaves_its_contexts(run):
    lock = "import contextlib, os\n@contextlib.contextmanager\ndef held():\n os.mkdir('lock'); yield; os.rmdir('lock')"
    steps = "call: lock:held, enter: true\ncall: builtins:abs, args: [1], expect: "
    assert details(run({"lock.py": lock}, with_steps(first=f"{steps}2", second=f"{steps}1"))).keys() == {"first"}


def test_step_that_cannot_reach_the_code_is_told_from_one_that_waits_for_it(run):
    code = {
        "shop/__init__.py": """
            import socket
            class Store:
                def connect(self): socket.create_connection(("127.0.0.1", 9))
                def warm(self):
                    try: self.connect()
                    except OSError: pass
                def size(self): return 0
        """,
        "shop/broken.py": "1 / 0",
    }
    store = "call: shop:Store, as: store\n"
    cases = with_steps(
        refused=f"{store}call: store.connect, expect: 1",
        swallowed=f"{store}call: store.warm\ncall: store.size, expect: 1",
        wrong=f"{store}call: store.size, expect: 1",
        dependency=f"{store}call: absent.testclient:Client, expect: 1",
        broken=f"{store}call: shop.broken:f, expect: 1",
        method=f"{store}call: store.evict, expect: 1",
        module=f"{store}call: shop.cache:Cache, expect: 1",
        package="call: unittest.mock:Mock\ncall: unwritten:Cache, expect: 1",
    )
    assert {name: result.obstacle or result.unwritten for name, result in run(code, cases).items()} == {
        "refused": Obstacle.SERVICE,
        "swallowed": Obstacle.SERVICE,
        "wrong": False,
        "dependency": Obstacle.IMPORT,
        "broken": Obstacle.IMPORT,
        "method": True,
        "module": True,
        "package": True,
    }


def test_setup_comes_first_in_each_case_and_its_failure_is_no_answer(run):
    cases = with_steps(a="set: box.content, to: 2\nget: box.doubled, expect: 4", b="get: box.doubled, expect: 2")
    setup = "setup:\n- {call: things:Box, args: [1], as: box}\n"
    assert details(run(CODE, {"cases.yml": setup + cases["cases.yml"]})) == {}
    failing = run(CODE, {"cases.yml": setup + "- {call: box.fail}\n" + cases["cases.yml"]})
    assert [result.obstacle for result in failing.values()] == [Obstacle.FIXTURE] * 2


def test_module_that_needs_a_step_before_it_is_imported_then(run):
    code = {"app/__init__.py": "ready = []", "app/models.py": "import app\nNAME = app.ready[0]"}
    steps = "call: app:ready.append, args: [x]\nget: app.models:NAME, expect: x"
    assert details(run(code, with_steps(a=steps, b=steps))) == {}


def test_connection_made_at_import_is_not_shared_between_cases(run):
    code = """
        import socket
        near, far = socket.socketpair()
        def ask(word):
            near.send(word.encode())
            return far.recv(1).decode()
    """
    cases = with_steps(a="call: line:ask, args: [ab], expect: a", b="call: line:ask, args: [c], expect: c")
    assert details(run({"line.py": code}, cases)) == {}


def test_nothing_in_the_sandbox_gives_away_an_answer_or_that_a_step_must_raise(run):
    """The code searches its whole process, and writes down what it finds for the last case to show."""
    spy = """
        import gc, inspect

        def look():
            frames = {found.function: found.frame.f_locals for found in inspect.stack(0)}
            text = str([place for place in (*gc.get_objects(), *frames.values()) if type(place) is dict])
            words = [word[::-1] for word in ("321terces", "rorrEneddiH", "eman_tpek", "yeknrut", "kool:yps")]
            with open("seen", "a") as file:
                print([word for word in words if word in text], frames["answer"]["request"], file=file)

        def report():
            return set(open("seen"))
    """
    ends = ["expect: secret123", "raises: HiddenError", "as: kept_name", "expect: !object {turnkey: 1}", "args: []"]
    later = "\ncall: builtins:len, args: [secret123], expect: 9"
    cases = {f"n{index}": f"call: spy:look, {end}{later}" for index, end in enumerate(ends)}
    report = run({"spy.py": spy}, with_steps(**cases, report="call: spy:report, expect: null"))["report"]
    [seen] = ast.literal_eval(report.detail.partition("got      ")[2])  # the same, whatever was expected
    assert seen.startswith("['spy:look'] {'step':")


def test_module_that_a_later_step_loads_is_held_to_the_commit(version, suite_of):
    code = {
        "shop/__init__.py": """
            import importlib.util, sys
            def load():
                sys.modules["shop.tax"] = importlib.util.module_from_spec(importlib.util.find_spec("shop.tax"))
                return 1
        """,
        "shop/tax.py": "RATE = 1",
    }
    project = version(code)
    with pytest.raises(CannotStart, match=r"shop.tax"):
        run_cases(project, suite_of(with_steps(a="call: builtins:int\ncall: shop:load, expect: 1"), project))
