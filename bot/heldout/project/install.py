"""A commit in an environment of its own: installed in the sandbox with the network, and read-only from then on."""

import os
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from heldout.errors import MeasureError
from heldout.git.contents import write_commit
from heldout.git.repo import Repo
from heldout.project.checkouts import add_build_products
from heldout.project.install_settings import InstallSettings
from heldout.project.installers import link_installers, tool_folders, with_scripts
from heldout.project.interpreter import Interpreter, find_interpreter, inspect_interpreter, python_on_path
from heldout.project.masking import Mask
from heldout.project.project import Project
from heldout.project.stand_in import StandIn
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.launcher import SYSTEM_PATH, Launcher, shell_command
from heldout.sandbox.process import Finished, Process, finish, stop
from heldout.sandbox.secrets import masked
from heldout.temporary import remove_tree, remove_within, temporary_folder

TIME_LIMIT = 30 * 60
# In its home. An installer's cache may hold an index's address with its password.
_OF_THE_INSTALL_ALONE = ("tmp", ".cache/pip", ".cache/uv", ".cache/pypoetry", ".cache/pdm", ".config/pypoetry")
_SHOWN_LINES = 15
_SHOWN_CHARACTERS = 1500
_ASKED_FOR_A_LOGIN = re.compile(r"(?i)\b40[137]\b|unauthorized|authentication|could not read username")
_NO_CREDENTIALS = (
    "It got no credentials{}: they are for the repository's own branches, never a fork's code. If it needs them, a "
    "maintainer can read the change, and then push it to a branch here or give `heldout check` --credentials."
)
_JOBS_OWN = (
    "It did not get an entry of {} that holds heldout's key or one of the job's tokens. Use another token there."
)


class InstallFailed(MeasureError):
    """An install failed. The message ends with the installer's output, which the commit's code can write to."""


@dataclass(frozen=True)
class Installed(Project):
    """A version that shares its environment with no other, so whatever it imports is its own."""


@dataclass(frozen=True)
class Installer:
    command: str = field(repr=False)  # for a shell, in the project's root, with the new environment active
    python: Interpreter  # what each environment is made from
    isolation: Isolation
    env: Mapping[str, str] = field(repr=False)
    with_credentials: bool = False  # for the repository's own code only, as the install has the network

    @cached_property
    def settings(self) -> InstallSettings:
        return InstallSettings.of(self.env, self.command, with_credentials=self.with_credentials)

    @contextmanager
    def install(self, repo: Repo, commit: str) -> Iterator[Installed]:
        with ExitStack() as stack:
            (made,) = self.install_together(repo, [commit], stack)
            if isinstance(made, MeasureError):
                raise made
            yield made

    def install_together(self, repo: Repo, commits: Sequence[str], stack: ExitStack) -> list[Installed | MeasureError]:
        """Install commits at the same time, each in a sandbox of its own. They last as long as `stack`."""
        installs = dict(enumerate(self._steps(repo, commit, stack) for commit in commits))
        made: dict[int, Installed | MeasureError] = {}
        while len(made) < len(installs):
            for number in sorted(installs.keys() - made.keys()):
                try:
                    next(installs[number])
                except StopIteration as end:
                    made[number] = end.value
                except MeasureError as error:
                    made[number] = error
        return [made[number] for number in installs]

    def _steps(self, repo: Repo, commit: str, stack: ExitStack) -> Generator[None, None, Installed]:
        """One install, which pauses whenever it has started a process."""
        holder, git = stack.enter_context(temporary_folder()), stack.enter_context(closing(StandIn.of(repo, commit)))
        top, environment = holder / "tree" / (repo.top.name or "root"), holder / "environment"
        _lay_out(repo, commit, top, git)
        if (top / repo.folder).resolve() != top / repo.folder or not (top / repo.folder).is_dir():
            raise InstallFailed(f"Commit {commit[:7]} has no folder {repo.folder}.")
        done = yield from _finish_in_turn(self._start_environment(environment, top / repo.folder), stack)
        if done.code != 0:
            raise MeasureError(f"{self.python.executable} cannot make a virtual environment:\n{self._tail(done)}")
        # Before the install, which could rewrite the environment to ask for any folder of this machine.
        interpreter = inspect_interpreter(environment / "bin/python")
        done = yield from _finish_in_turn(self._start_command(holder, top, top / repo.folder, interpreter), stack)
        self._check_ending(done)
        if any(site.resolve() != site or not site.is_dir() for site in interpreter.site_packages):
            raise InstallFailed("The install command replaced the environment that it was given to install into.")

        # The install may add to the tree. It may not change what the commit says, nor leave a .git behind.
        built = top.rename(holder / "built")
        contents = write_commit(repo, commit, top)
        add_build_products(built, top)
        for used in (built, holder / "settings"):
            remove_tree(used)
        for path in (*self.settings.home_files, *_OF_THE_INSTALL_ALONE):
            remove_within(holder / "home", path)
        committed, absent = frozenset(contents.files), tuple(contents.absent)
        return Installed(
            top, top, repo.folder, interpreter, self.isolation, committed, git=git, absent=absent, home=holder / "home"
        )

    def _start_environment(self, environment: Path, root: Path) -> Process:
        words = re.findall(r"uv pip|\w+", with_scripts(self.command, root))
        without_pip = "pip" not in words and "pip3" not in words and {"uv", "uv pip", "poetry"}.intersection(words)
        options = ["--without-pip"] if without_pip else []
        launcher = Launcher(Isolation.NONE, Path("/"), environment.parent, self.python.variables)
        return launcher.start_piped([str(self.python.executable), "-I", "-m", "venv", *options, str(environment)])

    def _start_command(self, holder: Path, top: Path, root: Path, interpreter: Interpreter) -> Process:
        assert interpreter.environment
        environment, home, tools = interpreter.environment, holder / "home", holder / "tools"
        for folder in (home, home / "tmp", tools, holder / "settings"):
            folder.mkdir()
        settings, moved = self.settings.write(home, holder / "settings")
        shown = [path for path in (tools, *interpreter.needs) if not path.is_relative_to(environment)]
        shown += [*link_installers(self.command, root, self.env, self.isolation, tools), *self.settings.shown]
        others = tool_folders(self.env) if self.isolation is Isolation.SANDBOX else {}
        shown += others.values()
        # Unlike pip, uv writes no bytecode by itself, and the tests cannot: each process would compile every import.
        variables = {"UV_COMPILE_BYTECODE": "1", **settings, **interpreter.variables, **_activated(environment)}
        variables["TMPDIR"] = str(home / "tmp")  # the sandbox's /tmp is in memory, and builds can be large
        if self.isolation is not Isolation.SANDBOX:
            variables["PATH"] = self.env.get("PATH", os.defpath)
        else:
            variables["PATH"] = ":".join([SYSTEM_PATH, *map(str, others)])
        programs, writable = [environment / "bin", tools], [top, environment, home]
        launcher = Launcher(self.isolation, root, home, variables, programs, shown, writable, moved, network=True)
        return launcher.start_piped(shell_command(self.settings.command))

    def _check_ending(self, done: Finished) -> None:
        if done.code is None:
            raise InstallFailed(f"The install command did not finish in {TIME_LIMIT // 60} minutes.")
        if done.code:
            output = self._tail(done)
            said = f"The install command ended with exit code {done.code}. {self._advice(done.code, output)}"
            raise InstallFailed(f"{said.strip()}\n{output}".strip())

    def _advice(self, code: int, output: str) -> str:
        if code == 127:
            return "Install the missing tool in an earlier step, or in the command."
        if withheld := ", ".join(sorted(self.settings.withheld)):
            return _JOBS_OWN.format(withheld) if self.with_credentials else _NO_CREDENTIALS.format(f" from {withheld}")
        # On `pull_request`, GitHub keeps a fork from the secrets before heldout can.
        return _NO_CREDENTIALS.format("") if _ASKED_FOR_A_LOGIN.search(output) and not self.with_credentials else ""

    def _tail(self, done: Finished) -> str:
        """The end of the output. It is masked first, so that the cut leaves no part of a password."""
        output = Mask(self.settings.passwords)(masked(done.output.decode(errors="replace"), self.env))
        lines = re.sub(r"(?<=://)[^/\s@]+@", "***@", output).strip().splitlines()
        return "\n".join(lines[-_SHOWN_LINES:])[-_SHOWN_CHARACTERS:]


def _finish_in_turn(process: Process, stack: ExitStack) -> Generator[None, None, Finished]:
    """Let the other installs go on, and then wait for a process."""
    stack.callback(lambda: stop(process) if process.returncode is None else None)
    yield
    return finish(process, TIME_LIMIT)


def machine_python(explicit: str | None) -> Interpreter:
    """The interpreter asked for, or the PATH's: never one in the checkout, which a pull request could supply."""
    return find_interpreter(Path(os.devnull), explicit) if explicit else python_on_path("python3")


def _activated(environment: Path) -> dict[str, str]:
    """Each installer's way of being told to use this environment and no other."""
    return {
        "VIRTUAL_ENV": str(environment),
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_INPUT": "1",  # or an index that wants a login ends the install, though another has the package
        "GIT_TERMINAL_PROMPT": "0",
        "PIP_ROOT_USER_ACTION": "ignore",
        "UV_PROJECT_ENVIRONMENT": str(environment),
        "UV_PYTHON": f"{environment}/bin/python",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_LINK_MODE": "copy",
        "UV_COMPILE_BYTECODE": "1",  # later, nothing can be written here
        "POETRY_VIRTUALENVS_CREATE": "false",
        "POETRY_KEYRING_ENABLED": "false",
        "POETRY_NO_INTERACTION": "1",
    }


def _lay_out(repo: Repo, commit: str, top: Path, git: StandIn) -> None:
    """Write a commit for the install, as a repository of its own in which setuptools-scm finds the version."""
    files = write_commit(repo, commit, top).files
    for path in files:
        parts = path.split("/")
        # The install could copy bytecode with the source, and has the network, so it gets no sealed set.
        if (path.endswith(".pyc") and "__pycache__" in parts) or ".heldout" in parts[:-1]:
            (top / path).unlink()
    git.build(top / ".git", top, files)
