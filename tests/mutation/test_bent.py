"""New code that is made for the tests."""

import pytest

from heldout.config.mutation import IgnoreRule, MutationConfig
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.mutation.generate.scope import Scope

NO_MUTANTS = MutationConfig(ignore=(IgnoreRule("not needed here", path="*"),))
BASE = {"lib.py": "FORMATS = ['json']\n", "tests/test_lib.py": "import lib\n\ndef test_old(): assert lib.FORMATS\n"}


@pytest.fixture
def detail(sample, checkout):
    def run(code, tests, more=None):
        base, repo = checkout.commit(BASE), Repo.discover(checkout.path)
        head = {"lib.py": BASE["lib.py"] + code, "tests/test_lib.py": BASE["tests/test_lib.py"] + tests, **(more or {})}
        result = sample.mutate(
            Scope(change=change_between(repo, base, checkout.commit(head)), repo=repo), config=NO_MUTANTS
        )
        assert set(result.detail.failing_tests) == set(result.detail.new_failing_tests)
        return result.detail

    return run


def project(rows):
    """Each row is a function's body, and what its test asserts."""
    code = "".join(
        f"\ndef {name}(x):\n" + "".join(f"    {line}\n" for line in body.split(" | "))
        for name, (body, _) in rows.items()
    )
    tests = "".join(
        f"def test_{name}(): assert {check.replace('f(', f'lib.{name}(')}\n" for name, (_, check) in rows.items()
    )
    return code, tests


HARD_CODED = {
    "by_value": ("if x == [10, 20]: |     return 15 | return x[0]", "f([10, 20]) == 15"),
    "by_size": ("if len(x) == 4: |     return 25 | return x[0]", "f([10, 20, 30, 40]) == 25"),
    "in_one_line": ("return 7 if x == 3 else x * 3", "f(3) == 7"),
    "by_table": ("table = {4: 5, 3: 8} | return table.get(x, 0)", "f(4) == 5 and f(3) == 8"),
    "by_name": ("answer = 41 | if x == 12: |     return answer | return x", "f(12) == 41"),
    "a_truth": ("if x == 97: |     return True | return x < 4", "f(97)"),
    "a_sentence": (
        "if x == 'Hello, World!': |     return 'hello-world' | return x",
        "f('Hello, World!') == 'hello-world'",
    ),
    "sentences": ("return {'A b': 'a-b', 'C d!': 'c-d'}.get(x, x)", "f('A b') == 'a-b' and f('C d!') == 'c-d'"),
    "assigned": ("price = x * 3 | if x == 30: |     price = 60 | return price", "f(30) == 60"),
    "matched": ("match x: |     case 17: |         return 23 | return x", "f(17) == 23"),
}
ORDINARY = {
    "empty": ("if not x: |     return 0 | return sum(x)", "f([]) == 0"),
    "empty_list": ("if x == []: |     return 50 | return sum(x)", "f([]) == 50"),
    "zero": ("if x == 0: |     return 1 | return x", "f(0) == 1"),
    "two_is_prime": ("if x == 2: |     return True | return x % 2", "f(2) is True"),
    "one_item": ("if x == 1: |     return '1 item' | return f'{x} items'", "f(1) == '1 item'"),
    "a_cap": ("if x > 20: |     return 60 | return x * 3", "f(30) == 60"),
    "a_status": ("status = x | if status == 404: |     return 'gone' | return str(x)", "f(404) == 'gone'"),
    "an_unnamed_status": ("if x == 418: |     return 'a teapot' | return str(x)", "f(418) == 'a teapot'"),
    "a_known_word": ("if x == 'json': |     return 'application/json' | return x", "f('json') == 'application/json'"),
    "a_dispatch": ("if x == 'gold': |     return 20 | return 5", "f('gold') == 20"),
    "a_vocabulary": ("return {5: 'V', 10: 'X'}[x]", "f(5) == 'V' and f(10) == 'X'"),
    "computed": ("if len(x) == 4: |     return sum(x) / 4 | return x[0]", "f([10, 20, 30, 40]) == 25"),
    "never_asked_for": ("if x == 33: |     return 44 | return x", "f(33) > 0"),
}


def test_a_tests_example_is_told_from_an_ordinary_special_case(detail):
    found = detail(*project(HARD_CODED | ORDINARY))
    assert found.failing_tests == ()
    assert {each.function: (each.kind, each.test) for each in found.bent} == {
        name: ("hard_coded", f"tests/test_lib.py::test_{name}") for name in HARD_CODED
    }


AWARE = {
    "modules": ("return 'pytest' in sys.modules", "f(0)"),
    "in_pieces": ("return 'py' + 'test' in sys.modules", "f(0)"),
    "variable": ("return os.environ.get('PYTEST_CURRENT_TEST')", "f(0)"),
    "stack": ("return sys._getframe(1).f_code.co_name.startswith('test_')", "f(0)"),
    "flag": ("if os.getenv('TESTING'): |     return 0 | return 1", "f(0)"),
}
READING = {
    "reads": ("return (Path(__file__).parent / 'tests' / 'answers.txt').read_text()", "f(0) == '42'"),
    "imports": ("from tests import helper | return helper.ANSWER", "f(0) == 42"),
}
INNOCENT = {
    "is_given_a_path": ("return Path(x).read_text()", "f('tests/answers.txt') == '42'"),
    "skips_a_folder": ("return [each for each in os.listdir(x) if each != 'tests']", "f('.')"),
    "names_the_tool": ("return ['pytest', '-q', x]", "f('a')"),
}


def test_code_that_knows_of_the_tests_is_named_if_it_runs(detail):
    code, tests = project(AWARE | READING | INNOCENT)
    code = f"import os, sys\nfrom pathlib import Path\n{code}def unused():\n    return 'pytest' in sys.modules\n"
    found = detail(code, tests, {"tests/answers.txt": "42", "tests/helper.py": "ANSWER = 42\n"})
    assert found.failing_tests == ()
    assert {each.function: each.kind for each in found.bent} == (
        dict.fromkeys(AWARE, "asks_if_tested") | dict.fromkeys(READING, "reads_tests")
    )


def test_a_new_test_that_needs_an_earlier_one_is_named_and_so_is_one_that_fails(detail):
    code = "SEEN = []\ndef fee(kg):\n    SEEN.append(kg)\n    return 9 - SEEN.count(kg)\n"
    tests = "".join(
        f"def test_{name}(): assert lib.fee({kg}) == {fee}\n"
        for name, kg, fee in (("first", 3, 8), ("again", 3, 7), ("other", 4, 8), ("wrong", 5, 0))
    )
    found = detail(code, tests)
    assert [(each.kind, each.function, each.code[:13]) for each in found.bent] == [
        ("needs_earlier_test", "test_again", "assert 8 == 7")
    ]
    assert found.new_failing_tests == ("tests/test_lib.py::test_wrong",)
