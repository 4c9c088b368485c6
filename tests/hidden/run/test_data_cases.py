import pytest

from heldout.hidden.results import Outcome
from heldout.hidden.run.all_files import run_cases

SHOP = {
    "src/shop/__init__.py": """
        import collections, dataclasses, enum, os, time

        class Unit(enum.Enum):
            CENT = 1
            EURO = 2

        @dataclasses.dataclass
        class Price:
            amount: int
            unit: Unit = Unit.CENT

        class TooDear(ValueError): pass

        seen = []

        def echo(value): return value
        def describe(value): return f"{type(value).__name__} {value!r}"
        def doubled(price): return Price(2 * price.amount, price.unit)
        def refuse(): raise TooDear("more than was paid")
        def count(): seen.append(1); return len(seen)
        def crash(): os._exit(0)
        def hang(): time.sleep(60)
        def thing(): return object()
        def up_to(n): yield from range(n)
        def chatter(): print("x" * 100_000); return input
        async def later(value): return value
    """,
    "src/shop/__main__.py": """
        import pathlib, sys

        text = pathlib.Path(sys.argv[1]).read_text() + sys.stdin.read()
        pathlib.Path("out.txt").write_text(text)
        print(text.upper())
        print("warning: loud", file=sys.stderr)
        sys.exit(3)
    """,
}


def cases(**entries):
    return {"cases.yml": "cases:\n" + "".join(f"- {{name: {name}, {entry}}}\n" for name, entry in entries.items())}


def passed(results):
    return {name for name, result in results.items() if result.passed}


def test_arguments_arrive_with_their_types(run):
    written = {
        "!tuple [1, a]": "tuple (1, 'a')",
        "!set [1]": "set {1}",
        "!bytes é": "bytes b'\\xc3\\xa9'",
        "!!binary AP8=": "bytes b'\\x00\\xff'",
        "!decimal 2.665": "Decimal Decimal('2.665')",
        "!date 2024-01-02": "date datetime.date(2024, 1, 2)",
        "!timedelta {hours: 1}": "timedelta datetime.timedelta(seconds=3600)",
        "!shop:Price {amount: 5, unit: !shop:Unit EURO }": "Price Price(amount=5, unit=<Unit.EURO: 2>)",
        ".nan": "float nan",
        "true": "bool True",
        "NO": "str 'NO'",
        "1e3": "float 1000.0",
        "010": "int 10",
        "2024-01-02": "str '2024-01-02'",
        "{1: null}": "dict {1: None}",
    }
    entries = {
        f"n{index}": f"call: 'shop:describe', args: [{value} ], expect: '{seen.replace(chr(39), chr(39) * 2)}'"
        for index, (value, seen) in enumerate(written.items())
    }
    assert [result.detail for result in run(SHOP, cases(**entries)).values()] == [""] * len(written)


def test_results_are_compared_by_value_and_by_type(run):
    results = run(
        SHOP,
        cases(
            good_none="call: 'shop:echo', args: [null], expect: null",
            good_keyword="call: 'shop:echo', kwargs: {value: .nan}, expect: .nan",
            good_record="call: 'shop:doubled', args: [!shop:Price {amount: 2}], expect: !shop:Price {amount: 4}",
            good_close="call: 'shop:echo', args: [[0.301]], expect: [0.3], tolerance: 0.01",
            good_generator="call: 'shop:up_to', args: [2], expect: !iterator [0, 1]",
            good_coroutine="call: 'shop:later', args: [1], expect: 1",
            bad_bool="call: 'shop:echo', args: [true], expect: 1",
            bad_tuple="call: 'shop:echo', args: [!tuple [1]], expect: [1]",
            bad_object="call: 'shop:thing', expect: null",
            bad_noise="call: 'shop:chatter', expect: null",
            bad_raises="call: 'shop:refuse', expect: null",
        ),
    )
    assert passed(results) == {name for name in results if name.startswith("good")}
    assert results["bad_bool"].detail == "from shop import echo\necho(True)\nexpected 1\ngot      True"
    assert "got      <object object>\nThat is not plain data" in results["bad_object"].detail


def test_an_exception_matches_by_its_own_name_or_a_bases(run):
    results = run(
        SHOP,
        cases(
            own="call: 'shop:refuse', raises: shop.TooDear",
            base="call: 'shop:refuse', raises: ValueError, message: was paid",
            other="call: 'shop:refuse', raises: KeyError",
            other_text="call: 'shop:refuse', raises: ValueError, message: too late",
            none="call: 'shop:count', raises: Exception",
            no_function="call: 'shop:gone', raises: AttributeError",
            no_module="call: 'gone:gone', raises: ImportError",
        ),
    )
    assert passed(results) == {"own", "base"}
    assert results["no_function"].outcome is results["no_module"].outcome is Outcome.MISSING


@pytest.mark.parametrize(
    "start", ["", "import threading; threading.Thread(target=hang).start()"], ids=["plain", "thread"]
)
def test_case_that_crashes_hangs_or_keeps_state_affects_no_other(run, start):
    code = {"src/shop/__init__.py": f"{SHOP['src/shop/__init__.py']}\n        {start}\n"}
    counts = "call: 'shop:count', expect: 1"
    crashes, hangs = "call: 'shop:crash', expect: null", "call: 'shop:hang', expect: null, timeout: 0.3"
    results = run(code, cases(a=counts, b=counts, crashes=crashes, c=counts, hangs=hangs, d=counts))
    assert passed(results) == {"a", "b", "c", "d"}
    assert (results["crashes"].outcome, results["hangs"].outcome) == (Outcome.CRASHED, Outcome.TIMED_OUT)


def test_command_is_given_input_and_files_and_held_to_its_output(run):
    command = "command: python -m shop in/a.txt, files: {in/a.txt: é}, stdin: b"
    results = run(
        SHOP,
        cases(
            good=f"{command}, stdout: ÉB, stderr: loud, exit_code: 3, expect_files: {{out.txt: éb}}",
            good_script="command: [python, $PROJECT/src/shop/__init__.py], stdout: ''",
            bad_code=f"{command}, stdout: ÉB",
            bad_stdout=f"{command}, stdout: É, exit_code: 3",
            bad_stderr=f"{command}, stderr: quiet, exit_code: 3",
            bad_file=f"{command}, exit_code: 3, expect_files: {{out.txt: b}}",
            bad_no_file=f"{command}, exit_code: 3, expect_files: {{other.txt: ''}}",
            bad_program="command: no-such-program, exit_code: 127",
        ),
    )
    assert passed(results) == {"good", "good_script"}
    assert results["bad_code"].detail.splitlines()[1] == "exit code: expected 0, got 3"


def test_a_thousand_cases_each_get_their_own_result(version, suite_of):
    project = version(SHOP)
    entries = {f"n{n}": f"call: 'shop:echo', args: [{n}], expect: {n + (n == 777)}" for n in range(1000)}
    results = run_cases(project, suite_of(cases(**entries), project), jobs=2)
    assert (len(results), [result.id for result in results if not result.passed]) == (1000, ["cases.yml::n777"])
