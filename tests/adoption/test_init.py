import json
import shlex
import subprocess

import pytest
import yaml

from heldout.adoption.doctor.github import github_findings
from heldout.adoption.gh import Gh
from heldout.adoption.hosting import Hosting, find_hosting
from heldout.config import load_config
from heldout.config.environment import EnvironmentConfig
from heldout.git.repo import Repo
from support.needs import program
from support.openapi import Operation, require_description
from support.shop import PROJECT, checked

ACTION = f"acme/heldout@{'1a' * 20}"
POETRY = "[tool.poetry]\nname = 'shop'\ndev-dependencies = {pytest-mock = '*'}\n"
CI = """
    on: pull_request
    jobs:
      test:
        runs-on: ubuntu-latest
        services:
          db: {image: "postgres:17", env: {POSTGRES_PASSWORD: "0123"}, ports: ["5432:5432"]}
        env: {DATABASE_URL: "postgresql://localhost/app", REGION: "${{ vars.REGION }}", PAY: "${{ secrets.PAY }}"}
        steps:
          - {uses: actions/setup-python@v6, with: {python-version: 3.10}}
          - run: pytest
"""


def files_of(checkout):
    listed = checkout.git("ls-files", "--cached", "--others").splitlines()
    return {name: (checkout.path / name).read_bytes() for name in listed}


def workflow(checkout, name="heldout.yml"):
    return yaml.safe_load((checkout.path / ".github/workflows" / name).read_text())


def test_one_command_makes_an_adoption_that_passes_and_a_second_changes_nothing(checkout, tmp_path, sandbox):
    checkout.commit(PROJECT)
    checkout.git("remote", "add", "origin", "git@github.com:ada/shop.git")
    checkout.branch()
    ran = checkout.heldout("init", "--solo", "--key-file", tmp_path / "my key", "--action", ACTION)
    assert ran.code == 0, ran.text
    assert f"gh secret set HELDOUT_KEY --env heldout --repo ada/shop < '{tmp_path}/my key'" in ran.out
    assert "AGE-SECRET" not in ran.text
    config = load_config(checkout.path)
    assert (config.hidden.approvals, config.mutation.paths) == (0, ("src",))
    assert "/.github/workflows/ @ada\n" in (checkout.path / ".github/CODEOWNERS").read_text()
    workflows = sorted(file.stem for file in checkout.path.glob(".github/workflows/*"))
    assert workflows == ["heldout", "heldout-rotate", "heldout-trigger", "heldout-verdict"]
    assert checked(checkout, env={"HELDOUT_KEY_FILE": str(tmp_path / "my key")}).report.verdict == "passed"

    before = files_of(checkout)
    assert checkout.heldout("init", "--key-file", tmp_path / "my key").code == 0
    assert files_of(checkout) == before


def test_workflows_fit_the_project_and_pass_the_linters(checkout):
    checkout.write({".github/workflows/ci.yml": CI})
    checkout.git("checkout", "-qb", "release/1.x")
    checkout.commit({"my lib/pyproject.toml": POETRY, "my lib/.python-version": "3.13.1\n"})
    assert checkout.heldout("init", "--action", ACTION, cwd="my lib").code == 0
    written = workflow(checkout)
    python, poetry, heldout, _ = written["jobs"]["check"]["steps"]
    assert (python["with"], poetry) == ({"python-version": "3.13"}, {"run": "pipx install poetry"})
    assert (heldout["uses"], heldout["with"]["install"], heldout["with"]["directory"]) == (
        ACTION,
        "poetry install",
        "my lib",
    )
    job = written["jobs"]["check"]
    assert (job["runs-on"], job["environment"]) == ("ubuntu-24.04", {"name": "heldout", "deployment": False})
    # YAML 1.1 reads the key `on` as true.
    assert written[True]["push"] == {
        "branches": ["release/1.x"],
        "paths": ["my lib/.heldout/**", "my lib/.heldout.yml"],
    }
    [rotation] = workflow(checkout, "heldout-rotate.yml")["jobs"].values()
    assert (rotation["steps"][2]["uses"], rotation["steps"][2]["with"]["directory"]) == (ACTION, "my lib")
    assert load_config(checkout.path / "my lib").hidden.plugins == ("pytest-mock",)
    for linter in (["actionlint"], ["zizmor", "--offline"]):
        files = checkout.path.glob(".github/workflows/heldout*")
        done = subprocess.run(
            [program(linter[0]), *linter[1:], *files], cwd=checkout.path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def test_files_that_exist_are_kept_and_codeowners_is_added_to(checkout):
    mine = {
        ".heldout.yml": b"gate: {}",
        ".github/workflows/heldout.yml": b"mine",
        "CODEOWNERS": b"* @a\r\n.heldout/\t@b",
    }
    checkout.commit(mine)
    ran = checkout.heldout("init", "--solo", "--owner", "acme/core")
    added = ["", "", "# What decides heldout's verdict"]
    added += [f"{path} @acme/core" for path in ("/.github/workflows/", "/CODEOWNERS", "/.heldout.yml")]
    mine["CODEOWNERS"] += "\r\n".join([*added, ""]).encode()
    assert {name: files_of(checkout)[name] for name in mine} == mine
    assert "set `hidden.approvals: 0` in .heldout.yml yourself" in ran.out


def test_direct_set_up_needs_no_environment(checkout):
    ran = checkout.heldout("init", "--direct")
    assert "pull_request" in workflow(checkout)[True]
    assert not (checkout.path / ".github/workflows/heldout-trigger.yml").exists()
    assert not any(
        "environment" in job
        for file in checkout.path.glob(".github/workflows/*")
        for job in workflow(checkout, file.name)["jobs"].values()
    )
    assert "gh secret set HELDOUT_KEY < " in ran.out


@pytest.mark.parametrize("args", [["--owner", "a b"], ["--action", "acme/heldout"], []])
def test_mistake_stops_init_before_it_writes(checkout, args):
    checkout.write({} if args else {".heldout.yml": "hiden: {}"})
    assert checkout.heldout("init", *args).code == 2
    assert not (checkout.path / ".github").exists()


@pytest.mark.parametrize(
    ("url", "repository"),
    [
        ("https://user:secret@github.com/ada/shop.js.git", "ada/shop.js"),
        ("ssh://git@github.com:22/ada/shop/", "ada/shop"),
        ("https://github.com.example.org/ada/shop", None),
        ("https://example.org/github.com/ada/shop", None),
    ],
)
def test_only_github_itself_names_the_repository(checkout, url, repository):
    checkout.git("remote", "add", "origin", url)
    assert find_hosting(Repo(checkout.path)) == Hosting(repository, "main")


def test_printed_api_calls_match_githubs_description():
    require_description()
    gh = Gh(Hosting(None, "it's main"))
    for command in [*gh.limit_environment(), gh.require_status(), gh.allow_pulls()]:
        _, _, _, method, address, *_, body = shlex.split(command)
        template = f"/{address}".replace("/heldout", "/{environment_name}")
        assert Operation(method, template).request_problems({}, json.loads(body)) == []


def test_variables_and_services_of_the_test_workflow_go_into_the_config_and_the_workflows(checkout):
    checkout.commit({".github/workflows/ci.yml": CI, ".github/workflows/broken.yml": "jobs: ["})
    ran = checkout.heldout("init", "--action", ACTION)
    assert load_config(checkout.path).environment == EnvironmentConfig(
        variables={"DATABASE_URL": "postgresql://localhost/app"}, inherit=("REGION",), ports=(5432,)
    )
    for name in ("heldout.yml", "heldout-rotate.yml"):
        [job] = workflow(checkout, name)["jobs"].values()
        service = {"image": "postgres:17", "env": {"POSTGRES_PASSWORD": "0123"}, "ports": ["5432:5432"]}
        assert (job["services"], job["env"]) == ({"db": service}, {"REGION": "${{ vars.REGION }}"})
        assert job["steps"][0]["with"] == {"python-version": "3.10"}
    assert "services" not in workflow(checkout, "heldout-trigger.yml")["jobs"]["trigger"]
    for said in ("PAY is left out", "/docs/applications.md", "Not read: broken.yml"):
        assert said in ran.out


@pytest.mark.parametrize(("config", "proposed"), [("gate: {}", True), ("environment: {setup: sh db.sh}", False)])
def test_config_that_exists_gets_a_proposal_only_if_it_has_no_environment(checkout, config, proposed):
    checkout.commit({".github/workflows/ci.yml": CI, ".heldout.yml": config})
    ran = checkout.heldout("init")
    assert ("      ports: [5432]\n" in ran.out) is proposed
    assert ("services" in workflow(checkout)["jobs"]["check"]) is proposed


def test_second_project_in_a_repository_leaves_the_first_ones_key_and_workflows_alone(checkout, tmp_path):
    checkout.commit({"a/pyproject.toml": POETRY, "b/pyproject.toml": POETRY})
    assert "gh secret set" in checkout.heldout("init", "--direct", "--key-file", tmp_path / "a.key", cwd="a").out
    before = {name: content for name, content in files_of(checkout).items() if "CODEOWNERS" not in name}
    ran = checkout.heldout("init", "--key-file", tmp_path / "b.key", cwd="b")
    assert (ran.code, "gh " in ran.out, "run heldout in `a`" in ran.out) == (0, False, True)
    after = files_of(checkout)
    assert {
        name: after[name] for name in after if name.startswith(("a/", ".github/workflows/"))
    }.items() <= before.items()
    env = {"GH_TOKEN": "dummy", "GITHUB_REPOSITORY": "o/r"}
    assert [finding.fix for finding in github_findings(Repo(checkout.path, "b"), env)] == [""]
    # Nor is the second one's key offered for the first.
    assert "gh secret set" not in checkout.heldout("init", "--key-file", tmp_path / "b.key", cwd="a").out


def test_ruleset_lets_admins_merge_a_repair():
    ruleset = json.loads(shlex.split(Gh(Hosting("o/r", "main")).require_status())[-1])
    assert ruleset["bypass_actors"] == [{"actor_type": "RepositoryRole", "actor_id": 5, "bypass_mode": "pull_request"}]


def test_section_for_agents_is_offered_and_added_once(checkout):
    checkout.commit({"shop.py": "", "AGENTS.md": b"# Ours\r\nBe brief."})
    assert "heldout init --agent " in checkout.heldout("init").out
    assert "heldout init --agent " not in checkout.heldout("init", "--agents").out
    written = (checkout.path / "AGENTS.md").read_bytes()
    assert written.startswith(b"# Ours\r\nBe brief.\r\n\r\n## heldout\r\n")
    assert b"`heldout mutate --base origin/main`" in written
    checkout.heldout("init", "--agents")
    assert (checkout.path / "AGENTS.md").read_bytes() == written
