"""What `heldout doctor` can check on this machine."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from heldout.adoption.doctor.finding import Finding, Level
from heldout.adoption.files import PLACEHOLDER, WORKFLOWS
from heldout.ci import in_ci
from heldout.config import CONFIG_FILE, Config, load_config
from heldout.errors import HeldoutError, PrivateError
from heldout.git.repo import Repo
from heldout.hidden.cases.catalog import list_cases
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.sealed.keys import require_keys
from heldout.hidden.sealed.lock import LOCK_FILE
from heldout.model.text import plural
from heldout.mutation.engine import public_score
from heldout.project.checkouts import checked_out
from heldout.sandbox.isolation import Isolation, Need, choose_isolation, sandbox_problem
from heldout.sandbox.secrets import key_file


def local_findings(repo: Repo, python: str | None, env: Mapping[str, str]) -> Iterator[Finding]:
    config = Config()
    try:
        config = load_config(repo.root)
        found = (repo.root / CONFIG_FILE).exists()
        yield Finding("Config", Level.OK, f"{CONFIG_FILE} is valid." if found else "None, so the defaults apply.")
    except HeldoutError as error:
        yield Finding("Config", Level.PROBLEM, str(error))
    yield _sandbox(repo, env)
    yield from _interpreter_and_tests(repo, python, config, env)
    yield from _key_and_store(repo, env)
    yield _workflows(repo)


def _sandbox(repo: Repo, env: Mapping[str, str]) -> Finding:
    if not (problem := sandbox_problem()):
        return Finding("Sandbox", Level.OK, "bubblewrap works.")
    level = Level.PROBLEM if in_ci(env) or (repo.root / LOCK_FILE).exists() else Level.WARNING
    fix = "Hidden cases need it. On your own machine, --no-sandbox runs them without."
    return Finding("Sandbox", level, f"{problem}.", fix)


def _interpreter_and_tests(repo: Repo, python: str | None, config: Config, env: Mapping[str, str]) -> Iterator[Finding]:
    try:
        project = checked_out(repo, python, Isolation.SANDBOX)
    except HeldoutError as error:
        yield Finding("Interpreter", Level.PROBLEM, str(error))
        yield Finding("Tests", Level.SKIPPED, "There is no interpreter to run them.")
        return
    interpreter = project.interpreter
    yield Finding("Interpreter", Level.OK, "{}, Python {}.{}.".format(interpreter.executable, *interpreter.version))

    # In the sandbox wherever there is one, since that is where the action will run them.
    isolation = choose_isolation(env, Need.WHERE_IT_WORKS)
    if isolation is Isolation.SANDBOX and sandbox_problem():
        yield Finding("Tests", Level.SKIPPED, "Beside a key or a token, and in CI, they run only in the sandbox.")
        return
    try:
        score = public_score(replace(project, isolation=isolation), config.mutation.pytest_args)
    except HeldoutError as error:
        yield Finding("Tests", Level.PROBLEM, str(error))
        return
    text = f"{score.passed:,} of {score.total:,} pass{' in the sandbox' if isolation is Isolation.SANDBOX else ''}."
    if score.passed == score.total:
        yield Finding("Tests", Level.OK, text)
    else:
        fix = (
            "`heldout mutate` lists those that fail anywhere. The sandbox also has no network, no .git and none of "
            "your environment variables: deselect tests that need them with `mutation.pytest_args`."
        )
        yield Finding("Tests", Level.WARNING if score.passed else Level.PROBLEM, text, fix)


def _key_and_store(repo: Repo, env: Mapping[str, str]) -> Iterator[Finding]:
    editor = SetEditor(repo, env)
    if not os.path.lexists(editor.lock_file):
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
        count = len(list_cases(files))
    except PrivateError:
        fix = "Run `heldout hidden open DIR`, then `heldout hidden run DIR`."
        yield Finding("Store", Level.PROBLEM, "The set holds a case that this release cannot read.", fix)
        return
    text = f"The set opens from the {lock.store.kind} store, with {plural(count, 'case')}."
    fix = "" if count else "Write some in a folder, then run `heldout hidden seal DIR`."
    yield Finding("Store", Level.OK if count else Level.WARNING, text, fix)


def own_workflows(repo: Repo) -> dict[Path, str]:
    files = sorted(path for path in (repo.top / WORKFLOWS).glob("*.y*ml") if path.is_file())
    texts = {path: path.read_text(errors="replace") for path in files}
    return {path: text for path, text in texts.items() if "heldout" in text.lower()}


def _workflows(repo: Repo) -> Finding:
    workflows = own_workflows(repo)
    if not workflows:
        return Finding("Workflows", Level.WARNING, "No workflow runs heldout.", "Run `heldout init`.")
    if unfinished := [path.name for path, text in workflows.items() if re.search(rf"uses: *{PLACEHOLDER}", text)]:
        text = f"{PLACEHOLDER} is still in {' and '.join(unfinished)}."
        return Finding("Workflows", Level.WARNING, text, "Put heldout's repository and a full commit id there.")
    return Finding("Workflows", Level.OK, ", ".join(path.name for path in workflows))
