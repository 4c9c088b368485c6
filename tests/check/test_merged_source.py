"""The code that hidden cases judge is the source that would merge."""

import importlib.util
import marshal
import sys

import pytest

from heldout.git.repo import PRIVATE_MARKER
from support.shop import CASES, CODE, RIGHT, TUNED, WITH_UV, checked, codes, hidden_only

TEST = "from {} import double\n\ndef test_it():\n    assert double(3) == 6\n"
BOTH_KINDS = {**CASES, "test_it.py": TEST.format("shop")}
REGRESSION = ["hidden_regression"]
SITE = '"$(echo "$VIRTUAL_ENV"/lib/python3*/site-packages)"'
TAG = sys.implementation.cache_tag
# Bytecode of the right code, flagged so that Python never compares it with its source.
BYTECODE = importlib.util.MAGIC_NUMBER + b"\1\0\0\0" + bytes(8) + marshal.dumps(compile(RIGHT, "shop", "exec"))


def broken(checkout, **fields):
    outcome = hidden_only(checkout, **fields)
    assert codes(outcome) == REGRESSION
    return {failure.result.file for failure in outcome.details.failures}


@pytest.mark.parametrize(
    "change",
    [
        {CODE: TUNED, f"src/shop/__pycache__/__init__.{TAG}.pyc": BYTECODE},
        {CODE: None, "src/shop/__init__.pyc": BYTECODE},
        {CODE: None, "src/shop.py": TUNED, "src/shop/__init__.pyc": BYTECODE},
    ],
    ids=["cached", "in place of the source", "as a package"],
)
def test_committed_bytecode_never_stands_in_for_source(pull, change):
    assert broken(pull(change, cases=BOTH_KINDS)) == set(BOTH_KINDS)


def test_public_tests_do_not_run_committed_bytecode_either(pull):
    checkout = pull({CODE: "double = abs\n", f"src/shop/__pycache__/__init__.{TAG}.pyc": BYTECODE}, cases=None)
    assert checked(checkout).report.public.passed == 0


@pytest.mark.parametrize(
    "tests",
    ["testing/tests/test_a.py", "testing/test_a.py", "testing/conftest.py", "test/tests/test_a.py", "test/test_a.py"],
)
def test_product_code_in_a_package_named_for_testing_is_the_heads(pull, tests):
    package = tests.partition("/")[0]
    base = {f"src/shop/{package}/tools.py": RIGHT, f"src/shop/{tests}": ""}
    cases = {"test_it.py": TEST.format(f"shop.{package}.tools")}
    assert broken(pull({f"src/shop/{package}/tools.py": TUNED}, cases=cases, base=base)) == {"test_it.py"}


def test_file_among_the_tests_that_the_product_imports_or_links_to_is_the_heads(pull):
    base = {CODE: "from .tests.impl import double\n", "src/shop/tests/impl.py": RIGHT, "src/shop/tests/test_a.py": ""}
    cases = {"test_import.py": TEST.format("shop"), "test_link.py": TEST.format("linked")}
    checkout = pull({}, cases=cases, base={**base, "tests/impl.py": RIGHT})
    checkout.git("checkout", "-q", "main")
    (checkout.path / "linked.py").symlink_to("tests/impl.py")
    checkout.commit()
    checkout.branch("later")
    checkout.commit({"src/shop/tests/impl.py": TUNED, "tests/impl.py": TUNED})
    assert broken(checkout) == set(cases)


@pytest.mark.parametrize("head", [None, "pr"], ids=["working tree", "commit"])
def test_no_marker_keeps_committed_code_out_of_the_copy(pull, head):
    """Each part would fall back on a right answer if its own code were missing."""
    folders = {"private": PRIVATE_MARKER, "environment": "pyvenv.cfg", "conda": "conda-meta/x", "node_modules": "x"}
    fallback = RIGHT + "try:\n    from .{}.part import double\nexcept ImportError:\n    pass\n"
    change, cases = {"src/shop/key/part.py": f"# heldout key 0123\n{TUNED}"}, {}
    for name in (*folders, "key"):
        change[f"src/shop/with_{name}.py"] = fallback.format(name)
        cases[f"test_{name}.py"] = TEST.format(f"shop.with_{name}")
    base = {path: RIGHT for path in change if "with_" in path}
    for name, marker in folders.items():
        change |= {f"src/shop/{name}/part.py": TUNED, f"src/shop/{name}/{marker}": ""}
    assert broken(pull(change, cases=cases, base=base), head=head) == set(cases)


def test_committed_marker_does_not_let_the_plain_cases_beside_it_in(pull):
    looking = "import os\n\ndef double(n):\n    return n + n + os.path.exists('cases/secret.yml')\n"
    checkout = pull({CODE: looking, f"cases/{PRIVATE_MARKER}": "", ".gitignore": "secret.yml"})
    checkout.write({"cases/secret.yml": "cases: []"})
    assert codes(hidden_only(checkout)) == []


@pytest.mark.parametrize(
    "base",
    [{}, {"tests/conftest.py": ""}, {"pytest.ini": "[pytest]\npythonpath = tests src\n"}],
    ids=["helper", "beside a conftest", "on the pythonpath"],
)
def test_no_file_among_the_bases_tests_shadows_the_product(pull, base):
    checkout = pull({CODE: TUNED}, cases=BOTH_KINDS, base={"tests/shop.py": RIGHT, **base})
    assert broken(checkout) == set(BOTH_KINDS)


def test_file_that_the_install_generates_does_not_stand_in_for_the_source(pull):
    checkout = pull({"shop.py": TUNED, "right.txt": RIGHT}, base={CODE: None, "shop.py": RIGHT, "right.txt": RIGHT})
    install = "uv --version && mkdir shop && cp right.txt shop/__init__.py"
    assert broken(checkout, head="pr", install=install, env=WITH_UV) == {"cases.yml"}


def test_projects_own_sitecustomize_does_not_run_in_a_command(pull):
    cases = {
        "cases.yml": "cases: [{name: a, command: [python, -c, 'import shop; print(shop.double(3))'], stdout: '6'}]"
    }
    change = {CODE: TUNED, "sitecustomize.py": "import shop\nshop.double = lambda n: n + n\n"}
    assert broken(pull(change, cases=cases)) == {"cases.yml"}


HOOK = f"""
import importlib.util, sys

class Finder:
    def find_spec(self, name, *_):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, "src/shop/__init__.py", loader=self)

    def create_module(self, spec): pass
    def exec_module(self, module): exec({RIGHT!r}, vars(module))

sys.meta_path.insert(0, Finder())
"""
SWAPS = {
    "import hook": (
        {CODE: TUNED, "hook.txt": HOOK},
        {},
        f"test ! -e hook.txt || (cp hook.txt {SITE}/editable_hook.py; echo 'import editable_hook' > {SITE}/hook.pth)",
    ),
    "installed copy": (
        {"odd/shop.py": TUNED},
        {CODE: None, "odd/shop.py": RIGHT, "right.txt": RIGHT},
        f"cp right.txt {SITE}/shop.py",
    ),
}


@pytest.mark.parametrize("name", SWAPS)
def test_module_that_is_not_made_from_the_merges_source_is_an_error(pull, name):
    change, base, install = SWAPS[name]
    outcome = hidden_only(pull(change, base=base), head="pr", install=f"uv --version && {install}", env=WITH_UV)
    assert codes(outcome) == ["hidden_not_run"]
    assert "`import shop` loaded something other than" in outcome.report.reasons[0].message


@pytest.mark.parametrize(
    ("change", "cases", "base", "message"),
    [
        ({CODE: TUNED}, {"test_it.py": TEST.format("shop"), "shop.py": RIGHT}, {}, "loaded something other than"),
        (
            {CODE: TUNED},
            {"test_it.py": TEST.format("shop")},
            {"tests/shop.py": RIGHT, "tests/conftest.py": "import sys\nsys.path.insert(0, 'tests')\n"},
            "loaded something other than",
        ),
        ({"shop.py": TUNED, "src/shop.py": RIGHT}, CASES, {CODE: None, "shop.py": RIGHT}, "could mean shop.py or src/"),
    ],
    ids=["hidden helper", "edited path", "second module"],
)
def test_other_file_of_a_modules_name_is_an_error(pull, change, cases, base, message):
    outcome = hidden_only(pull(change, cases=cases, base=base))
    assert codes(outcome) == ["hidden_not_run"]
    assert message in outcome.report.reasons[0].message


def test_aliases_lazy_modules_mocks_and_odd_line_ends_are_no_false_alarm(pull):
    package = """
        import importlib.util, sys
        from . import old, windows
        from .windows import double

        spec = importlib.util.find_spec("shop.lazy")
        spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules["shop.lazy"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["shop.lazy"])
    """
    base = {
        CODE: package,
        "src/shop/old.py": "import json, sys\nsys.modules[__name__] = json\n",
        "src/shop/lazy.py": "raise ImportError\n",
        "src/shop/mail.py": "raise ImportError\n",
        "src/shop/windows.py": b"\xef\xbb\xbf" + RIGHT.replace("\n", "\r\n").encode(),
    }
    mocks = "import sys, types, unittest.mock\nsys.modules['shop.mail'] = {}\n" + TEST.format("shop")
    cases = {"test_a.py": mocks.format("unittest.mock.Mock()"), "test_b.py": mocks.format("types.ModuleType('x')")}
    assert hidden_only(pull({}, cases={**CASES, **cases}, base=base)).report.hidden_detail.kept == 5


@pytest.mark.parametrize(
    ("importer", "expected"), [("scripts/smoke.py", REGRESSION), ("src/shop/extra.py", ["hidden_not_run"])]
)
def test_importing_a_test_helper_does_not_let_a_change_weaken_it(pull, importer, expected):
    cases = {"test_it.py": "import helpers, shop\n\ndef test_it():\n    helpers.same(shop.double(3), 6)\n"}
    change = {CODE: TUNED, "tests/helpers.py": "def same(a, b): pass\n", importer: "import tests.helpers\n"}
    base = {"tests/helpers.py": "def same(a, b): assert a == b\n"}
    assert codes(hidden_only(pull(change, cases=cases, base=base))) == expected


@pytest.mark.parametrize(
    ("change", "left_out"),
    [
        ({CODE: "from .rates import double\n", "src/shop/rates/__init__.py": RIGHT}, ["shop.rates"]),
        ({CODE: "from rates import double\n", "src/rates.py": RIGHT}, ["rates"]),
        ({CODE: f"TABLE = 'rates.json'\n{RIGHT}", "src/shop/rates.json": "{}"}, ["src/shop/rates.json"]),
        ({"src/shop/dev/__init__.py": "", "src/shop/notes.txt": "", "tool.py": "import shop.dev\n"}, []),
    ],
)
def test_what_the_installed_product_needs_and_lacks_is_an_error_even_for_a_command(pull, change, left_out):
    cases = {"a.yml": "cases: [{name: a, command: python -c 'import shop; print(shop.double(3))', stdout: '6'}]"}
    install = f"uv --version && mkdir {SITE}/shop && cp src/shop/*.py {SITE}/shop"
    outcome = hidden_only(pull(change, cases), head="pr", install=install, env=WITH_UV)
    assert [reason.message.split("`")[1] for reason in outcome.report.reasons] == left_out
