"""A private, disposable copy of a project: the only place where its code runs."""

import os
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heldout import worker
from heldout.errors import MeasureError
from heldout.project.project import Project
from heldout.project.tree import copy_files
from heldout.sandbox.channel import Channel
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.launcher import Launcher
from heldout.sandbox.process import Process, stop
from heldout.temporary import temporary_folder
from heldout.worker import WorkerModule

_WORKER = Path(worker.__file__).resolve().parent
# Defaults only. Thread pools of numerical libraries would make forking unsafe, and fight the other workers for cores.
_STEADY = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# An installed copy may hold these although the source tree does not.
_BUILD_PRODUCTS = ("*.so", "*.mo", "_version.py")


@dataclass
class ProjectCopy:
    """A copy and its processes.

    Once a process has started here, `tree` and `scratch` are untrusted: they may hold links to anywhere.
    """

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

    def suite_variables(self) -> dict[str, str]:
        """What a worker needs to run the project's own tests on this copy, in the same way each time."""
        inherited = {} if self.project.isolation is Isolation.SANDBOX else os.environ
        variables = {name: inherited.get(name, value) for name, value in _STEADY.items()}
        variables["PYTHONPATH"] = ":".join(filter(None, [*self.import_roots, inherited.get("PYTHONPATH")]))
        # Without bytecode, each new process would compile every test file again.
        return variables | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""}

    def start_worker(
        self,
        module: WorkerModule,
        variables: Mapping[str, str],
        *arguments: str,
        flags: Sequence[str] = (),
        shown: Sequence[Path] = (),
        **streams: Any,
    ) -> Process:
        """Run a worker's `main()` in the project's root. It ends with the copy. `flags` are the interpreter's."""
        command = [str(self.project.interpreter.executable), *flags, str(_WORKER / "boot.py"), module.value, *arguments]
        process = self.launcher(variables, shown).start(command, **streams)
        self._processes = [*(earlier for earlier in self._processes if earlier.returncode is None), process]
        return process

    @contextmanager
    def talk_to(
        self, module: WorkerModule, variables: Mapping[str, str], cancel: threading.Event | None = None, **options: Any
    ) -> Iterator[Channel]:
        """A worker that listens on its standard input, and ends with the block. `options` are `start_worker`'s."""
        with Channel(cancel) as channel:
            far_end = channel.far_end.fileno()
            process = self.start_worker(module, variables, stdin=far_end, stdout=far_end, **options)
            channel.callback(stop, process)
            channel.connect(process)
            yield channel

    def stop_processes(self) -> None:
        for process in self._processes:
            if process.returncode is None:
                stop(process)

    def launcher(self, variables: Mapping[str, str], shown: Sequence[Path] = ()) -> Launcher:
        interpreter, sandboxed = self.project.interpreter, self.project.isolation is Isolation.SANDBOX
        own = dict(interpreter.variables) if sandboxed else {"TMPDIR": str(self.scratch / "tmp")}
        user_base = Path.home() / ".local"
        if sandboxed and any(site.is_relative_to(user_base / "lib") for site in interpreter.site_packages):
            own["PYTHONUSERBASE"] = str(user_base)
        return Launcher(
            self.project.isolation,
            self.root,
            home=self.scratch / "home" if sandboxed else None,
            variables={**own, **variables},
            programs=[interpreter.executable.parent],
            shown=[*self._needs(), *shown],
            writable=[self.scratch],
            moved={self.tree: self.top},
        )

    def _needs(self) -> list[Path]:
        """What the code must see beside the copy. That stands in for the checkout, but for what was not copied."""
        project, top = self.project, self.project.top
        needs = [*project.interpreter.needs, _WORKER]
        installations = [path for path in needs if (path / "bin").is_dir() and any(path.glob("lib/python3*"))]
        own_roots = [top / root for root in project.import_roots]  # a commit can make one look like an installation
        inside = [path for path in installations if top in path.parents and path not in own_roots]
        if project.isolation is not Isolation.SANDBOX:
            return inside + [top / name for name in (".git", "node_modules") if (top / name).exists()]
        # A folder around the checkout would show its neighbours.
        return inside + [path for path in needs if not path.is_relative_to(top) and path not in top.parents]


@contextmanager
def open_copy(
    project: Project, files: Mapping[str, bytes] | None = None, *, bytecode: bool = True
) -> Iterator[ProjectCopy]:
    """A copy that lasts for the block. `files`, by path from the project's root, are laid over it: a mutant, say.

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
        _add_build_products(project, copy.tree)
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


def _add_build_products(project: Project, tree: Path) -> None:
    for root in project.import_roots:
        for package, installed in project.installed_copies(tree / root):
            for product in (found for pattern in _BUILD_PRODUCTS for found in installed.rglob(pattern)):
                target = package / product.relative_to(installed)
                if not (
                    product.resolve().is_relative_to(installed.resolve()) and target.resolve().is_relative_to(tree)
                ):
                    continue
                if not os.path.lexists(target) and not project.stands_in(str(target.relative_to(tree))):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(product, target)
