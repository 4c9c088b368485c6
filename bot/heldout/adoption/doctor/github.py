"""What `heldout doctor` checks on GitHub: the settings without which a refusal or a secret does not hold."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from heldout.adoption.doctor.finding import Finding, Level
from heldout.adoption.doctor.local import own_workflows
from heldout.adoption.gh import ENVIRONMENT, Gh
from heldout.adoption.hosting import Hosting, find_hosting
from heldout.git.repo import Repo
from heldout.github.api import Api
from heldout.github.retry import ApiError, Forbidden, NotFound
from heldout.github.settings import RepositorySettings
from heldout.hidden.sealed.lock import LOCK_FILE
from heldout.sandbox.secrets import KEY_FILE_VARIABLE, KEY_VARIABLE

_LONGEST_SILENCE = timedelta(days=35)  # a monthly schedule is still alive
_AS_ADMIN = "Run `GH_TOKEN=$(gh auth token) heldout doctor` as an admin of the repository."
_Answer = tuple[Level, str, str]  # a finding without its subject


def github_findings(repo: Repo, env: Mapping[str, str]) -> Iterator[Finding]:
    token = (env.get("GH_TOKEN") or env.get("GITHUB_TOKEN") or "").strip()
    name = env.get("GITHUB_REPOSITORY") or find_hosting(repo).repository
    if not token:
        yield Finding("GitHub", Level.SKIPPED, "There is no token to read its settings with.", _AS_ADMIN)
        return
    if not name:
        fix = "Set GITHUB_REPOSITORY to OWNER/NAME, and for another host GITHUB_API_URL."
        yield Finding("GitHub", Level.SKIPPED, "The remote `origin` is not on github.com.", fix)
        return
    # Someone is waiting for the answer, so a failure is reported at once.
    api = Api(env.get("GITHUB_API_URL") or "https://api.github.com", name, token, sleep=lambda seconds: None)
    try:
        checks = _Checks(repo, RepositorySettings(api), Gh(Hosting(name, api.default_branch)))
    except ApiError as error:
        yield Finding("GitHub", Level.PROBLEM, _first_sentence(error), _AS_ADMIN)
        return
    for subject, check in (("Status", checks.status), ("Secret", checks.secret), ("Schedule", checks.schedule)):
        yield _asked(subject, check)


def _asked(subject: str, check: Callable[[], _Answer]) -> Finding:
    try:
        return Finding(subject, *check())
    except (Forbidden, NotFound) as error:
        return Finding(subject, Level.SKIPPED, _first_sentence(error), _AS_ADMIN)
    except ApiError as error:
        return Finding(subject, Level.PROBLEM, _first_sentence(error), "Try again later.")


def _first_sentence(error: ApiError) -> str:
    """What went wrong, without the rest of the message, which is advice for a workflow."""
    return str(error).partition(". ")[0].removesuffix(".") + "."


@dataclass(frozen=True)
class _Checks:
    repo: Repo
    settings: RepositorySettings
    gh: Gh

    def status(self) -> _Answer:
        requirement, branch = self.settings.requirement(), self.gh.hosting.default_branch
        if not requirement.required:
            text = f"{branch} does not require the status `heldout`, so a refusal blocks nothing."
            return Level.PROBLEM, text, f"Once the workflows are merged:\n{self.gh.require_status()}"
        if requirement.app is None:
            fix = "Give the action a GitHub App's `token`, and choose that App as the status's source in the ruleset."
            return Level.WARNING, f"{branch} requires it, but any writer could post it.", fix
        return Level.OK, f"{branch} requires it, from App {requirement.app} alone.", ""

    def secret(self) -> _Answer:
        if not (self.repo.root / LOCK_FILE).exists():
            return Level.SKIPPED, "There is no hidden set, so GitHub needs no key.", ""
        gh, branch = self.gh, self.gh.hosting.default_branch
        set_secret = gh.set_secret(f'"${KEY_FILE_VARIABLE}"')
        from_scratch = "\n".join([*gh.limit_environment(), set_secret])
        environment = self.settings.environment(ENVIRONMENT)
        if environment and not environment.limited:
            text = f"Any branch can use the environment `{ENVIRONMENT}`, so any writer can read a key kept there."
            return Level.PROBLEM, text, from_scratch
        if KEY_VARIABLE in self.settings.repository_secrets():
            guarded = any("environment:" in text for text in own_workflows(self.repo).values())
            text = f"{KEY_VARIABLE} is a repository or organisation secret, which any writer can read."
            fix = f"Use the guarded set-up, with:\n{from_scratch}\n{gh.delete_repository_secret()}"
            return Level.PROBLEM if guarded else Level.WARNING, text, fix
        if environment is None:
            return Level.PROBLEM, f"There is no environment `{ENVIRONMENT}`, so the action has no key.", from_scratch
        if environment.patterns != (branch,):
            allowed = "every protected branch" if environment.patterns is None else ", ".join(environment.patterns)
            text = (
                f"The environment `{ENVIRONMENT}` is open to {allowed or 'no branch'}, and should be to {branch} alone."
            )
            return Level.PROBLEM, text, f"In Settings > Environments > {ENVIRONMENT}, select that one branch."
        if KEY_VARIABLE not in self.settings.environment_secrets(ENVIRONMENT):
            return Level.PROBLEM, f"The environment `{ENVIRONMENT}` has no secret {KEY_VARIABLE}.", set_secret
        return Level.OK, f"Only workflows on {branch} can read {KEY_VARIABLE}.", ""

    def schedule(self) -> _Answer:
        if not (self.repo.root / LOCK_FILE).exists():
            return Level.SKIPPED, "There is no hidden set to rotate.", ""
        scheduled = (
            path.name for path, text in own_workflows(self.repo).items() if re.search(r"(?m)^ +schedule:", text)
        )
        if (file := next(scheduled, None)) is None:
            return Level.WARNING, "No workflow rotates the set, so it will wear out.", "Run `heldout init`."
        if (schedule := self.settings.schedule(file)) is None:
            return Level.WARNING, f"GitHub does not know {file}.", "Merge it into the default branch."
        if schedule.state != "active":
            why = " after 60 idle days" if schedule.state == "disabled_inactivity" else ""
            return Level.PROBLEM, f"{file} was switched off{why}.", self.gh.workflow("enable", file)
        last = f"last ran on {schedule.last_run:%Y-%m-%d}" if schedule.last_run else "has not run yet"
        if datetime.now(UTC) - (schedule.last_run or schedule.created) > _LONGEST_SILENCE:
            return Level.PROBLEM, f"{file} {last}.", "Check its `cron` line on the default branch."
        if schedule.conclusion not in (None, "success"):
            return Level.PROBLEM, f"{file} {last}, and ended in {schedule.conclusion}.", "Read that run's log."
        return Level.OK, f"{file} is active, and {last}.", ""
