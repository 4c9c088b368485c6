import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from heldout.git.repo import Repo
from heldout.model.change import Commits
from heldout.model.mutants import MutantStatus
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.report import Report
from heldout.report.formats import sarif, write_all
from heldout.report.formats.stryker import render_stryker
from heldout.report.sources import mutated_files, sources_at
from support.needs import unavailable
from support.reports import passed_report, refused_report
from support.repos import Checkout
from support.sets import seal
from support.shop import CODE, PROJECT, TUNED
from support.views import REFUND, mutant_of, reading, refund_mutants

SCHEMAS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "heldout-ci")
FILES = {"shop.py": REFUND}
UNMEASURED = Report(verdict=Verdict.ERROR, reasons=(Reason(ReasonCode.NOT_MEASURED, "pytest is not installed."),))
EVERY_STATUS = tuple(replace(refund_mutants()[0], id=f"a{n}", status=status) for n, status in enumerate(MutantStatus))


def valid(text, schema):
    if not (SCHEMAS / schema).exists():
        unavailable(f"{schema} is missing: .ci/run downloads it")
    rules, document = json.loads((SCHEMAS / schema).read_bytes()), json.loads(text)
    jsonschema.validators.validator_for(rules)(rules, format_checker=jsonschema.FormatChecker()).validate(document)
    return document


def as_sarif(report, files=FILES):
    text = sarif.render_sarif(report, mutated_files(report, reading(files)))
    return valid(text, "sarif-2.1.0-rtm.5.json")["runs"][0]


def as_stryker(report, files=FILES):
    return valid(render_stryker(report, mutated_files(report, reading(files))), "mutation-testing-report-schema.json")


def test_sarif_lists_the_missed_mutants_from_the_top_of_the_repository():
    survived, uncovered = as_sarif(refused_report(mutants=refund_mutants(), folder="my pkg"))["results"]
    assert survived["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20pkg/shop.py", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 17, "startColumn": 15, "endLine": 17, "endColumn": 16},
    }
    assert survived["message"]["text"].startswith("No test fails with `>=` in place of `>`")
    own = refund_mutants()[0].id
    assert survived["partialFingerprints"] == {"heldoutMutant/v1": own, "primaryLocationLineHash": f"{own}:1"}
    assert [(each["ruleId"], each["level"]) for each in (survived, uncovered)] == [
        ("survived", "warning"),
        ("no_coverage", "note"),
    ]


def test_sarif_tells_no_findings_from_no_measurement():
    assert as_sarif(passed_report(mutants=()))["results"] == []
    run = as_sarif(UNMEASURED)
    assert "results" not in run
    assert run["invocations"][0]["executionSuccessful"] is False


def test_code_in_a_sarif_message_is_no_link_or_placeholder():
    content = "x = f('[a](b) {0}')\n"
    report = passed_report(mutants=(mutant_of(content, "'[a](b) {0}'", "None"),))
    assert r"'\[a\](b) {{0}}'" in as_sarif(report, {"shop.py": content})["results"][0]["message"]["text"]


def test_past_its_limit_sarif_keeps_survivors_and_says_so(monkeypatch):
    monkeypatch.setattr(sarif, "_MOST_RESULTS", 1)
    early = mutant_of(REFUND, "4", "5", MutantStatus.NO_COVERAGE)
    run = as_sarif(passed_report(mutants=(early, *refund_mutants())))
    assert [result["ruleId"] for result in run["results"]] == ["survived"]
    assert "1 of 3" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


def test_stryker_has_every_status_the_source_and_the_tests():
    document = as_stryker(passed_report(mutants=EVERY_STATUS))
    file = document["files"]["shop.py"]
    assert file["source"] == REFUND
    statuses = "Killed Timeout Survived NoCoverage Ignored Pending RuntimeError"
    assert " ".join(mutant["status"] for mutant in file["mutants"]) == statuses
    assert file["mutants"][2]["coveredBy"] == [document["testFiles"]["tests/test_shop.py"]["tests"][0]["id"]]
    assert as_stryker(UNMEASURED)["files"] == {}


@pytest.mark.parametrize(
    "content",
    ["\ufeffx = '😀é' > y\r\n".encode(), "# coding: latin-1\n\f\nx = 'é' > y".encode("latin-1"), b"a = 1\rx = 2 > y\r"],
)
def test_columns_point_at_the_edit_as_javascript_counts_them(content):
    report = passed_report(mutants=(mutant_of(content, ">", ">="),))
    file = as_stryker(report, {"shop.py": content})["files"]["shop.py"]
    start, end = file["mutants"][0]["location"].values()
    units = file["source"].split("\n")[start["line"] - 1].encode("utf-16-le")
    assert units[2 * start["column"] - 2 : 2 * end["column"] - 2].decode("utf-16-le") == ">"
    region = as_sarif(report, {"shop.py": content})["results"][0]["locations"][0]["physicalLocation"]["region"]
    assert (region["startColumn"], region["endColumn"]) == (start["column"], end["column"])


@pytest.mark.parametrize("files", [{}, {"shop.py": f"import os\n{REFUND}"}])
def test_a_missing_or_changed_file_is_stood_in_for_by_the_quoted_lines(files):
    source = as_stryker(passed_report(mutants=refund_mutants()), files)["files"]["shop.py"]["source"]
    assert source.splitlines() == [""] * 16 + REFUND.splitlines()[16:]


def test_sources_can_come_from_the_measured_commit(tmp_path):
    checkout = Checkout(tmp_path / "repo")
    head = checkout.commit({"pkg/shop.py": REFUND})
    checkout.commit({"pkg/shop.py": "later = 1\n"})
    report = passed_report(mutants=refund_mutants(), commits=Commits(head, head, head), folder="pkg")
    write_all(report, sources_at(Repo(checkout.path, "pkg"), report), tmp_path / "report-7")
    assert {file.name for file in tmp_path.glob("report-7.*")} == {
        f"report-7.{x}" for x in ("html", "sarif", "stryker.json")
    }
    assert json.loads((tmp_path / "report-7.stryker.json").read_text())["files"]["shop.py"]["source"] == REFUND


def test_a_refused_check_writes_every_format_with_nothing_hidden_in_it(checkout, sandbox, tmp_path):
    checkout.commit(PROJECT)
    case = "- {name: MARKname, call: 'shop:double', args: [MARKinput], expect: MARKinputMARKinput, category: doubling}"
    test = "from shop import double\n\ndef test_MARK():\n    assert double(3) == 6, 'MARKmessage'\n"
    seal(checkout, {"MARKfile.yml": f"cases:\n{case}\n", "test_MARKfile.py": test})
    checkout.commit()
    checkout.branch()
    checkout.commit({CODE: TUNED})
    files = {name: tmp_path / f"out.{name}" for name in ("html", "sarif", "stryker")}

    ran = checkout.heldout(
        "check", "--base", "main", "--jobs", "1", *(f"--{name}={file}" for name, file in files.items())
    )

    assert ran.code == 1, ran.text
    written = [*files.values(), *(tmp_path / "cache").rglob("report-*.json")]
    assert len(written) == 4
    assert not [file for file in written if "MARK" in file.read_text()]
    assert "doubling" in files["html"].read_text()
    valid(files["sarif"].read_text(), "sarif-2.1.0-rtm.5.json")
    file = valid(files["stryker"].read_text(), "mutation-testing-report-schema.json")["files"][CODE]
    assert "-    return 4\n+    return 5" in checkout.heldout("show", file["mutants"][0]["id"]).out


def test_reports_left_in_a_subfolder_project_name_its_folder_and_do_not_void_the_cache(checkout):
    checkout.commit({f"pkg/{path}": text for path, text in {**PROJECT, CODE: TUNED}.items()})
    for _ in range(2):
        ran = checkout.heldout("mutate", "--jobs", "1", "--html=a", "--sarif=b", "--stryker=c", cwd="pkg", report=True)
    assert len(list(Path(checkout.env["XDG_CACHE_HOME"]).rglob("*.jsonl"))) == 1
    assert ran.report["folder"] == "pkg"


def test_two_formats_cannot_share_a_file(tmp_path):
    ran = Checkout(tmp_path).heldout("mutate", "--json", "out", "--html", "./out")
    assert (ran.code, "--json already writes out" in ran.err) == (2, True)


def test_a_plain_run_imports_no_renderer_and_no_http_client():
    script = "import sys, heldout.cli.mutate, heldout.cli._local; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"jinja2", "pygments", "pydantic", "requests"}.intersection(loaded)
