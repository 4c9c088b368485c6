"""A project of one function, with public tests and hidden cases, for tests of the whole check."""

import os
import sys
import textwrap
from pathlib import Path

from heldout.check import CheckRequest, check, evaluate_hidden
from heldout.git.repo import Repo
from heldout.mutation.options import MutationOptions

WITH_UV = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
CODE = "src/shop/__init__.py"
RIGHT = "def double(n):\n    return n + n\n"
TUNED = "def double(n):\n    return 4\n"
PROJECT = {CODE: RIGHT, "tests/test_shop.py": "from shop import double\n\ndef test_two():\n    assert double(2) == 4\n"}


def data_cases(*pairs, extra=""):
    entry = "- {{name: of {0}, call: 'shop:double', args: [{0}], expect: {1}, category: doubling{2}}}\n"
    return {"cases.yml": "cases:\n" + "".join(entry.format(given, expected, extra) for given, expected in pairs)}


CASES = data_cases((2, 4), (3, 6), (5, 10))


def without_comparison(files):
    config = files.get(".heldout.yml", b"")
    config = config if isinstance(config, bytes) else textwrap.dedent(config).encode()
    return files if b"compare:" in config else {**files, ".heldout.yml": config + b"\ncompare: {enabled: false}\n"}


def request(checkout, folder="", env=None, **fields):
    defaults = {
        "base": "main",
        "python": f"{checkout.env['VIRTUAL_ENV']}/bin/python",
        "options": MutationOptions(jobs=1, no_cache=True),
        "repeat_budget": 0,
    }
    env = {**os.environ, **checkout.env, **(env or {})}
    return CheckRequest(repo=Repo.discover(checkout.path / folder), env=env, **defaults | fields)


def checked(checkout, **fields):
    return check(request(checkout, **fields))


def hidden_only(checkout, **fields):
    return evaluate_hidden(request(checkout, **fields), "main")


def codes(outcome):
    return [reason.code for reason in outcome.report.reasons]
