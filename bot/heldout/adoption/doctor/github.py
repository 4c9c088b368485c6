"""What `heldout doctor` checks on GitHub: the settings without which a refusal or a secret does not hold."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from heldout.adoption.doctor.finding import Finding, Level
from heldout.adoption.gh import ENVIRONMENT, NO_RULESETS, Gh
from heldout.adoption.hosting import Hosting, github_settings, github_token
from heldout.adoption.workflows.reading import WorkflowJob, read_workflows
from heldout.git.repo import Repo
from heldout.github.retry import ApiError, Forbidden, NotOnGitHub
from heldout.github.settings import RepositorySettings
from heldout.hidden.sealed.lock import LOCK_FILE
from heldout.sandbox.secrets import KEY_FILE_VARIABLE, KEY_VARIABLE

_LONGEST_SILENCE = timedelta(days=35)  # a monthly schedule is still alive
_AS_ADMIN = "Run `GH_TOKEN=$(gh auth token) heldout doctor` as an admin of the repository."
_Answer = tuple[Level, str, str]  # a finding without its subject


def github_findings(repo: Repo, env: Mapping[str, str]) -> Iterator[Finding]:
    workflows = read_workflows(repo.top)
    if workflows.other_project(repo.folder):  # any fix would replace that project's key
        yield Finding("GitHub", Level.SKIPPED, "Its settings are another project's.")
        return
    if not github_token(env):
        yield Finding("GitHub", Level.SKIPPED, "There is no token to read its settings with.", _AS_ADMIN)
        return
    if (settings := github_settings(repo, env)) is None:
        fix = "Set GITHUB_REPOSITORY to OWNER/NAME, and for another host GITHUB_API_URL."
        yield Finding("GitHub", Level.SKIPPED, "The remote `origin` is not on github.com.", fix)
        return
    try:
        gh = Gh(Hosting(settings.api.name, settings.api.default_branch))
    except ApiError as error:
        yield Finding("GitHub", Level.PROBLEM, _first_sentence(error), _AS_ADMIN)
        return
    checks = _Checks(repo, settings, gh, workflows.checking(repo.folder))
    yield _asked("Status", checks.status)
    yield _asked("Secret", checks.secret)
    yield _asked("Schedule", checks.schedule)
    yield _asked("Rotation", checks.rotation)


def _asked(subject: str, check: Callable[[], _Answer]) -> Finding:
    try:
        return Finding(subject, *check())
    except (Forbidden, NotOnGitHub) as error:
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
    jobs: list[WorkflowJob]  # those that use the action

    @property
    def _scheduled(self) -> WorkflowJob | None:
        return next((job for job in self.jobs if "schedule" in job.events), None)

    def status(self) -> _Answer:
        if not self.settings.has_rulesets():
            return Level.WARNING, "This repository's plan has no rulesets, so a refusal blocks nothing.", NO_RULESETS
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
        guarded = any("environment" in job.keys for job in self.jobs)
        if KEY_VARIABLE in self.settings.repository_secrets():
            text = f"{KEY_VARIABLE} is a repository or organisation secret, which any writer can read."
            fix = f"Use the guarded set-up, with:\n{from_scratch}\n{gh.delete_repository_secret()}"
            if not self.settings.has_rulesets():  # nor does that plan have environments
                fix = "This plan has no better place for it. Give write access only to those who may read the cases."
            return Level.PROBLEM if guarded else Level.WARNING, text, fix
        if self.jobs and not guarded:
            fix = gh.set_secret(f'"${KEY_FILE_VARIABLE}"', in_environment=False)
            return Level.PROBLEM, f"The repository has no secret {KEY_VARIABLE}, so the action has no key.", fix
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
        if (job := self._scheduled) is None:
            return Level.WARNING, "No workflow rotates the set, so it will wear out.", "Run `heldout init`."
        file = job.file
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

    def rotation(self) -> _Answer:
        if not (self.repo.root / LOCK_FILE).exists() or (job := self._scheduled) is None:
            return Level.SKIPPED, "Nothing rotates a hidden set, so no workflow needs to open a pull request.", ""
        if job.input("token") and not re.search(r"(?i)github[._]token", job.input("token")):
            return Level.SKIPPED, f"{job.file} opens its pull requests with a token of its own.", ""
        if not self.settings.may_open_pulls():
            fix = f"In an organisation, an owner must allow it there first.\n{self.gh.allow_pulls()}"
            return Level.PROBLEM, "GitHub Actions may not create pull requests, so the set cannot rotate.", fix
        return Level.OK, "GitHub Actions may create pull requests.", ""
