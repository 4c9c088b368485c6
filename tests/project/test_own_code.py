"""On a maintainer's machine both versions share one environment, and that may hold a copy of the head."""

import shutil
import subprocess
import sys

import pytest

from heldout.model.score import Score
from support.shop import CASES, CODE, RIGHT, TUNED, codes, hidden_only

PYPROJECT = """
    [build-system]
    requires = ["setuptools"]
    build-backend = "setuptools.build_meta"

    [project]
    name = "shop"
    version = "1"

    [tool.setuptools]
    package-dir = {{"" = "{}"}}
"""


@pytest.fixture
def install_copy(tmp_path, project_python):
    """Runs `pip install .` into a new environment that has pytest, and gives its interpreter."""

    def install(checkout):
        environment = shutil.copytree(project_python.parent.parent, tmp_path / "environment", symlinks=True)
        python = str(environment / "bin/python")
        subprocess.run(
            [sys.executable, "-m", "uv", "-q", "pip", "install", "--python", python, checkout.path], check=True
        )
        checkout.git("clean", "-fdxq")
        return python

    return install


def test_installed_copy_of_the_head_does_not_stand_in_for_the_base(pull, install_copy):
    cases = {
        "cases.yml": CASES["cases.yml"]
        + "- {name: new module, call: 'tax:rate', expect: 20}\n"
        + "- {name: command, command: [python, -c, 'import shop; print(shop.double(3))'], stdout: '6'}\n",
        "test_it.py": "from shop import double\n\ndef test_it():\n    assert double(3) == 6\n",
    }
    change = {CODE: TUNED, "src/tax.py": "def rate():\n    return 20\n"}
    checkout = pull(change, cases=cases, base={"pyproject.toml": PYPROJECT.format("src")})
    detail = hidden_only(checkout, python=install_copy(checkout)).report.hidden_detail
    assert (detail.base, detail.broken, detail.fixed, detail.kept) == (Score(5, 6), 4, 1, 1)


def test_installed_copy_that_heldout_cannot_get_round_is_an_error(pull, install_copy):
    base = {CODE: None, "odd/place/shop.py": RIGHT, "pyproject.toml": PYPROJECT.format("odd/place")}
    checkout = pull({"odd/place/shop.py": TUNED}, base=base)
    outcome = hidden_only(checkout, python=install_copy(checkout))
    assert codes(outcome) == ["hidden_not_run"]
    assert "`import shop` finds an installed copy" in outcome.report.reasons[0].message
