"""A room: a private, disposable copy of a project, and the only place where its code runs."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from heldout.errors import MeasureError
from heldout.project.project import Project
from heldout.project.tree import copy_files
from heldout.sandbox.bubblewrap import Isolation, Mount, mounts_command, sandbox_command
from heldout.sandbox.process import DEVNULL, PIPE, STDOUT, Finished, Process, finish, stop
from heldout.sandbox.secrets import without_secrets
from heldout.temporary import temporary_folder

WORKER = Path(__file__).resolve().parents[1] / "worker"
# An installed copy may hold these although the source tree does not.
_BUILD_PRODUCTS = ("*.so", "*.mo", "_version.py")


@dataclass
class ProjectCopy:
    """Once a process has started here, `tree` and `scratch` are untrusted: they may hold links to anywhere."""

    project: Project
    tree: Path  # the copy, as heldout sees it
    scratch: Path  # writable, and has the same path inside
    _processes: list[Process] = field(default_factory=list)

    @property
    def top(self) -> Path:
        """The copy, as the code sees it."""
        return self.tree if self.project.isolation is Isolation.NONE else self.project.top

    @property
    def root(self) -> Path:
        return self.top / self.project.folder

    @property
    def import_roots(self) -> list[str]:
        return [str(self.top / root) for root in self.project.import_roots]

    def worker_command(self, module: str, *flags: str) -> list[str]:
        """Runs `main()` of a module of `worker/`. `flags` are the interpreter's."""
        return [str(self.project.interpreter.executable), *flags, str(WORKER / "boot.py"), module]

    def start(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        mounts: Iterable[Mount] = (),
        stdin: int = DEVNULL,
        stdout: int = DEVNULL,
        stderr: int = DEVNULL,
        pass_fds: Sequence[int] = (),
    ) -> Process:
        """Start a process in the project's root. It ends with the room, or with the thread that started it."""
        process = subprocess.Popen(
            [*self._wrapper(mounts), *command],
            cwd=self.tree / self.project.folder if self.project.isolation is Isolation.NONE else "/",
            env={**self._environment(), **(env or {})},
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=pass_fds,
            start_new_session=True,
        )
        self._processes = [*(earlier for earlier in self._processes if earlier.returncode is None), process]
        return process

    def run(
        self,
        command: Sequence[str],
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        mounts: Iterable[Mount] = (),
    ) -> Finished:
        return finish(self.start(command, env=env, mounts=mounts, stdout=PIPE, stderr=STDOUT), timeout)

    def stop_processes(self) -> None:
        for process in self._processes:
            if process.returncode is None:
                stop(process)

    def _wrapper(self, extra: Iterable[Mount]) -> list[str]:
        project, top = self.project, self.project.top
        if project.isolation is Isolation.NONE:
            return []
        needs = [*project.interpreter.needs, WORKER]
        # The copy stands in for the checkout, but for what was not copied, such as a virtual environment.
        installations = [path for path in needs if (path / "bin").is_dir() and any(path.glob("lib/python3*"))]
        own_roots = [top / root for root in project.import_roots]  # a commit can make one look like an installation
        shown = [path for path in installations if top in path.parents and path not in own_roots]
        if project.isolation is Isolation.MOUNTS:
            shown += [path for name in (".git", "node_modules") if (path := top / name).exists()]
        else:
            # A folder around the checkout would show its neighbours.
            shown += [path for path in needs if not path.is_relative_to(top) and path not in top.parents]
        mounts = [Mount(self.tree, top, writable=True), Mount(self.scratch, self.scratch, writable=True)]
        mounts += [*(Mount(path, path) for path in _outermost(shown)), *extra]
        return (mounts_command if project.isolation is Isolation.MOUNTS else sandbox_command)(mounts, self.root)

    def _environment(self) -> dict[str, str]:
        bin_folder = self.project.interpreter.executable.parent
        if self.project.isolation is Isolation.SANDBOX:
            variables = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(self.scratch / "home")}
            variables |= self.project.interpreter.variables
            if user_base := _user_base(self.project):
                variables["PYTHONUSERBASE"] = user_base
        else:
            variables = without_secrets(os.environ)
            variables["TMPDIR"] = str(self.scratch / "tmp")
        return {**variables, "PATH": f"{bin_folder}:{variables.get('PATH', os.defpath)}"}


def _user_base(project: Project) -> str | None:
    user_base = Path.home() / ".local"
    return (
        str(user_base)
        if any(site.is_relative_to(user_base / "lib") for site in project.interpreter.site_packages)
        else None
    )


def _outermost(paths: list[Path]) -> list[Path]:
    return [path for path in dict.fromkeys(paths) if not any(other in path.parents for other in paths)]


@contextmanager
def open_copy(
    project: Project, files: Mapping[str, bytes] | None = None, *, bytecode: bool = True
) -> Iterator[ProjectCopy]:
    """`files`, by path from the project's root, are laid over the copy: a mutant, say.

    `bytecode` brings along what Python has cached in a working tree, which saves compiling it again.
    """
    with temporary_folder() as holder, ExitStack() as stack:
        # The copy keeps the checkout's name, which a package at the top of the repository is imported by.
        copy = ProjectCopy(project, holder / "copy" / (project.top.name or "root"), holder / "s")
        stack.callback(copy.stop_processes)
        for folder in (copy.tree.parent, copy.scratch / "home", copy.scratch / "tmp"):
            folder.mkdir(parents=True)
        # pytest's bytecode remembers its path, so it is only good at that path.
        copy_files(project.walk(bytecode=bytecode and project.isolation is not Isolation.NONE), copy.tree)
        _add_build_products(copy)
        for path, content in (files or {}).items():
            lay_file(copy.tree, copy.tree / project.folder / path, content)
        yield copy


def lay_file(tree: Path, target: Path, content: bytes) -> None:
    """Write a file into a copy, whatever link or bytecode is there."""
    if not target.parent.resolve().is_relative_to(tree):
        raise MeasureError(f"{target.name} lies behind a link that leaves the project.")
    target.parent.mkdir(parents=True, exist_ok=True)
    for stale in (target, *target.parent.glob(f"__pycache__/{target.stem}.*.pyc")):
        if stale.parent.resolve().is_relative_to(tree):
            stale.unlink(missing_ok=True)
    target.write_bytes(content)


def _add_build_products(copy: ProjectCopy) -> None:
    for root in copy.project.import_roots:
        for package, installed in copy.project.installed_copies(copy.tree / root):
            for product in (found for pattern in _BUILD_PRODUCTS for found in installed.rglob(pattern)):
                target = package / product.relative_to(installed)
                inside = product.resolve().is_relative_to(installed.resolve()) and target.resolve().is_relative_to(
                    copy.tree
                )
                if (
                    inside
                    and not os.path.lexists(target)
                    and not copy.project.stands_in(str(target.relative_to(copy.tree)))
                ):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(product, target)
