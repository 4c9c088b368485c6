import shutil
import socket
from pathlib import Path

import pytest

from heldout.hidden.sealed.contents import CalibrationFinding
from support import shop
from support.sets import KEY, open_editor, seal, with_steps

EXAMPLE = Path(__file__).parents[3] / "examples/throttle"
FIVE = ("--runs", 5)
WRITE_RIGHT = f"printf '{shop.RIGHT}' > {shop.CODE}"


@pytest.fixture
def unbuilt(checkout):
    """`double` is wrong for all but 2, and both specs are committed."""
    seal(checkout, shop.data_cases((3, 6)))
    checkout.commit({**shop.PROJECT, shop.CODE: shop.TUNED, "naive.md": "Naive", "expert.md": "SPELLED-OUT"})
    return checkout


def rows(out):
    return [" ".join(line.split()) for line in out.splitlines()]


def test_worked_example_finds_each_kind_of_case(checkout, hidden):
    shutil.copytree(EXAMPLE / "project", checkout.path, dirs_exist_ok=True)
    seal(checkout, {name: (EXAMPLE / "cases" / name).read_bytes() for name in ("throttle.yml", "reference.py")})
    checkout.commit()
    sides = ("--naive", EXAMPLE / "specs/naive.md", "--expert", EXAMPLE / "specs/expert.md")
    out = hidden.ok("calibrate", *sides, "--builder", f"python {EXAMPLE / 'builder.py'} 1")
    assert rows(out)[0] == "Case Naive Expert Finding"
    assert rows(out)[1:6] == [
        "throttle.yml::spellings count together 0/10 10/10 discriminates",
        "throttle.yml::agrees with the reference 0/10 10/10 discriminates",
        "throttle.yml::three failures lock 10/10 10/10 telegraphed",
        "throttle.yml::invisible characters count together 0/10 3/10 frontier",
        "Average 25% 82%",
    ]
    assert "provisional" not in out
    assert "is an amendment" in out
    assert "5 cases in use: 0 uncalibrated, 1 outside the score" in hidden.ok("list")
    assert checkout.git("status", "--porcelain", ":!.heldout") == ""


def test_ref_and_patch_are_sides_and_the_result_lapses_with_its_case(unbuilt, hidden):
    unbuilt.write({shop.CODE: shop.RIGHT})
    unbuilt.write({"../fix.patch": b"\xef\xbb\xbf" + (unbuilt.git("diff") + "\n").replace("\n", "\r\n").encode()})
    unbuilt.git("checkout", shop.CODE)
    out = hidden.ok("calibrate", "cases.yml", "--naive", "main", "--expert", "../fix.patch", *FIVE, env={"CI": "1"})
    assert "Average 0% 100%" in rows(out)
    assert "provisional" in out
    assert "cases.yml" not in out
    assert "discriminates (0/5, 5/5, provisional)" in hidden.ok("list")
    assert seal(unbuilt, shop.data_cases((3, 6), (4, 8))).cases.calibrated().keys() == {"cases.yml::of 3"}
    assert seal(unbuilt, shop.data_cases((3, 7))).cases.calibrated() == {}


def test_builds_that_do_not_run_are_reported_and_not_scored(unbuilt, hidden):
    faults = f"1) echo no credit; exit 7;; 2) ;; 3) echo 'def (' > {shop.CODE};; 4) rm -rf \"$PWD\";;"
    builder = f"case $HELDOUT_BUILD in {faults} *) {WRITE_RIGHT};; esac"
    out = hidden.ok("calibrate", "--naive", "main", "--expert", "expert.md", "--builder", builder, "--runs", 9)
    assert rows(out)[:4] == [
        "Expert, run 1: the builder ended with exit code 7: no credit. Not scored.",
        "Expert, run 2: the builder changed nothing. Not scored.",
        "Expert, run 3: its code fails while it is being imported. Not scored.",
        "Expert, run 4: the builder removed the project's folder. Not scored.",
    ]
    assert "cases.yml::of 3 0/9 5/5 discriminates" in rows(out)


def test_too_few_builds_seal_nothing(unbuilt, hidden):
    sides = ("--naive", "naive.md", "--expert", "main")
    ran = hidden("calibrate", *sides, "--builder", "sleep 60", "--builder-timeout", 0.05, *FIVE)
    assert (ran.code, unbuilt.git("status", "--porcelain")) == (3, "")
    assert "did not finish in 0.05 s" in ran.out
    assert "Only 0 of the naive side's 5 builds ran" in ran.err


def test_builder_has_the_network_and_its_spec_but_no_case_key_or_other_spec(unbuilt, hidden):
    unbuilt.write({"../key": KEY.secret, ".gitignore": ".env\n", ".env": "PRIVATE-SETTING"})
    hidden.ok("open", "plain")
    with socket.create_server(("127.0.0.1", 0)) as server:
        send = f"import socket, sys; socket.create_connection({server.getsockname()}).sendall(sys.stdin.buffer.read())"
        look = f"cat; env; git log -p; ls -a; cat .env; grep -rs '' {unbuilt.path.parent} .. --exclude-dir=.git"
        builder = f'({look}) 2>&1 | python -c "{send}"; false'
        env = {"HELDOUT_KEY_FILE": str(unbuilt.path.parent / "key"), "AGENT_LOGIN": "lent", "OTHER": "UNLENT"}
        sides = ("--naive", "naive.md", "--expert", "expert.md")
        hidden("calibrate", *sides, "--builder", builder, "--builder-env", "AGENT_LOGIN", *FIVE, env=env)
        server.settimeout(5)
        with server.accept()[0] as connection, connection.makefile(errors="replace") as stream:
            seen = stream.read()
    assert seen.startswith("Naive")
    assert "AGENT_LOGIN=lent" in seen
    assert "def double" in seen
    for secret in ("SPELLED-OUT", "of 3", "AGE-SECRET", "hidden.lock", "UNLENT", "PRIVATE-SETTING"):
        assert secret not in seen


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--naive main --expert nowhere", "neither a file nor a git ref"),
        ("--naive main --expert expert.md", "needs --builder"),
        ("--naive main --expert main --builder x", "neither side is one"),
        ("--naive main --expert bad.patch", "bad.patch does not apply"),
        ("--naive main --expert main --runs 4", "5<=x"),
        ("other.yml --naive main --expert main", "No case in use matches `other.yml`"),
        ("--naive main --expert expert.md --builder x --builder-env HELDOUT_KEY", "may not be given HELDOUT_KEY"),
        ("--naive main --expert expert.md --builder x --builder-env UNSET", "is not set"),
        ("--naive main --expert expert.md --builder x --builder-path ..", "may not see"),
        ("--naive main --expert expert.md --builder x --builder-path ../outer", "holds plain hidden cases"),
        ("--naive main --expert expert.md --builder '", "never closed"),
    ],
)
def test_bad_request_is_refused_before_anything_runs(unbuilt, hidden, words, said):
    unbuilt.write({"bad.patch": "not a patch\n", "../outer/plain/.heldout-private": ""})
    ran = hidden("calibrate", *words.split())
    assert ran.code == 2
    assert said in ran.err


def test_frontier_and_by_policy_uncalibrated_cases_are_outside_the_gate(checkout, hidden):
    regression = (
        "import pytest, shop\n@pytest.mark.heldout(regression=True)\ndef test_two(): assert shop.double(2) == 4\n"
    )
    seal(checkout, {**shop.data_cases((3, 6), (5, 10)), "test_kept.py": regression})
    checkout.commit(shop.PROJECT)
    checkout.branch("tuned")
    checkout.commit({shop.CODE: shop.TUNED})
    checkout.git("checkout", "-q", "main")
    assert (
        "regression cases are exempt" in hidden("calibrate", "test_kept.py", "--naive", "main", "--expert", "main").err
    )
    hidden.ok("calibrate", "cases.yml::of 3", "--naive", "tuned", "--expert", "tuned", *FIVE)
    assert open_editor(checkout).current().cases.calibrated()["cases.yml::of 3"].finding is CalibrationFinding.FRONTIER
    checkout.commit()
    summary = shop.hidden_only(checkout, head="tuned").report.hidden_detail
    assert (summary.broken, summary.kept, summary.frontier) == (1, 1, 1)
    checkout.commit({".heldout.yml": "hidden: {score_uncalibrated: false}"})
    summary = shop.hidden_only(checkout, head="tuned").report.hidden_detail
    assert (summary.broken, summary.kept, summary.frontier) == (0, 1, 2)


def test_case_with_steps_is_calibrated(unbuilt, hidden):
    seal(unbuilt, with_steps(twice="call: shop:double, args: [2], as: r\ncall: shop:double, args: [!ref r], expect: 8"))
    start = unbuilt.commit()
    right = unbuilt.commit({shop.CODE: shop.RIGHT})
    out = hidden.ok("calibrate", "--naive", start, "--expert", right, *FIVE)
    assert "cases.yml::twice 0/5 5/5 discriminates" in rows(out)
