"""The repository's settings that heldout's promises rest on. Each raises `Forbidden` if the token may not see it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

from heldout.github.api import STATUS_CONTEXT, Api
from heldout.github.retry import Forbidden, NotOnGitHub

_PAGE = 100
_ANY_SOURCE = (None, -1)
_GITHUB_ACTIONS = 15368  # the App behind every workflow's default token


@dataclass(frozen=True)
class Requirement:
    required: bool
    app: int | None  # the dedicated App that alone may post the status


@dataclass(frozen=True)
class DeploymentEnvironment:
    limited: bool
    patterns: tuple[str, ...] | None  # what may use it, a tag as "tag NAME"; None: every protected branch


@dataclass(frozen=True)
class Schedule:
    state: str  # GitHub's word: "active", "disabled_inactivity", ...
    created: datetime
    last_run: datetime | None
    conclusion: str | None


@dataclass(frozen=True)
class RepositorySettings:
    api: Api

    def requirement(self) -> Requirement:
        """Whether the default branch requires the status, by a ruleset or by the older branch protection."""
        branch = quote(self.api.default_branch, safe="")
        rules = [rule for rule in self._all(f"rules/branches/{branch}") if rule["type"] == "required_status_checks"]
        checks = [check for rule in rules for check in rule["parameters"]["required_status_checks"]]
        older = self._get(f"branches/{branch}").get("protection", {}).get("required_status_checks") or {}
        if older.get("enforcement_level") != "off":
            checks += [*older.get("checks", ()), *({"context": name} for name in older.get("contexts", ()))]
        apps = [
            check.get("integration_id", check.get("app_id")) for check in checks if check["context"] == STATUS_CONTEXT
        ]
        return Requirement(bool(apps), next((app for app in apps if app not in (*_ANY_SOURCE, _GITHUB_ACTIONS)), None))

    def has_rulesets(self) -> bool:
        """Whether the plan lets a branch require a status. The Free plan does not, in a private repository."""
        try:
            self._get("rulesets", per_page=1)
        except Forbidden as error:
            if "Upgrade to GitHub" not in str(error):
                raise
            return False
        return True

    def may_open_pulls(self) -> bool:
        """Whether a workflow's own token may open a pull request. One setting covers that and approving."""
        return bool(self._get("actions/permissions/workflow")["can_approve_pull_request_reviews"])

    def environment(self, name: str) -> DeploymentEnvironment | None:
        try:
            policy = self._get(f"environments/{name}").get("deployment_branch_policy")
        except NotOnGitHub:
            return None
        if not policy or not policy["custom_branch_policies"]:
            return DeploymentEnvironment(limited=bool(policy), patterns=None)
        listed = self._all(f"environments/{name}/deployment-branch-policies", "branch_policies")
        return DeploymentEnvironment(
            True, tuple(f"tag {one['name']}" if one.get("type") == "tag" else one["name"] for one in listed)
        )

    def environment_secrets(self, name: str) -> set[str]:
        return {secret["name"] for secret in self._all(f"environments/{name}/secrets", "secrets")}

    def repository_secrets(self) -> set[str]:
        """The names of the secrets that a workflow on any branch can read, the organisation's included."""
        found = self._all("actions/secrets", "secrets")
        if self._get("")["owner"]["type"] == "Organization":
            found += self._all("actions/organization-secrets", "secrets")
        return {secret["name"] for secret in found}

    def schedule(self, file: str) -> Schedule | None:
        try:
            workflow = self._get(f"actions/workflows/{quote(file)}")
        except NotOnGitHub:
            return None
        runs = self._get(f"actions/workflows/{quote(file)}/runs", event="schedule", per_page=1)["workflow_runs"]
        last_run = datetime.fromisoformat(runs[0]["created_at"]) if runs else None
        created = datetime.fromisoformat(workflow["created_at"])
        return Schedule(workflow["state"], created, last_run, runs[0]["conclusion"] if runs else None)

    def _get(self, path: str, **parameters: Any) -> Any:
        address, requester = f"/repos/{self.api.name}/{path}".rstrip("/"), self.api.repository.requester
        return self.api.attempt(f"read {address}", lambda: requester.requestJsonAndCheck("GET", address, parameters))[1]

    def _all(self, path: str, key: str | None = None) -> list[Any]:
        found: list[Any] = []
        while True:
            answer = self._get(path, per_page=_PAGE, page=len(found) // _PAGE + 1)
            page = answer[key] if key else answer
            found += page
            if len(page) < _PAGE:
                return found
