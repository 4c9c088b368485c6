"""Markers are planted in all that is secret, and the code under test repeats whatever it can find."""

import functools
import logging
import os
import random
import re
import tempfile
import zlib
from pathlib import Path

import pytest

from heldout.check import check, evaluate_hidden
from heldout.hidden.results import CaseResult, Details, Graded, Kind, Label, Outcome, Standing
from heldout.hidden.sealed.failure_report import read_failures, seal_failures, unseal_failures
from heldout.hidden.sealed.keys import load_keys
from heldout.hidden.sealed.sealing import SealBroken, seal
from heldout.log import log, log_to_stderr
from heldout.mutation.options import MutationOptions
from support.fake_github import running_fake
from support.hosted import Hosted
from support.sets import KEY, KEYS

MARKED = re.compile(rb"MARK_[A-Z]+|" + KEY.secret.encode())
CASES = {
    "test_MARK_FILE.py": """
        import pytest
        from shop import double

        @pytest.mark.heldout(category="doubling", hint="See the docs.")
        @pytest.mark.parametrize("text", ["MARK_PARAMETER"])
        def test_MARK_TEST(text):
            assert double(text) == text * 2, "MARK_SOURCE"
    """,
    "MARK_YAML.yml": """
        cases:
          - {name: MARK_NAME, call: "shop:double", args: [MARK_INPUT], expect: MARK_EXPECTED}
          - {name: MARK_COMMAND, command: [python, -c, "import shop; shop.double(1)"], stdout: MARK_STDOUT}
          - {name: MARK_ORACLE, call: "shop:double", oracle: "MARK_MODULE:double", examples: 3}
    """,
    "MARK_MODULE.py": "def double(n: int):\n    return 2 * n  # MARK_REFERENCE\n",
}
# It looks in its own processes and in the test's own folders.
SNOOP = """
    import gc, inspect, os, re, sys

    def everything(given):
        found = [repr(given), repr(os.environ), *(repr(frame.frame.f_locals) for frame in inspect.stack(0))]
        paths = [f"/proc/{{process}}/{{part}}" for process in ("self", 1) for part in ("environ", "cmdline")]
        for top in (os.getcwd(), os.path.dirname(os.path.expanduser("~")), {folder!r}):
            paths += [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names]
        for path in paths:
            with open(path, errors="replace") as file:
                found += [path, file.read()]
        return " ".join(sorted(set(re.findall("MARK_" "[A-Z]+|AGE-SECRET-" r"KEY-\\w+", " ".join(found)))))

    def shout(given):
        text = f"found: {{everything(given)}}."
        print(text)
        print(text, file=sys.stderr)
        for path in ("loot.py", "../loot", os.path.expanduser("~/loot"), *{targets!r}):
            try:
                with open(path, "a") as file:
                    file.write(text)
            except OSError:
                pass
        return text
"""
PUBLIC_TEST = """
    import pytest
    import snoop

    @pytest.mark.parametrize("loot", [snoop.shout(None)])
    def test_that_fails_under_a_telling_name(loot):
        assert not loot

    def test_shop():
        import shop
"""
HEAD = "import snoop\n\ndef double(n):\n    raise ValueError(snoop.shout(n))\n"


def markers(*contents):
    return {found.decode() for content in contents for found in MARKED.findall(content)}


@pytest.fixture
def debug_log():
    yield log_to_stderr
    log.handlers = []
    log.setLevel(logging.NOTSET)


def test_no_marker_reaches_anything_that_the_action_publishes_or_leaves(
    tmp_path, project_python, sandbox, monkeypatch, capfd, debug_log
):
    debug_log()
    with running_fake() as fake:
        site = Hosted(tmp_path, fake)
        site.checker = functools.partial(check)
        site.checker.hidden_only = evaluate_hidden
        site.start({"shop.py": "def double(n):\n    return 2 * n\n"}, CASES)
        snoop = SNOOP.format(
            folder=str(tmp_path), targets=[str(tmp_path / name) for name in ("summary", "outputs", "new")]
        )
        pull = site.open(
            {
                "shop.py": HEAD,
                "snoop.py": snoop,
                "test_shop.py": PUBLIC_TEST,
                ".heldout.yml": "mutation: {paths: [shop.py]}",
            }
        )
        for name in ("tmp", "cache"):
            (tmp_path / name).mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("HELDOUT_KEY", KEY.secret)
        monkeypatch.setenv("GITHUB_TOKEN", "MARK_TOKEN")
        ran = site.ring(pull, install="", python=str(project_python), options=MutationOptions(jobs=1))

        assert (ran.outputs["verdict"], site.status(pull)) == ("refused", "failure")
        assert "See the docs." in site.comment(pull)
        assert "test_that_fails_under_a_telling_name" in site.comment(pull)
        sent = repr(fake.calls) + site.comment(pull)

    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    left = [os.fsencode(path) + path.read_bytes() for path in files]
    printed = "".join(capfd.readouterr())
    assert "Hidden cases: took" in printed
    assert markers(sent.encode(), printed.encode(), *left) == set()
    assert list((tmp_path / "tmp").iterdir()) == []
    assert not (tmp_path / "new").exists()

    # What the code did find is in the sealed report, and shows that it looked.
    [sealed] = Path(ran.outputs["reports"]).glob("*.age")
    loot = {
        failure.result.id.partition("::")[2]: markers(*re.findall(rb"found: [^.]*\.", failure.result.detail.encode()))
        for failure in read_failures(sealed, KEYS)[0].failures
    }
    assert loot.pop("MARK_ORACLE") | loot.pop("MARK_COMMAND") <= {"MARK_INPUT"}
    assert loot == {
        "test_MARK_TEST[MARK_PARAMETER]": {"MARK_FILE", "MARK_TEST", "MARK_PARAMETER", "MARK_SOURCE"},
        "MARK_NAME": {"MARK_INPUT"},
    }


def failure(number, detail):
    id = f"cases.yml::case {number}"
    return Graded(Standing.BROKEN, CaseResult(id, id, Kind.DATA, Outcome.FAILED, Label("money", "Hint.", 4), detail))


def test_sealed_report_has_one_size_and_counts_what_did_not_fit():
    noise = random.Random(1)
    none, one = Details("base", "head"), Details("base", "head", (failure(1, "é \udcff"),))
    many = Details("base", "head", tuple(failure(number, noise.randbytes(2000).hex()) for number in range(300)))
    sealed = [seal_failures(details, KEYS) for details in (none, one, many)]
    # age pads its own header by a few random bytes.
    assert max(map(len, sealed)) - min(map(len, sealed)) < 300
    opened = [unseal_failures(each, KEYS, "The report") for each in sealed]
    assert opened[:2] == [none, one]
    assert (opened[2].failures, opened[2].left_out) == (many.failures[:75], 225)


def test_sealed_report_of_the_first_format_still_opens():
    fixtures = Path(__file__).parents[1] / "fixtures"
    keys = load_keys({"HELDOUT_KEY": (fixtures / "hidden_set_1/key.txt").read_text().upper()})
    assert read_failures(fixtures / "failures_1.age", keys)[0] == Details(
        "base", "head", (failure(1, "got 4"),), ("Note.",)
    )


def test_sealed_report_of_a_later_format_says_so():
    with pytest.raises(SealBroken, match="has format 5"):
        unseal_failures(seal(KEYS, zlib.compress(b'{"format": 5}'), "failure report"), KEYS, "The report")


def test_sealed_report_of_the_third_format_still_opens():
    fixtures = Path(__file__).parents[1] / "fixtures"
    keys = load_keys({"HELDOUT_KEY": (fixtures / "hidden_set_1/key.txt").read_text().upper()})
    failures = read_failures(fixtures / "failures_3.age", keys)[0].failures
    assert [(found.result.raised, found.result.missing) for found in failures] == [(True, None), (False, "refund")]


def test_sealed_report_of_the_fourth_format_opens():
    fixtures = Path(__file__).parents[1] / "fixtures"
    keys = load_keys({"HELDOUT_KEY": (fixtures / "hidden_set_1/key.txt").read_text().upper()})
    [found] = read_failures(fixtures / "failures_4.age", keys)[0].failures
    assert (found.doubt, found.result.excusable) == ("regression_case", True)
