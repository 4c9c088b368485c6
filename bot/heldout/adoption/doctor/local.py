"""What `heldout doctor` can check on this machine."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

from heldout.adoption.doctor.finding import Finding, Level
from heldout.adoption.doctor.install import InstallCheck
from heldout.adoption.doctor.suite import run_suite
from heldout.adoption.doctor.tests import TestsCheck
from heldout.adoption.doctor.workflows import workflow_findings
from heldout.adoption.workflows.reading import WorkflowJob, read_workflows
from heldout.ci import in_ci
from heldout.config import CONFIG_FILE, Config, load_config
from heldout.errors import HeldoutError, PrivateError
from heldout.git.repo import Repo
from heldout.hidden.cases.catalog import count_cases, list_cases
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.sealed.keys import require_keys
from heldout.hidden.sealed.lock import LOCK_FILE
from heldout.project.checkouts import checked_out
from heldout.project.environment import Environment
from heldout.sandbox.isolation import Isolation, can_confine, choose_isolation, sandbox_problem, unconfined
from heldout.sandbox.secrets import key_file


def local_findings(
    repo: Repo, python: str | None, env: Mapping[str, str], *, no_sandbox: bool = False
) -> Iterator[Finding]:
    outside = choose_isolation(env, no_sandbox=no_sandbox)  # the least that the project's code may run with
    if outside is not Isolation.SANDBOX:
        outside = unconfined()  # no mutant runs here, and a write that the sandbox stops has to be seen to work
    config, workflows = Config(), read_workflows(repo.top)
    try:
        config = load_config(repo.root)
        found = (repo.root / CONFIG_FILE).exists()
        yield Finding("Config", Level.OK, f"{CONFIG_FILE} is valid." if found else "None, so the defaults apply.")
    except HeldoutError as error:
        yield Finding("Config", Level.PROBLEM, str(error))
    yield _sandbox(repo, env)
    yield from _inherited(config, env)
    yield from _interpreter_and_tests(repo, python, config, env, outside, workflows.checking(repo.folder))
    yield from _key_and_store(repo, env)
    yield from workflow_findings(repo, workflows, config.environment)


def _sandbox(repo: Repo, env: Mapping[str, str]) -> Finding:
    if not (problem := sandbox_problem()):
        return Finding("Sandbox", Level.OK, "bubblewrap works.")
    level = Level.PROBLEM if in_ci(env) or (repo.root / LOCK_FILE).exists() else Level.WARNING
    fix = "Hidden cases need it. On your own machine, --no-sandbox runs them without."
    if not can_confine():
        fix += "\nThere is no Landlock either, so `mutate`, `check` and `grow` need --no-sandbox too."
    return Finding("Sandbox", level, f"{problem}.", fix)


def _inherited(config: Config, env: Mapping[str, str]) -> Iterator[Finding]:
    if unset := [name for name in config.environment.inherit if name not in env]:
        text = f"`environment.inherit` names {', '.join(unset)}, which this shell does not set."
        yield Finding("Variables", Level.WARNING, text, "Export each, or give its value under `environment.variables`.")


def _interpreter_and_tests(
    repo: Repo, python: str | None, config: Config, env: Mapping[str, str], outside: Isolation, jobs: list[WorkflowJob]
) -> Iterator[Finding]:
    try:
        project = checked_out(repo, python, Isolation.SANDBOX, Environment.of(config.environment, env))
    except HeldoutError as error:
        yield Finding("Interpreter", Level.PROBLEM, str(error))
        yield Finding("Tests", Level.SKIPPED, "There is no interpreter to run them.")
        return
    interpreter = project.interpreter
    yield Finding("Interpreter", Level.OK, "{}, Python {}.{}.".format(interpreter.executable, *interpreter.version))

    if outside is Isolation.SANDBOX and sandbox_problem():
        yield Finding("Tests", Level.SKIPPED, "Beside a key or a token, and in CI, they run only in the sandbox.")
        return
    # In the sandbox wherever there is one, since that is where the action will run them.
    isolation = outside if sandbox_problem() else Isolation.SANDBOX
    project, arguments = replace(project, isolation=isolation), config.mutation.pytest_args
    run = run_suite(project, arguments)
    yield from TestsCheck(project, arguments, env, None if outside is Isolation.SANDBOX else outside).findings(run)
    for job in {job.input("install"): job for job in jobs}.values():
        yield InstallCheck(repo, project, arguments, env).finding(job, run)


def _key_and_store(repo: Repo, env: Mapping[str, str]) -> Iterator[Finding]:
    editor = SetEditor(repo, env)
    if not (editor.has_set or os.path.lexists(editor.lock_file)):
        fix = "For hidden cases, run `heldout hidden init --key-file FILE`."
        yield Finding("Key", Level.SKIPPED, "There is no hidden set, so only mutants will run.", fix)
        yield Finding("Store", Level.SKIPPED, "There is no hidden set.")
        return
    try:
        lock = editor.lock()
        key = lock.authenticate(require_keys(env))
    except HeldoutError as error:
        yield Finding("Key", Level.PROBLEM, str(error))
        yield Finding("Store", Level.SKIPPED, "It cannot be checked without the key.")
        return
    if (file := key_file(env)) and file.is_file() and file.stat().st_mode & 0o077:
        yield Finding("Key", Level.WARNING, f"Other users of this machine can read {file}.", "Run `chmod 600` on it.")
    else:
        yield Finding("Key", Level.OK, f"Key {key.id} signed the lock.")
    try:
        files = editor.current().cases.active
    except HeldoutError as error:
        yield Finding("Store", Level.PROBLEM, str(error))
        return
    try:
        count = count_cases(list_cases(files))
    except PrivateError:
        fix = "Run `heldout hidden open DIR`, then `heldout hidden run DIR`."
        yield Finding("Store", Level.PROBLEM, "The set holds a case that this release cannot read.", fix)
        return
    text = f"The set opens from the {lock.store.kind} store, with {count.of('case')}."
    fix = "" if count.least else "Write some in a folder, then run `heldout hidden seal DIR`."
    yield Finding("Store", Level.OK if count.least else Level.WARNING, text, fix)
