"""The variables and services that `init` proposes, from the way in which a project already runs its tests."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from heldout.adoption.requirements import tox_setting
from heldout.adoption.workflows.reading import table, text
from heldout.adoption.workflows.services import Service, Unusable, read_service
from heldout.adoption.workflows.testing import TestJob, script_variables
from heldout.config.environment import EnvironmentConfig
from heldout.project.django import django_variables

# These steer installers, reports or the job itself, and not the code under test.
_NOT_FOR_TESTS = re.compile(
    r"(PIP|UV|POETRY|PDM|HATCH|TOX|NOX|COVERAGE|COVERALLS|CODECOV|GITHUB|RUNNER|NODE|CARGO)_.*|TOXENV|PYTHON(?!PATH).*"
    r"|(FORCE|NO)_COLOR|PY_COLORS|CLICOLOR.*|PYTEST_ADDOPTS|PATH|HOME|.*(_VERSION|_CACHE|_CACHE_DIR)"
)
_SETTING = re.compile(r"\$\{\{\s*vars\.\w+\s*\}\}", re.ASCII)
_STARTS_A_SERVER = re.compile(r"docker[ -]compose\b.*\bup\b|(systemctl start|service) +(postgres|redis|mysql)")
_SERVER_ACTION = re.compile(r"postgres|redis|mysql|mariadb|mongo|compose", re.IGNORECASE)


@dataclass
class ProposedEnvironment:
    source: str = ""  # where it comes from
    variables: dict[str, str] = field(default_factory=dict)
    inherited: dict[str, str] = field(default_factory=dict)  # each with the expression that heldout's job sets it to
    services: list[Service] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was left out, and why

    @property
    def ports(self) -> list[int]:
        return sorted({port for service in self.services for port in service.ports.values()})

    @property
    def section(self) -> dict[str, object]:
        """The `environment` section of the config."""
        keys = {"variables": self.variables, "inherit": list(self.inherited), "ports": self.ports}
        return {key: value for key, value in keys.items() if value}

    def beside(self, chosen: EnvironmentConfig) -> "ProposedEnvironment":
        """What is left to propose where the config already has its own section: only what that needs of the job."""
        if chosen == EnvironmentConfig():
            return self
        inherited = {name: value for name, value in self.inherited.items() if name in chosen.inherit}
        services = [service for service in self.services if set(service.ports.values()) & set(chosen.ports)]
        return ProposedEnvironment(self.source, {}, inherited, services)


def propose(root: Path, tests: TestJob | None) -> ProposedEnvironment:
    proposal = ProposedEnvironment(str(tests.job) if tests else "the project's files")
    variables: dict[str, str | None] = {**django_variables(root)}
    if tests:
        _add_services(proposal, tests)
        variables |= _job_variables(tests, proposal.services)
    variables |= script_variables(
        root, tests.commands if tests else ["scripts/test.sh scripts/test test.sh runtests.sh"]
    )
    if not tests or any(re.search(r"\btox\b", command) for command in tests.commands):
        variables |= _tox_variables(root)
    for name, value in variables.items():
        if not _NOT_FOR_TESTS.fullmatch(name):
            _add_variable(proposal, name, value)
    return proposal


def _add_services(proposal: ProposedEnvironment, tests: TestJob) -> None:
    for name, given in table(tests.job.keys.get("services")).items():
        try:
            service = read_service(tests, name, given)
            if service and set(service.ports.values()) & set(proposal.ports):
                raise Unusable("another service has its port")
            proposal.services += [service] if service else []
        except Unusable as why:
            proposal.notes.append(f"The service `{name}` is left out, because {why}.")
    for step in tests.job.steps:
        if _STARTS_A_SERVER.search(text(step.get("run"))) or _SERVER_ACTION.search(text(step.get("uses"))):
            proposal.notes.append("A step there starts a server. For heldout, start it with `environment.setup`.")
            break


def _job_variables(tests: TestJob, services: list[Service]) -> dict[str, str | None]:
    ports = {
        expression: str(outer)
        for service in services
        for inner, outer in service.ports.items()
        for expression in (f"job.services.{service.name}.ports[{inner}]", f"job.services.{service.name}.ports.{inner}")
    }
    variables = {name: value and tests.filled(value, ports) for name, value in tests.variables().items()}
    if not tests.job.keys.get("container"):
        return variables
    return {name: value and _on_loopback(name, value, services) for name, value in variables.items()}


def _on_loopback(name: str, value: str, services: list[Service]) -> str:
    """A value with the loopback address in place of a service's name, by which only a container can reach it."""
    for service in services:
        if value == service.name and re.search("HOST|SERVER", name):
            return "127.0.0.1"
        for inner, outer in service.ports.items():
            value = re.sub(rf"(?<![\w.-]){re.escape(service.name)}:{inner}\b", f"127.0.0.1:{outer}", value)
        value = re.sub(rf"(@|://){re.escape(service.name)}(?=[/?]|$)", r"\g<1>127.0.0.1", value)
    return value


def _tox_variables(root: Path) -> Mapping[str, str | None]:
    """What tox.ini sets for every environment."""
    lines = tox_setting(root, "setenv") or tox_setting(root, "set_env")
    return {name: None if "{" in value else value for name, value in re.findall(r"(?m)^(\w+) *= *(.*?)\s*$", lines)}


def _add_variable(proposal: ProposedEnvironment, name: str, value: str | None) -> None:
    if not is_allowed(name, value or ""):
        proposal.notes.append(f"{name} is left out, because it is named like a secret of heldout's or is not valid.")
    elif value is not None and "${{" not in value:
        proposal.variables[name] = value
    elif value and _SETTING.fullmatch(value):
        proposal.inherited[name] = value
    elif value and re.search(r"\bsecrets\b|github\.token", value):
        proposal.notes.append(
            f"{name} is left out, because it holds a secret and any pull request's code could print it. "
            "If the tests need it, give it a dummy value under `environment.variables`."
        )
    else:
        proposal.notes.append(
            f"{name} is left out, because its value is worked out during the run. "
            "If the tests need it, set it under `environment.variables`."
        )


def is_allowed(name: str, value: str = "") -> bool:
    """Whether the config takes a variable, both by name and with this value."""
    try:
        EnvironmentConfig(inherit=(name,))
        EnvironmentConfig(variables={name: value})
    except ValueError:
        return False
    return True
