import codecs
import subprocess
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

from heldout.cli import show
from heldout.cli._local import last_report, publish
from heldout.cli._options import Outputs
from heldout.errors import MeasureError, UsageError
from heldout.model.grow import Claim, GrownTest, Growth
from heldout.model.mutants import MutantStatus
from heldout.mutation.generate.source import mutated_file
from heldout.report.json_report import render_json
from heldout.report.sources import read_from_folder
from support.reports import passed_report
from support.repos import Checkout
from support.views import REFUND, mutant_of, refund_mutants

ACCENTED = "def refund(price, amount):\n    note = 'é'\n    return 'ü' if amount > price else note\n"
SAVED_AS = {
    "plain": ACCENTED.encode(),
    "crlf": ACCENTED.replace("\n", "\r\n").encode(),
    "cr": ACCENTED.replace("\n", "\r").encode(),
    "mixed endings": ACCENTED.replace("\n", "\r\n", 1).encode(),
    "bom": codecs.BOM_UTF8 + ACCENTED.encode(),
    "bom on the mutated line": codecs.BOM_UTF8 + b"x = 2 > 1\r\n",
    "latin-1": f"# coding: latin-1\n{ACCENTED}".encode("latin-1"),
    "no final newline": ACCENTED.rstrip().encode(),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Checkout(tmp_path / "repo")
    made.write({"shop.py": REFUND})
    monkeypatch.chdir(made.path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return made


def ran(*mutants):
    publish(passed_report(mutants=mutants), Outputs())


def shown(*args):
    return CliRunner().invoke(show.command, [str(arg) for arg in args], catch_exceptions=False).stdout_bytes


def apply(patch):
    done = subprocess.run(["git", "apply"], input=patch, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_show_follows_a_real_run_and_its_patch_passes_the_tests(checkout):
    test = "from shop import refund\n\ndef test_refund():\n    assert refund(5, 3) == 2\n"
    checkout.commit({"shop.py": REFUND, "test_shop.py": test})
    report = checkout.heldout("mutate", "--jobs", "1", report=True).report
    (boundary,) = [mutant for mutant in report["mutants"] if mutant["replacement"] == ">="]

    seen = checkout.heldout("show", boundary["id"])

    assert seen.code == 0
    assert "Survived" in seen.out and "test_shop.py::test_refund" in seen.out and "sides of `>` are equal" in seen.out
    assert checkout.git("status", "--porcelain", "--ignored") == ""
    subprocess.run(["git", "apply"], input=seen.out.encode(), cwd=checkout.path, check=True)
    assert (checkout.path / "shop.py").read_text() == REFUND.replace("amount > price", "amount >= price")
    subprocess.run([sys.executable, "-c", "import test_shop; test_shop.test_refund()"], cwd=checkout.path, check=True)


@pytest.mark.parametrize("options", [(), ("--patch",)])
@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_the_patch_changes_only_the_mutated_bytes(project, content, options):
    project.write({"shop.py": content})
    mutant = mutant_of(content, ">", ">=")
    ran(mutant)
    # Lone carriage returns could repaint a log, so only --patch gives them unescaped.
    apply(shown(mutant.id, *(("--patch",) if content is SAVED_AS["cr"] else options)))
    assert (project.path / "shop.py").read_bytes() == content.replace(b">", b">=")


@pytest.mark.parametrize("autocrlf", ["true", "false"])
def test_a_mutant_of_several_crlf_lines_applies(project, autocrlf):
    content = b"x = max(\r\n    1,\r\n    2,\r\n)\r\ny = 3\r\n"
    project.git("config", "core.autocrlf", autocrlf)
    project.commit({"shop.py": content})
    mutant = mutant_of(content, "max(\r\n    1,\r\n    2,\r\n)", "None")
    ran(mutant)
    apply(shown(mutant.id, "--patch"))
    assert (project.path / "shop.py").read_bytes() == b"x = None\r\ny = 3\r\n"


@pytest.mark.parametrize("path", ["my shop.py", "café/ü.py", 'odd"\tname.py'])
def test_the_patch_applies_to_an_odd_path_in_a_subfolder_project(project, monkeypatch, path):
    project.commit({f"packages/one/{path}": REFUND})
    monkeypatch.chdir("packages/one")
    mutant = mutant_of(REFUND, ">", ">=", path=path)
    ran(mutant)
    apply(shown(mutant.id, "--patch"))
    assert (project.path / "packages/one" / path).read_bytes() == mutated_file(REFUND.encode(), mutant)


def test_each_project_of_a_repository_has_its_own_last_run(project, monkeypatch):
    project.commit({"other/shop.py": REFUND})
    ran(*refund_mutants())
    monkeypatch.chdir("other")
    with pytest.raises(UsageError, match="has not run in this folder"):
        shown("a")


def test_a_report_file_serves_without_a_run(project, tmp_path):
    mutant = refund_mutants()[0]
    (tmp_path / "r.json").write_text(render_json(passed_report(mutants=(mutant,))))
    assert b"+    if amount >= price:" in shown(mutant.id[:3].upper(), "--report", tmp_path / "r.json")


@pytest.mark.parametrize(("given", "complaint"), [("f00", "no mutant `f00`"), ("", "no mutant"), ("a", "3 mutants")])
def test_an_unknown_or_ambiguous_id_is_a_usage_error(project, given, complaint):
    ran(*refund_mutants())
    with pytest.raises(UsageError, match=complaint):
        shown(given)


@pytest.mark.parametrize(
    "now", [f"import os\n{REFUND}", REFUND.replace("amount > price", "others > total"), None, b"\xff"]
)
def test_a_file_that_has_changed_gets_no_patch(project, now):
    mutant = refund_mutants()[0]
    ran(mutant)
    project.write({"shop.py": now})
    with pytest.raises(MeasureError, match=r"shop\.py has changed since the run"):
        shown(mutant.id)


@pytest.mark.parametrize("status", MutantStatus)
def test_every_status_is_explained_and_only_a_survivor_asks_for_a_test(project, status):
    mutant = replace(refund_mutants()[0], status=status, reason="it is a log line")
    ran(mutant)
    text = shown(mutant.id).decode()
    assert "Reason: it is a log line" in text
    assert ("Add a test" in text) == (status is MutantStatus.SURVIVED)


def test_a_grown_test_is_shown_with_the_mutant_that_it_kills(project):
    killed, other, _ = refund_mutants()
    test = GrownTest("test_all", Claim.PINNED, ("import shop",), "def test_all(): ...", (killed.id,))
    publish(passed_report(mutants=(killed, other), grown=Growth((test,))), Outputs())
    assert b"  import shop\n\n  def test_all(): ..." in shown(killed.id)
    assert b"test_all" not in shown(other.id)


def test_source_cannot_give_orders_to_a_terminal_or_a_log(project):
    content = 'x = """\n::error::\x1b[2J\n""" > ""\n'
    project.write({"shop.py": content})
    mutant = mutant_of(content, ">", ">=", tests=("test_a\n::error::b",))
    ran(mutant)
    text = shown(mutant.id).decode()
    assert "\x1b" not in text
    assert not [line for line in text.splitlines() if line.lstrip().startswith("::")]


def test_a_report_cannot_name_a_file_outside_the_project(project, tmp_path):
    (tmp_path / "outside.py").write_text(REFUND)
    (project.path / "link.py").symlink_to(tmp_path / "outside.py")
    project.write({"key.txt": "secret"})
    read = read_from_folder(project.path)
    assert read("shop.py") == REFUND.encode()
    assert [read(path) for path in ("../outside.py", str(tmp_path / "outside.py"), "link.py", "key.txt")] == [None] * 4


def test_a_cache_folder_inside_the_checkout_is_not_used(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.path / ".cache"))
    assert not last_report().is_relative_to(project.path)


def test_a_cache_that_cannot_be_written_does_not_fail_the_run(project, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert publish(passed_report(), Outputs()) == 0
