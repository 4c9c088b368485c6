"""Whether the workflow's `install` command gives an environment in which the project and its tests work."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from heldout.adoption.detect import detect
from heldout.adoption.doctor.finding import Finding, Level
from heldout.adoption.doctor.suite import SuiteRun, first_error, run_suite
from heldout.adoption.workflows.reading import WorkflowJob, text
from heldout.errors import HeldoutError
from heldout.git.repo import Repo
from heldout.project.copy import open_copy
from heldout.project.install import Installer, machine_python
from heldout.project.installers import INSTALLERS, find_installer
from heldout.project.interpreter import Interpreter
from heldout.project.layout import is_product
from heldout.project.masking import Mask
from heldout.project.project import Project, packages_in
from heldout.project.pyproject import workspace_members

DEFAULT_INSTALL = "pip install -e . pytest"  # as in action.yml
_NOT_INSTALLED = re.compile(r"ModuleNotFoundError|No module named|has no pytest|has a pytest older|unrecognized argum")
_NO_LOGIN = "it fails without your index passwords, which it gets only on the default branch. Run doctor there."
_IMPORT_SECONDS = 120
# Any other error may come from a variable or a server that is missing, which the tests' own check reports.
_IMPORT_EACH = """
import sys
for name in sys.argv[1:]:
    try:
        __import__(name)
    except ModuleNotFoundError as error:
        print(f"\\nCannot import {name}: {error}.", flush=True)
    except BaseException:
        pass
"""


@dataclass(frozen=True)
class InstallCheck:
    repo: Repo
    local: Project
    pytest_args: tuple[str, ...]
    env: Mapping[str, str]

    def finding(self, job: WorkflowJob, here: SuiteRun) -> Finding:
        """Install the working tree as `job` would. `here` is how the tests fare in the local environment."""
        command = job.input("install").strip() or DEFAULT_INSTALL
        if why := self._obstacle(command):
            return Finding("Install", Level.SKIPPED, why)
        installer = Installer(command, self._python(job), self.local.isolation, self.env, self._is_on_default_branch())
        try:
            with self.repo.scratch_objects() as repo, installer.install(repo, repo.snapshot()) as installed:
                project = replace(installed, environment=self.local.environment)
                there = run_suite(project, self.pytest_args)
                level, said = _judged(there, here, [] if there.stopped else self._unimportable(project))
        except HeldoutError as error:
            lacks_login = installer.settings.withheld and not installer.with_credentials
            level, said = (Level.SKIPPED, _NO_LOGIN) if lacks_login else (Level.PROBLEM, str(error))
        fix = "" if level in (Level.OK, Level.SKIPPED) else self._fix(job, command)
        return Finding("Install", level, Mask(installer.settings.passwords)(f"`{command}`: {said}"), fix)

    def _is_on_default_branch(self) -> bool:
        """Any other branch of a clone may hold a fork's code."""
        return self.repo.text("branch", "--show-current") == self.repo.default_branch()

    def _obstacle(self, command: str) -> str | None:
        if "${{" in command:
            return "The `install` input holds an expression, which only GitHub can work out."
        if self.repo.run("rev-parse", "--verify", "HEAD").returncode:
            return "There is no commit to install yet."
        first = command.split()[0]
        if first in INSTALLERS and not find_installer(first, self.env, self.local.isolation):
            return f"`{command}` cannot be tried, because this machine has no {first} that runs."
        return None

    def _python(self, job: WorkflowJob) -> Interpreter:
        """The version that the job sets up, where this machine has it. Otherwise the project's own interpreter."""
        wanted = re.match(r"3\.\d+", text((job.inputs_of("actions/setup-python") or {}).get("python-version")))
        if wanted and wanted[0] != "{}.{}".format(*self.local.interpreter.version):
            with suppress(HeldoutError):
                return machine_python(f"python{wanted[0]}")
        return self.local.interpreter

    def _unimportable(self, project: Project) -> list[str]:
        """What is wrong with each package of the project, or of its workspace, that cannot be imported."""
        roots = (project.root, *workspace_members(project.root))
        packages = (package for root in roots for package in packages_in(root / "src") or packages_in(root))
        names = sorted({package.name for package in packages if is_product(f"{package.name}/__init__.py")})
        with open_copy(project) as copy:
            command = [str(project.interpreter.executable), "-c", _IMPORT_EACH, *filter(str.isidentifier, names)]
            done = copy.launcher(copy.suite_variables()).run(command, _IMPORT_SECONDS, errors=False)
        return re.findall(r"(?m)^Cannot import .*", done.output.decode(errors="replace"))

    def _fix(self, job: WorkflowJob, command: str) -> str:
        with suppress(HeldoutError):
            if (found := detect(self.repo).install) != command:
                return f"Change `install` in {job.file}, and in heldout's other workflows. Try: {found}"
        return f"Declare what is missing as a dependency, or add it to `install` in {job.file}."


def _judged(there: SuiteRun, here: SuiteRun, unimportable: list[str]) -> tuple[Level, str]:
    """What the tests and the imports say of an install. It is not blamed for what fails locally too."""
    missing = [error for error in there.errors if _NOT_INSTALLED.search(error)]
    if missing:
        return Level.PROBLEM, f"after it, the tests lack a module. {_last_words(missing[0])}"
    if lost := there.losses(here):
        level = Level.WARNING if there.passed else Level.PROBLEM
        return level, f"after it, tests fail that pass in your environment. {first_error(lost)}"
    if unimportable:
        return Level.WARNING, "\n".join(["after it, part of the project lacks a module.", *unimportable])
    if not there.passed:
        return Level.SKIPPED, "it installs, but cannot be judged until the tests run."
    return Level.OK, f"after it, {there.summary()}"


def _last_words(error: str) -> str:
    """An error without the advice that is meant for a local environment."""
    return "It installs no pytest 7 or later." if "--python" in error else error
