from datetime import UTC, datetime, timedelta

import pytest

from heldout.adoption.doctor.finding import Level
from heldout.adoption.doctor.github import github_findings
from heldout.adoption.doctor.local import local_findings
from heldout.adoption.doctor.workflows import workflow_findings
from heldout.adoption.workflows.reading import read_workflows
from heldout.config.environment import EnvironmentConfig
from heldout.git.repo import Repo
from heldout.hidden.sealed.keys import Key
from support.fake_github import FakeGitHub, Refusal, route, running_fake
from support.openapi import Operation, _problems
from support.sets import seal
from support.shop import CASES, PROJECT, WITH_UV

REPO = "/repos/{owner}/{repo}"
ENVIRONMENT = REPO + "/environments/{environment_name}"
STEP = "{uses: acme/heldout@v1, with: {install: uv pip install pytest}}"
JOBS = f"jobs: {{check: {{runs-on: ubuntu-24.04, environment: heldout, steps: [{STEP}]}}}}"
WORKFLOWS = {".github/workflows/heldout.yml": JOBS, ".github/workflows/rotate.yml": f"on: {{schedule: []}}\n{JOBS}"}
NO_PLAN = "Upgrade to GitHub Pro or make this repository public to enable this feature."


def days_ago(days):
    return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"


def named(key, names):
    return {"total_count": len(names), key: [{"name": name} for name in names]}


class SoundGitHub(FakeGitHub):
    """A repository with every setting right, until a test changes one."""

    ruleset_checks = ({"context": "heldout", "integration_id": 7},)
    older_checks = ()
    branch_policy = (False, True)  # protected branches, custom policies
    branches = ("main",)
    has_environment = has_rulesets = may_open_pulls = True
    in_environment, in_repository, in_organisation = ("HELDOUT_KEY",), (), ()
    workflow_state, workflow_age, runs = "active", 100, ((3, "success"),)

    def get_repository(self):
        return {**super().get_repository(), "owner": {"type": "Organization"}}

    def answer(self, method, address, body):
        """A rule is one of many shapes, which the fake cannot fill in, so this one is written out whole."""
        if not address.startswith("/repos/o/r/rules/branches/main?"):
            return super().answer(method, address, body)
        checks = {"strict_required_status_checks_policy": False, "required_status_checks": list(self.ruleset_checks)}
        rules = [{"type": "deletion"}, {"type": "required_status_checks", "parameters": checks}]
        response = Operation(method, REPO + "/rules/branches/{branch}").spec["responses"]["200"]
        self.problems += _problems(response["content"]["application/json"]["schema"], rules)
        return 200, rules, {}

    @route("GET", REPO + "/branches/{branch}")
    def get_branch_protection(self, branch):
        contexts = [check["context"] for check in self.older_checks]
        return {"protection": {"required_status_checks": {"contexts": contexts, "checks": list(self.older_checks)}}}

    @route("GET", REPO + "/rulesets")
    def list_rulesets(self):
        if not self.has_rulesets:
            raise Refusal(403, NO_PLAN)
        return []

    @route("GET", REPO + "/actions/permissions/workflow")
    def get_workflow_permissions(self):
        return {"can_approve_pull_request_reviews": self.may_open_pulls}

    @route("GET", ENVIRONMENT)
    def get_environment(self, name):
        if not self.has_environment:
            raise Refusal(404, "Not Found")
        keys = ("protected_branches", "custom_branch_policies")
        return {"deployment_branch_policy": self.branch_policy and dict(zip(keys, self.branch_policy, strict=True))}

    @route("GET", ENVIRONMENT + "/deployment-branch-policies")
    def list_branch_policies(self, name):
        return named("branch_policies", self.branches)

    @route("GET", ENVIRONMENT + "/secrets")
    def list_environment_secrets(self, name):
        return named("secrets", self.in_environment)

    @route("GET", REPO + "/actions/secrets")
    def list_secrets(self):
        return named("secrets", self.in_repository)

    @route("GET", REPO + "/actions/organization-secrets")
    def list_organisation_secrets(self):
        return named("secrets", self.in_organisation)

    @route("GET", REPO + "/actions/workflows/{workflow_id}")
    def get_workflow(self, file):
        return {"state": self.workflow_state, "created_at": days_ago(self.workflow_age)}

    @route("GET", REPO + "/actions/workflows/{workflow_id}/runs")
    def list_runs(self, file, event):
        runs = [{"created_at": days_ago(age), "conclusion": conclusion} for age, conclusion in self.runs]
        return {"total_count": len(runs), "workflow_runs": runs}


@pytest.fixture
def on_github(checkout):
    checkout.write({**WORKFLOWS, ".heldout/hidden.lock": ""})
    with running_fake(SoundGitHub()) as fake:

        def findings(**settings):
            vars(fake).update(settings)
            env = {"GH_TOKEN": "dummy", "GITHUB_REPOSITORY": "o/r", "GITHUB_API_URL": fake.url}
            return {finding.subject: finding for finding in github_findings(Repo(checkout.path), env)}

        findings.fake = fake
        yield findings


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"ruleset_checks": (), "older_checks": ({"context": "heldout", "app_id": 7},)},
        {"runs": (), "workflow_age": 2},
    ],
)
def test_sound_settings_are_found_sound(on_github, settings):
    found = on_github(**settings)
    assert {subject: found[subject].level for subject in found} == dict.fromkeys(
        ("Status", "Secret", "Schedule", "Rotation"), "ok"
    )


@pytest.mark.parametrize(
    ("settings", "subject", "level", "fix"),
    [
        ({"ruleset_checks": ({"context": "tests"},)}, "Status", "problem", "repos/o/r/rulesets"),
        ({"ruleset_checks": ({"context": "heldout"},)}, "Status", "warning", "GitHub App"),
        ({"ruleset_checks": ({"context": "heldout", "integration_id": 15368},)}, "Status", "warning", "GitHub App"),
        ({"has_rulesets": False}, "Status", "warning", "public or move to a paid plan"),
        ({"may_open_pulls": False}, "Rotation", "problem", "PUT repos/o/r/actions/permissions/workflow"),
        ({"has_environment": False}, "Secret", "problem", "--method PUT repos/o/r/environments/heldout"),
        ({"branch_policy": None}, "Secret", "problem", "deployment-branch-policies"),
        ({"branch_policy": (True, False)}, "Secret", "problem", "select that one branch"),
        ({"branches": ("main", "*")}, "Secret", "problem", "select that one branch"),
        ({"in_environment": ()}, "Secret", "problem", "gh secret set HELDOUT_KEY --env heldout"),
        ({"in_repository": ("HELDOUT_KEY",)}, "Secret", "problem", "gh secret delete"),
        ({"in_organisation": ("HELDOUT_KEY",)}, "Secret", "problem", "guarded set-up"),
        ({"workflow_state": "disabled_inactivity"}, "Schedule", "problem", "gh workflow enable rotate.yml"),
        ({"runs": ((40, "success"),)}, "Schedule", "problem", "cron"),
        ({"runs": ((1, "failure"),)}, "Schedule", "problem", "log"),
    ],
)
def test_each_wrong_setting_is_found_alone_with_its_fix(on_github, settings, subject, level, fix):
    [finding] = (finding for finding in on_github(**settings).values() if finding.level is not Level.OK)
    assert (finding.subject, finding.level) == (subject, level)
    assert fix in finding.fix


def test_setting_that_the_token_may_not_read_is_not_called_sound(on_github):
    on_github.fake.fail("list_secrets", 403, "Must have admin rights")
    assert on_github()["Secret"].level is Level.SKIPPED
    on_github.fake.fail("get_repository", 401, "Bad credentials")
    assert [(finding.level, "Bad credentials" in finding.text) for finding in on_github().values()] == [
        ("problem", True)
    ]


def test_sound_project_exits_with_0_and_says_what_it_skipped(checkout, sandbox):
    checkout.commit({**PROJECT, **WORKFLOWS})
    seal(checkout, CASES)
    ran = checkout.heldout("doctor", env=WITH_UV)
    assert ran.code == 0, ran.text
    assert [line.split()[:2] for line in ran.out.splitlines() if not line.startswith(("ok", " "))] == [
        ["skipped", "GitHub"]
    ]
    assert "1 of 1 pass in the sandbox" in ran.out
    assert "`uv pip install pytest`: after it, 1 of 1 pass" in ran.out
    assert "with 3 cases" in ran.out


def test_one_problem_hides_no_other(checkout, sandbox):
    seal(checkout, CASES)
    checkout.write({".heldout.yml": "hiden: {}"})
    ran = checkout.heldout("doctor", env={"HELDOUT_KEY": Key.generate().secret})
    assert ran.code == 3
    assert [line.split()[1] for line in ran.out.splitlines() if line.startswith("problem")] == [
        "Config",
        "Tests",
        "Key",
    ]


def test_missing_interpreter_and_lost_blob_are_problems(checkout, sandbox):
    seal(checkout, CASES)
    checkout.write(dict.fromkeys(checkout.path.glob(".heldout/blobs/*")))
    findings = local_findings(Repo(checkout.path), "/no/python", checkout.env)
    assert [finding.subject for finding in findings if finding.level is Level.PROBLEM] == ["Interpreter", "Store"]


@pytest.mark.parametrize("has_rulesets", [True, False])
def test_init_offers_a_ruleset_and_an_environment_only_where_the_plan_has_them(checkout, on_github, has_rulesets):
    on_github.fake.has_rulesets = has_rulesets
    checkout.write({".heldout/hidden.lock": None})
    env = {"GH_TOKEN": "dummy", "GITHUB_REPOSITORY": "o/r", "GITHUB_API_URL": on_github.fake.url}
    out = checkout.heldout("init", env=env).out
    assert ("/rulesets" in out, "/environments/" in out, "paid plan" not in out) == (has_rulesets,) * 3
    assert "actions/permissions/workflow" in out


def test_direct_set_up_with_no_key_is_told_of_the_repositorys_secret(checkout, on_github):
    checkout.write({name: text.replace("environment: heldout, ", "") for name, text in WORKFLOWS.items()})
    assert on_github(has_environment=False)["Secret"].fix.startswith("gh secret set HELDOUT_KEY --repo")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("24.04", "22.04", "bubblewrap is too old"),
        ("ubuntu-24.04", "{labels: [ubuntu-22.04-arm]}", "bubblewrap is too old"),
        ("steps", "container: 'python:3.12', steps", "in a container"),
        ("24.04", "latest", "gets Python 3.14, which the project does not allow"),
        ("steps: [", "steps: [{uses: actions/setup-python@v6, with: {python-version: 3.10}}, ", "gets Python 3.10"),
        ("env: {SQLITE: 1}, ", "", "does not set SQLITE"),
        ("with: {", "with: {directory: ./api/, ", "run heldout in `api`"),
        ("acme/heldout@v1", "OWNER/heldout@COMMIT", "is still in heldout.yml"),
        ("]}}", "", "not valid YAML"),
    ],
)
def test_each_fault_of_heldouts_workflow_is_found_alone(checkout, old, new, said):
    checkout.write(
        {
            "pyproject.toml": "[project]\nrequires-python = '>=3.11,<3.14'",
            ".github/workflows/heldout.yml": JOBS.replace("steps", "env: {SQLITE: 1}, steps").replace(old, new),
            ".github/workflows/ci.yml": "jobs: {test: {runs-on: ubuntu-22.04, container: python}}",
        }
    )
    environment = EnvironmentConfig(inherit=("SQLITE",))
    [finding] = workflow_findings(Repo(checkout.path), read_workflows(checkout.path), environment)
    assert finding.level is Level.WARNING
    assert said in finding.text
