"""The shipped rotation workflow, run by act against a real Gitea, from the schedule event to the merge."""

import subprocess
import sys

from support import shop
from support.act import TOP, Act
from support.gitea import running_gitea
from support.sets import KEY, backdate, open_editor, seal


def test_schedule_opens_a_rotation_that_the_guard_passes_and_that_merges(checkout, tmp_path, sandbox):
    # Under act there is no network, so the project carries its own copy of pytest.
    subprocess.run([sys.executable, "-m", "pip", "download", "-qd", checkout.path / "wheels", "pytest"], check=True)
    files = {"secret_a.yml": (3, 6), "secret_b.yml": (4, 8), "reserve/secret_c.yml": (5, 10)}
    seal(checkout, {name: shop.data_cases(pair)["cases.yml"] for name, pair in files.items()})
    backdate(checkout, 100)
    checkout.commit({**shop.PROJECT, ".heldout.yml": "mutation: {exclude: ['*']}\n"})
    workflow = (TOP / "templates/workflows/heldout-rotate.yml").read_text()
    install = f"uv pip install --no-index --find-links wheels pytest\n          python: {sys.executable}"
    act = Act(tmp_path / "act", workflow.replace("pip install -e . pytest", install))

    with running_gitea() as gitea:
        remote = gitea.repository("shop", ["bot"])
        remote.push(checkout, "main")
        remote.require_status()
        ran = act.run(
            "schedule",
            {"schedule": "23 5 * * 1"},
            server_url=gitea.url,
            api_url=gitea.api_url,
            repository=remote.name,
            secrets={"GITHUB_TOKEN": gitea.tokens["bot"], "HELDOUT_KEY": KEY.secret},
        )
        assert ran.code == 0, ran.log
        [pull] = remote.call("GET", "/pulls")
        [comment] = remote.comments(pull["number"])
        [issue] = remote.call("GET", "/issues?type=issues")
        assert "rotates the hidden set" in comment["body"]
        assert issue["title"] == "The hidden set needs 1 more case in reserve"
        assert "secret_" not in ran.log + pull["body"] + comment["body"] + issue["body"]
        assert remote.states(pull["head"]["sha"]) == ["pending", "success"]
        assert remote.merge(pull["number"], "owner").status_code == 200
        address = gitea.url.replace("://", f"://owner:{gitea.tokens['owner']}@")
        checkout.git("pull", "-q", "--ff-only", f"{address}/{remote.name}.git", "main")

    cases = open_editor(checkout).current().cases
    assert (set(cases.active), cases.reserve) == ({"secret_b.yml", "secret_c.yml"}, {})
    assert [file.path for file in cases.archive] == ["secret_a.yml"]
