"""What `heldout doctor` checks in the text of heldout's workflows."""

import re
from collections.abc import Iterator
from contextlib import suppress

from heldout.adoption.detect import detect
from heldout.adoption.doctor.finding import Finding, Level
from heldout.adoption.hosting import one_project_only
from heldout.adoption.workflows.reading import WorkflowJob, Workflows, table, text
from heldout.adoption.workflows.writing import PLACEHOLDER
from heldout.config.environment import EnvironmentConfig
from heldout.errors import HeldoutError
from heldout.git.repo import Repo

_OLD_IMAGE = re.compile(r"ubuntu-(18|20|22)\.04.*")
_ON_EVERY_RUNNER = ("CI", "HOME", "LANG", "PATH", "USER")
_IMAGES_PYTHON = {"ubuntu-24.04": "3.12", "ubuntu-26.04": "3.14", "ubuntu-latest": "3.14"}


def workflow_findings(repo: Repo, workflows: Workflows, environment: EnvironmentConfig) -> Iterator[Finding]:
    if other := workflows.other_project(repo.folder):
        yield Finding("Workflows", Level.WARNING, one_project_only(other))
        return
    jobs = [job for job in workflows.jobs if job.runs_heldout]
    faults = [(error, "Mend it.") for error in workflows.unreadable if "heldout" in error.partition(" ")[0]]
    if not (jobs or faults):
        faults.append(("No workflow runs heldout.", "Run `heldout init`."))
    if unfinished := [job.file for job in jobs if table(job.action_step).get("uses") == PLACEHOLDER]:
        said = f"{PLACEHOLDER} is still in {' and '.join(unfinished)}."
        faults.append((said, "Put heldout's repository and a full commit id there."))
    for job in jobs:
        faults += [*_runner_faults(job), *_python_faults(repo, job), *_variable_faults(job, environment)]
    yield from (Finding("Workflows", Level.WARNING, *fault) for fault in faults)
    if not faults:
        yield Finding("Workflows", Level.OK, ", ".join(dict.fromkeys(job.file for job in jobs)))


def _runner_faults(job: WorkflowJob) -> Iterator[tuple[str, str]]:
    if old := next(filter(_OLD_IMAGE.fullmatch, job.labels), None):
        yield f"The {job} runs on {old}, whose bubblewrap is too old for the sandbox.", "Use `runs-on: ubuntu-24.04`."
    if job.keys.get("container") or "ubuntu-slim" in job.labels:
        said = f"The {job} runs in a container, where Docker forbids the namespaces that the sandbox needs."
        yield said, "Remove `container`, and use `runs-on: ubuntu-24.04`. Its `services` can stay."


def _python_faults(repo: Repo, job: WorkflowJob) -> Iterator[tuple[str, str]]:
    inputs = job.inputs_of("actions/setup-python")
    if inputs is None:
        version = next((_IMAGES_PYTHON[label] for label in job.labels if label in _IMAGES_PYTHON), "")
    else:
        version = text(inputs.get("python-version"))
    if not job.action_step or job.input("python") or not re.fullmatch(r"3\.\d+(\.\d+)?", version):
        return
    with suppress(HeldoutError):  # the install's check reports a broken pyproject.toml
        setup = detect(repo)
        if version not in setup.allowed:
            fix = f'Before heldout\'s step, use actions/setup-python with `python-version: "{setup.python}"`.'
            yield f"The {job} gets Python {version}, which the project does not allow.", fix


def _variable_faults(job: WorkflowJob, environment: EnvironmentConfig) -> Iterator[tuple[str, str]]:
    if not job.action_step:
        return
    scripts = "\n".join(text(step.get("run")) for step in job.steps)  # one may write it to GITHUB_ENV
    known = {*job.env(job.action_step), *re.findall(r"\w+", scripts), *_ON_EVERY_RUNNER}
    if unset := [
        name for name in environment.inherit if name not in known and not name.startswith(("GITHUB_", "RUNNER_"))
    ]:
        yield f"The {job} does not set {', '.join(unset)}, named in `environment.inherit`.", "Add each to its `env`."
