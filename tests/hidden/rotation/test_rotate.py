"""`hidden rotate` with real runs, the flag on a worn set, and retired cases as public tests."""

import re
import subprocess
from dataclasses import replace

import pytest

from heldout.config import parse_config
from heldout.errors import UsageError
from heldout.hidden.rotation.publication import public_tests
from heldout.hidden.sealed.contents import CaseSet, now
from heldout.report.comment import render_comment
from support import objects, shop
from support.sets import as_bytes, backdate, open_editor, sample_files, seal, with_steps

COIN = "import os\ndef coin(): return os.urandom(1)[0] % 2\n"


def one(name, *pairs):
    return {name: shop.data_cases(*pairs)["cases.yml"]}


def test_rotation_brings_only_steady_passing_cases_and_happens_once(checkout, hidden):
    coins = "cases:\n" + "".join(f"- {{name: c{n}, call: 'coin:coin', expect: 1}}\n" for n in range(8))
    active = one("good.yml", (3, 6)) | one("failing.yml", (3, 7)) | one("last.yml", (4, 8))
    needy = {"reserve/needy.yml": "cases: [{name: o, call: 'a:b', oracle: 'ref:b'}]", "reserve/ref.py": ""}
    seal(
        checkout,
        {**active, **needy, "reserve/a.yml": coins, **one("reserve/b.yml", (1, 1)), **one("reserve/c.yml", (5, 10))},
    )
    checkout.commit({**shop.PROJECT, "src/coin.py": COIN})
    assert "No case is worn" in hidden.ok("rotate")

    plan = hidden.ok("rotate", "--force", "--dry-run")
    for line in (
        "retire  good.yml (1 case, 0 days, 0 evaluations)",
        "bring   reserve/c.yml",
        "keep    failing.yml (0 days, 0 evaluations): a case in it does not always pass",
        "reserve/a.yml: a case in it gives different results",
        "reserve/b.yml: no case in it passes",
        "reserve/needy.yml: it needs a supporting file",
        "The reserve needs 1 more case",
    ):
        assert line in plan
    assert checkout.git("status", "--porcelain") == ""

    assert ".yml" not in hidden.ok("rotate", "--force", env={"CI": "1"})
    rotated = open_editor(checkout).current()
    assert rotated.cases.active.keys() == {"c.yml", "failing.yml", "last.yml"}
    assert [file.path for file in rotated.cases.archive] == ["good.yml"]
    hidden.ok("rotate", "--force")
    assert open_editor(checkout).current() == rotated


def test_comment_flags_a_set_that_age_has_worn(checkout, sandbox):
    seal(checkout, shop.data_cases((2, 4), (3, 6), (5, 11)))
    checkout.commit(shop.PROJECT)
    assert "worn" not in render_comment(shop.hidden_only(checkout).report)
    backdate(checkout, 91)
    checkout.commit()
    report = shop.hidden_only(checkout).report
    assert report.verdict == "passed"
    assert "the hidden set is worn, with 2 cases past" in render_comment(report)


def test_retired_cases_become_tests_that_pass_on_right_code_and_fail_on_wrong(checkout, project_python):
    retired = {
        "test_old.py": """
            import pytest
            import m
            pytestmark = pytest.mark.heldout(category="c")
            @pytest.mark.heldout(
                hint="h",
            )
            def test_old():  # kept
                assert m.same(1) == 1
        """,
        "deep/old cases.yml": """
            cases:
            - {name: é, call: 'm:same', args: [!decimal 1.5], expect: !decimal 1.5}
            - {name: è, call: 'm:same', kwargs: {value: !date 2024-01-02}, expect: !date 2024-01-02}
            - {name: yes, call: 'm:same', args: [true], expect: true}
            - {name: near, call: 'm:same', args: [1.01], expect: 1, tolerance: 0.1}
            - {name: raises, call: 'm:same', args: [null], raises: LookupError, message: "it's none"}
            - {name: prints, command: python a.py, files: {a.py: "print(input())"}, stdin: "hi", stdout: hi}
            - {name: left out, call: 'm:same', args: [!m:Thing {a: 1}], expect: .nan}
            - {name: nan, call: 'm:same', args: [[.nan]], expect: [.nan]}
            - {name: oracle, call: 'm:same', oracle: 'secret_reference:same'}
        """,
    }
    cases = CaseSet("", now()).with_layout(as_bytes({**retired, "secret_reference.py": ""}), now())
    tests = public_tests(cases.rotated(frozenset(retired), frozenset(), now()), "tests/retired/")
    assert b"secret" not in b"".join(tests.values())
    assert b"# kept" in b"".join(tests.values())

    def run(code):
        checkout.write({**tests, "m.py": code})
        command = [project_python, "-Bm", "pytest", "-q", "--strict-markers"]
        return subprocess.run(command, cwd=checkout.path, capture_output=True, text=True).stdout

    assert "7 passed" in run('def same(value):\n    if value is None: raise KeyError("it\'s none")\n    return value')
    assert "6 failed, 1 passed" in run("def same(value): return 0")


def test_retired_file_that_is_in_use_again_is_not_offered():
    cases = CaseSet("", now()).with_layout({"test_a.py": b"def test_a(): pass"}, now())
    assert (
        public_tests(replace(cases.rotated(frozenset(cases.active), frozenset(), now()), reserve=cases.active), "t")
        == {}
    )


@pytest.mark.parametrize("folder", ["/tmp", "../x", ".github/workflows", ""])
def test_folder_to_publish_in_lies_within_the_project(folder):
    with pytest.raises(UsageError, match="a plain folder within the project"):
        parse_config(f"hidden: {{rotation: {{publish: '{folder}'}}}}".encode())


RETIRED = {
    "a.yml": "cases:\n" + "".join(f"- {{name: n{n}, call: 'm:f', args: [{n}0{n}], expect: {n}}}\n" for n in (1, 2)),
    "test_a.py": "from m import f\n# 303\ndef test_c(): assert f(303)\ndef test_d(): assert f(404)\n",
    "test_b.py": "from m import f\nINPUT = 505\ndef test_e(): assert f(INPUT)\ndef test_f(): assert f(606)\n",
}


@pytest.mark.parametrize(
    ("again", "offered"),
    [
        ({}, "101 202 303 404 505 606"),
        ({path: f"# Restored.\n{text}" for path, text in RETIRED.items()}, ""),
        ({"reserve/z.yml": "cases: [{name: z, call: 'm:f', args: [101], expect: 9}]"}, "202 303 404 505 606"),
        ({"z.yml": "cases: [{name: z, call: 'm:f', args: [303], expect: 3}]"}, "101 202 404 505 606"),
        ({"test_z.py": "def test_z():\n    assert m.f(202) == 2\n"}, "101 303 404 505 606"),
        ({"test_z.py": "def test_z():\n    'Moved.'\n    assert f(INPUT)\n"}, "101 202 303 404"),
        ({"test_z.py": "def test_z():\n    got = g(101)\n    assert got == 1, 'no'\n"}, "202 303 404 505 606"),
        ({"test_z.py": "@mark.parametrize('a,b', [(202, 2)])\ndef test_z(a, b): pass\n"}, "101 303 404 505 606"),
    ],
    ids=[
        "none",
        "with a comment",
        "renamed, in reserve",
        "as data",
        "as pytest",
        "with a constant",
        "rewritten",
        "as a row",
    ],
)
def test_retired_case_that_is_hidden_again_is_not_offered(again, offered):
    cases = CaseSet("", now()).with_layout(as_bytes(RETIRED), now()).rotated(frozenset(RETIRED), frozenset(), now())
    text = b"".join(public_tests(cases.with_layout(as_bytes(again), now()), "t").values()).decode()
    assert sorted(set(re.findall(r"\d0\d", text))) == offered.split()


def retired(files):
    return CaseSet("", now()).with_layout(as_bytes(files), now()).rotated(frozenset(files), frozenset(), now())


@pytest.mark.parametrize(
    ("awaits", "right", "wrong"), [(False, "1 failed, 6", "6 failed, 1"), (True, "7", "6 failed, 1")]
)
def test_retired_steps_become_tests(checkout, project_python, awaits, right, wrong):
    tests = public_tests(retired(objects.PASSING), "tests", awaits=awaits)

    def run(code):
        checkout.write({**tests, "things.py": code})
        command = [project_python, "-Bm", "pytest", "-q", "--tb=short"]
        return subprocess.run(command, cwd=checkout.path, capture_output=True, text=True).stdout

    code = objects.CODE["things.py"]
    assert f"\n{right} passed" in run(code)
    faults = {"* RATE": "* 9", '"7"': "7", "name.upper()": "name", "yield 2": "yield 3"}
    assert f"\n{wrong} passed" in run(re.sub("|".join(map(re.escape, faults)), lambda found: faults[found[0]], code))


def test_retired_steps_read_as_an_ordinary_test():
    [text] = public_tests(retired({"a.yml": sample_files("till_cases")["refunds.yml"]}), "t").values()
    assert b"    till = Till(500)\n    assert till.refund(300) == 200\n    assert till.balance == 200\n" in text


@pytest.mark.parametrize(
    "again",
    [
        {"test_z.py": "def test_z():\n    assert Till(500).refund(300) == 200\n"},
        with_steps(other="call: shop:Till, args: [7], as: drawer\ncall: drawer.refund, args: [300], raises: KeyError"),
    ],
    ids=["as pytest", "as steps"],
)
def test_retired_steps_that_are_hidden_again_are_not_offered(again):
    cases = retired({"a.yml": sample_files("till_cases")["refunds.yml"]})
    [text] = public_tests(cases.with_layout(as_bytes(again), now()), "t").values()
    assert (b"300" in text, b"Till(90)" in text) == (False, True)
