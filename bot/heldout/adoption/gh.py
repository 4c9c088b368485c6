"""The `gh` commands that set a repository up. heldout prints them, and never runs them."""

import json
import shlex
from dataclasses import dataclass
from typing import Any

from heldout.adoption.hosting import Hosting
from heldout.sandbox.secrets import KEY_VARIABLE

ENVIRONMENT = STATUS = "heldout"
NO_RULESETS = (
    "Make the repository public or move to a paid plan. Until then a refusal shows as a failed status on the pull "
    "request but does not block it, so look before you merge."
)
_ADMIN_ROLE = 5


@dataclass(frozen=True)
class Gh:
    hosting: Hosting

    def limit_environment(self) -> list[str]:
        policy = {"deployment_branch_policy": {"protected_branches": False, "custom_branch_policies": True}}
        branch = {"name": self.hosting.default_branch, "type": "branch"}
        return [
            self._api("PUT", f"environments/{ENVIRONMENT}", policy),
            self._api("POST", f"environments/{ENVIRONMENT}/deployment-branch-policies", branch),
        ]

    def set_secret(self, key_file: str, *, in_environment: bool = True) -> str:
        """The command that gives GitHub the key. `key_file` is a word for the shell."""
        place = f" --env {ENVIRONMENT}" if in_environment else ""
        return f"gh secret set {KEY_VARIABLE}{place}{self._repo_option} < {key_file}"

    def delete_repository_secret(self) -> str:
        return f"gh secret delete {KEY_VARIABLE}{self._repo_option}"

    def require_status(self) -> str:
        """The command that requires the status, in a ruleset of its own that leaves any other protection as it is."""
        checks = {"strict_required_status_checks_policy": False, "required_status_checks": [{"context": STATUS}]}
        ruleset = {
            "name": "heldout",
            "target": "branch",
            "enforcement": "active",
            # Some repairs cannot pass the check. The bypass is a box on the pull request, so no push uses it unawares.
            "bypass_actors": [{"actor_type": "RepositoryRole", "actor_id": _ADMIN_ROLE, "bypass_mode": "pull_request"}],
            "conditions": {"ref_name": {"include": ["~DEFAULT_BRANCH"], "exclude": []}},
            "rules": [{"type": "required_status_checks", "parameters": checks}],
        }
        return self._api("POST", "rulesets", ruleset)

    def allow_pulls(self) -> str:
        """The command that switches on "Allow GitHub Actions to create and approve pull requests"."""
        return self._api("PUT", "actions/permissions/workflow", {"can_approve_pull_request_reviews": True})

    def workflow(self, verb: str, file: str) -> str:
        return f"gh workflow {verb} {shlex.quote(file)}{self._repo_option}"

    @property
    def _repo_option(self) -> str:
        return f" --repo {self.hosting.repository}" if self.hosting.repository else ""

    def _api(self, method: str, path: str, body: dict[str, Any]) -> str:
        # gh fills in the braces from the clone that it runs in.
        address = shlex.quote(f"repos/{self.hosting.repository or '{owner}/{repo}'}/{path}")
        return f"gh api --method {method} {address} --silent --input - <<< {shlex.quote(json.dumps(body))}"
