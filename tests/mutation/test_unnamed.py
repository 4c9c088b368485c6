"""Scripts with no `.py`, and files that the product runs by path, are source like any other."""

import textwrap
from functools import partial

import pytest

from heldout.config.mutation import MutationConfig
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.model.mutants import MutantStatus
from heldout.mutation.generate.scope import Scope, is_in_scope, select
from heldout.mutation.generate.unnamed import unnamed_source
from heldout.project.checkouts import checked_out
from heldout.project.run_by_path import Files
from heldout.sandbox.isolation import Isolation
from support.shop import checked, codes

SCRIPT = "#!/usr/bin/env python3\nimport sys\n"
RULE = "examples/rules/limit.py"
OTHERS = {
    RULE: "LIMIT = 1\n",
    "examples/rules/README": "Rules",
    "examples/demo.py": SCRIPT,
    "docs/conf.py": "",
    "setup.py": "",
    "tests/test_app.py": "import runpy\nrunpy.run_path('examples/demo.py')\n",
}
IMPORTS = "import glob, importlib, json, os, pkgutil, runpy, subprocess, sys\nfrom pathlib import Path\n"


def unnamed(files, **settings):
    files, config = OTHERS | files, MutationConfig(**settings)
    version = Files(frozenset(files), lambda path: files[path].encode(), ["."])
    return unnamed_source(version, config, partial(is_in_scope, config=config))


def app(code):
    return {
        "shop/app.py": IMPORTS + textwrap.dedent(code),
        "shop/settings.py": "import os\nRULES = os.path.join(os.path.dirname(__file__), '..', 'examples', 'rules')\n",
        "rules.json": f'["{RULE}"]',
    }


@pytest.mark.parametrize(
    "code",
    [
        "def rule(name): return runpy.run_path(f'examples/rules/{name}.py')",
        "from runpy import run_path as go\ngo('examples/rules/%s.py' % input())",
        "top = Path(__file__).resolve().parents[1]\n"
        "importlib.util.spec_from_file_location('a', top / 'examples/rules' / f'{x}.py')",
        f"with open('{RULE}') as file: exec(compile(file.read(), 'rule', 'exec'))",
        "for file in sorted(Path('examples', 'rules').iterdir()): exec(file.read_text())",
        "from .settings import RULES\nfor name in os.listdir(RULES): runpy.run_path(os.path.join(RULES, name))",
        "def load(folder): [runpy.run_path(p) for p in folder.rglob('*.py')]\nload(Path.cwd() / 'examples' / 'rules')",
        """
        class Plugins:
            def __init__(self, folder): self.folder = folder
            def load(self): return [runpy.run_path(p) for p in glob.glob(self.folder + '/*.py')]
        Plugins(folder='examples/rules')
        """,
        f"subprocess.run([sys.executable, '{RULE}'] + sys.argv)",
        "subprocess.run([sys.executable, 'limit.py'], cwd='examples/rules')",
        "os.system('python3 -m examples.rules.limit')",
        "importlib.import_module('examples.rules.' + input())",
        "sys.path.insert(0, 'examples/rules')\nimport limit",
        "from . import settings\npkgutil.iter_modules([settings.RULES])",
        "for path in json.load(open('rules.json')): runpy.run_path(path)",
    ],
)
def test_file_that_the_product_runs_by_path_is_source(code):
    assert unnamed(app(code)) == {RULE}


@pytest.mark.parametrize(
    "code",
    [
        f"'''See {RULE}.'''\nprint('Try: python {RULE}')\nrunpy.run_path(sys.argv[1])",
        f"subprocess.run(['git', 'add', 'examples/demo.py', '{RULE}'])",
        f"text = Path('{RULE}').read_text()\nexec('pass')",
        "for file in (Path(__file__).parent / 'examples/rules').glob('*.py'): runpy.run_path(file)",
        "def load(folder): [runpy.run_path(p) for p in folder.glob('*.py')]",
        "subprocess.run([sys.executable, '-m', 'sphinx', 'docs', 'tests/test_app.py'])",
        "sys.path.append('examples/rules')",
    ],
)
def test_file_that_the_product_only_names_or_reads_is_not_source(code):
    assert unnamed(app(code)) == set()


def test_what_a_file_run_by_path_imports_or_runs_is_source_whatever_its_ending():
    files = {
        RULE: "import helper\nexec(open('rules/a.rule').read())",
        "examples/rules/helper.py": "",
        "rules/a.rule": "A = 1",
    }
    assert unnamed(files | app(f"runpy.run_path('{RULE}')")) == set(files)
    assert unnamed(files | app(f"runpy.run_path('{RULE}')"), exclude=("examples",)) == set()


def test_script_is_source_unless_it_is_a_maintainers_or_an_example():
    product = ["bin/ship", "ship", "web/app.wsgi", "scripts/packaged", "tools/called"]
    others = ["scripts/release", "examples/try", "tests/fake", "bin/test", ".githooks/commit", "bin/ship.in"]
    files = dict.fromkeys(product + others, SCRIPT) | {
        "bin/shell": "#!/bin/sh\npython3 a\n",
        "scripts/all_examples.py": "import runpy\nrunpy.run_path('examples/demo.py')\n",
        "pyproject.toml": '[tool.setuptools]\nscript-files = ["scripts/packaged"]\n',
        **app("subprocess.run(['tools/called'])"),
    }
    assert unnamed(files) == set(product)
    assert unnamed(files, paths=("scripts/release",)) == {"scripts/release"}


def test_file_is_mutated_whole_only_when_the_product_begins_to_run_it(checkout, project_python):
    def lines(change):
        base = checkout.git("rev-parse", "HEAD")
        head, repo = checkout.commit(change), Repo.discover(checkout.path)
        project = checked_out(repo, str(project_python), Isolation.NONE)
        targets, _ = select(project, Scope(change=change_between(repo, base, head), repo=repo), MutationConfig())
        return [target.lines for target in targets if target.path == RULE]

    checkout.commit(OTHERS)
    assert lines({"a.py": f"exec(open('{RULE}').read())"}) == [None]
    assert lines({"a.py": None, "b.py": f"import runpy\nrunpy.run_path('{RULE}')"}) == []
    assert lines({RULE: "LIMIT = 1\nMORE = 2\n"}) == [{2}]


def test_gate_judges_changed_lines_of_both_kinds_by_their_tests(pull):
    loader = "import runpy\n\ndef rule(name):\n    return runpy.run_path('examples/' + name)\n"
    base = {".heldout.yml": "gate: {mutation_score: 0.9}", "rules.py": loader, "scripts/release": SCRIPT}
    old, double = f"{SCRIPT}OLD = 1\n", "def double(n):\n    return n * 2\n"
    tested, untested = ["bin/ship", "bin/read", "examples/tested.py"], ["bin/untested", "examples/untested.py"]
    tests = """
        import subprocess, sys
        from rules import rule
        def test_ship(): assert subprocess.check_output([sys.executable, "bin/ship"]) == b"1\\n"
        def test_rule(): assert rule("tested.py")["double"](3) == 6
        def test_read():
            exec(open("bin/read").read(), names := {})
            assert names["double"](3) == 6
    """
    change = dict.fromkeys([*tested, *untested, "scripts/release", "docs/conf.py"], old + double) | {
        "bin/ship": f"{old}print(len(sys.argv))\n",
        "bin/commented": f"{old}# Nothing new.\n",
        "tests/test_them.py": tests,
    }
    outcome = checked(pull(change, cases=None, base=base | dict.fromkeys([*tested, *untested, "bin/commented"], old)))
    assert codes(outcome) == ["mutation_score"]
    assert {(mutant.path, mutant.status) for mutant in outcome.report.mutants} == {
        *((path, MutantStatus.KILLED) for path in tested),
        *((path, MutantStatus.NO_COVERAGE) for path in untested),
    }
    assert min(mutant.start.line for mutant in outcome.report.mutants) == 4
