"""A private, disposable copy of a project: the only place where its code runs."""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from heldout import worker
from heldout.errors import MeasureError
from heldout.project.environment import Environment
from heldout.project.project import Project
from heldout.project.server_setup import put_back, run_setup
from heldout.project.servers import ServerPool, Servers
from heldout.project.tree import copy_files
from heldout.sandbox.channel import Cancelled, Channel
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.launcher import Launcher
from heldout.sandbox.network import private_network
from heldout.sandbox.process import Process, stop
from heldout.temporary import remove_within, temporary_folder
from heldout.worker import WorkerModule

_WORKER = Path(worker.__file__).resolve().parent
# Defaults only. Thread pools of numerical libraries would make forking unsafe, and fight the other workers for cores.
_STEADY = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# An installed copy may hold these although the source tree does not.
_BUILD_PRODUCTS = ("*.so", "*.mo", "_version.py")
_SECONDS_TO_END_SERVERS = 5


@dataclass
class ProjectCopy:
    """A copy and its processes.

    Once a process has started here, `tree` and `scratch` are untrusted: they may hold links to anywhere.
    """

    project: Project
    tree: Path  # the copy, as heldout sees it
    scratch: Path  # writable, and has the same path inside
    cancel: threading.Event  # once it is set, nothing waits for a worker of `talk_to`
    reach_servers: Callable[[], Servers] = Servers
    is_for_setup: bool = False
    git: Path | None = None  # what its .git links to, read-only
    _servers: Servers | None = None
    _processes: list[Process] = field(default_factory=list)

    @property
    def servers(self) -> Servers:
        """Started before the first process is, so that a copy which is only read pays for no set-up."""
        if self._servers is None:
            self._servers = self.reach_servers()
            for path in self._servers.stale:
                remove_within(self.tree, path)
            for place, folder in self.places.items():
                _link(folder, self._servers.made.get(place, {}))
        return self._servers

    @property
    def places(self) -> dict[str, Path]:
        """The folders in which the tests find what `setup` made."""
        return {"tree": self.tree, "home": self.scratch / "home", "tmp": self.scratch / "tmp"}

    @property
    def top(self) -> Path:
        """The copy, as the code sees it."""
        return self.project.top if self.project.isolation.uses_bubblewrap else self.tree

    @property
    def root(self) -> Path:
        return self.top / self.project.folder

    @property
    def import_roots(self) -> list[str]:
        return [str(self.top / root) for root in self.project.import_roots]

    def suite_variables(self) -> dict[str, str]:
        """What a worker needs to run the project's own tests on this copy, in the same way each time."""
        inherited = {} if self.project.isolation is Isolation.SANDBOX else dict(os.environ)
        inherited |= self.project.environment.variables
        given = (str(self.root / path) for path in self.project.environment.import_paths)
        variables = {name: inherited.get(name, value) for name, value in _STEADY.items()}
        variables["PYTHONPATH"] = ":".join(filter(None, [*self.import_roots, *given, inherited.get("PYTHONPATH")]))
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
    def talk_to(self, module: WorkerModule, variables: Mapping[str, str], **options: Any) -> Iterator[Channel]:
        """A worker that listens on its standard input, and ends with the block. `options` are `start_worker`'s."""
        with Channel(self.cancel) as channel:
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
        if any(site.is_relative_to(user_base / "lib") for site in interpreter.site_packages):
            own["PYTHONUSERBASE"] = str(user_base)
        environment, servers = self.project.environment, self.servers
        links = {Path("/tmp", path): target for path, target in servers.made.get("tmp", {}).items() if "/" not in path}
        moved = {self.tree: self.top}
        if sandboxed and self.is_for_setup:
            moved[self.scratch / "tmp"] = Path("/tmp")
        if environment.config.setup:
            links |= dict.fromkeys((Path("/run"), Path("/var/run")), (servers.folders or [self.scratch])[-1] / "run")
        return Launcher(
            self.project.isolation,
            self.root,
            home=self.scratch / "home" if sandboxed else None,
            variables={**own, **environment.variables, **variables},
            programs=[interpreter.executable.parent],
            shown=[*self._needs(), *shown],
            writable=[self.scratch, *servers.folders],
            moved=moved,
            links=links,
            network=servers.network or False,
            unprivileged=bool(environment.config.setup),
        )

    def _needs(self) -> list[Path]:
        """What the code must see beside the copy. That stands in for the checkout, but for what was not copied."""
        project, top = self.project, self.project.top
        needs = [*project.interpreter.needs, *project.environment.programs, *filter(None, [project.home]), _WORKER]
        installations = [path for path in needs if (path / "bin").is_dir() and any(path.glob("lib/python3*"))]
        own_roots = [top / root for root in project.import_roots]  # a commit can make one look like an installation
        inside = [path for path in installations if top in path.parents and path not in own_roots]
        inside += [self.git] if self.git else []
        if project.isolation is not Isolation.SANDBOX:
            names = ("node_modules",) if self.git else (".git", "node_modules")
            return inside + [top / name for name in names if (top / name).exists()]
        # A folder around the checkout would show its neighbours.
        return inside + [path for path in needs if not path.is_relative_to(top) and path not in top.parents]


@contextmanager
def open_copy(
    project: Project,
    files: Mapping[str, bytes] | None = None,
    *,
    bytecode: bool = True,
    cancel: threading.Event | None = None,
) -> Iterator[ProjectCopy]:
    """A copy that lasts for the block. `files`, by path from the project's root, are laid over it: a mutant, say.

    `bytecode` brings along what Python has cached in a working tree, which saves compiling it again.
    """
    with ExitStack() as outer, _bare_copy(project, files, bytecode, cancel or threading.Event()) as copy:
        if project.environment.has_servers:
            pool = outer.enter_context(reusing_servers(project)).pool
            assert pool is not None
            copy.reach_servers = lambda: outer.enter_context(pool.borrow(project.environment, copy.cancel))
        yield copy


def open_snapshot(project: Project) -> AbstractContextManager[ProjectCopy]:
    """A copy in which nothing runs, to make others from."""
    return _bare_copy(project, None, True, threading.Event(), read_only=True)


@contextmanager
def reusing_servers(project: Project, *, is_tidy: bool = False) -> Iterator[Project]:
    """The same project, whose copies hand their servers on to later ones.

    Those find whatever the tests left in them, unless it `is_tidy`.
    """
    if (project.pool is not None and project.pool.is_tidy >= is_tidy) or not (
        project.environment.has_servers or is_tidy
    ):
        yield project
        return
    start = partial(_start_servers, project, is_tidy)
    with ServerPool(start, exclusive=project.isolation is Isolation.SANDBOX, is_tidy=is_tidy) as pool:
        yield replace(project, pool=pool)


@contextmanager
def _start_servers(
    project: Project, is_tidy: bool, environment: Environment, cancel: threading.Event
) -> Iterator[Servers]:
    with ExitStack() as stack:
        servers = Servers()
        if project.isolation is Isolation.SANDBOX:
            servers = Servers(stack.enter_context(private_network(environment.config.ports)))
        if not environment.config.setup:
            yield servers
            return
        project = replace(project, environment=environment)
        copy = stack.enter_context(_bare_copy(project, environment.scripts, not environment.hidden, cancel))
        for script in environment.scripts:
            (copy.tree / project.folder / script).chmod(0o755)
        copy.reach_servers, copy.is_for_setup = lambda: servers, True
        yield stack.enter_context(_set_up(copy, is_tidy))


@contextmanager
def _set_up(copy: ProjectCopy, is_tidy: bool) -> Iterator[Servers]:
    """Run `environment.setup` in a copy where nothing has run. What it starts lasts for the block."""
    sandboxed = copy.project.isolation is Isolation.SANDBOX
    (copy.scratch / "run/postgresql").mkdir(parents=True)  # where Debian's server and clients look for the socket
    variables = copy.suite_variables() | ({"TMPDIR": "/tmp"} if sandboxed else {})
    with (
        tempfile.TemporaryFile(dir=copy.scratch) as output,  # there Landlock lets it be opened as /dev/stderr
        copy.talk_to(WorkerModule.ENVIRONMENT, variables, flags=["-I", "-S"], stderr=output) as channel,
    ):
        if not sandboxed:  # the worker has to end the servers itself, and free their ports for the next
            channel.callback(channel.hang_up, _SECONDS_TO_END_SERVERS)
        snapshot = copy.scratch / "snapshot" if is_tidy and not copy.project.environment.config.reset else None
        made, stale = run_setup(channel, output, copy.project, copy.places, copy.top, snapshot)
        restore = partial(put_back, channel, output, copy.project)
        yield replace(copy.servers, folders=(copy.tree, copy.scratch), made=made, stale=stale, put_back=restore)


@contextmanager
def _bare_copy(
    project: Project,
    files: Mapping[str, bytes] | None,
    bytecode: bool,
    cancel: threading.Event,
    *,
    read_only: bool = False,
) -> Iterator[ProjectCopy]:
    # pytest's bytecode remembers its path, so it is only good at that path.
    bytecode = bytecode and project.isolation.uses_bubblewrap
    # The copy keeps the checkout's name, which a package at the top of the repository is imported by.
    name, environment = project.top.name or "root", project.environment

    def walk() -> Iterator[tuple[str, os.DirEntry[str]]]:
        for found in project.walk(bytecode=bytecode):
            if cancel.is_set():
                raise Cancelled
            yield found

    with temporary_folder() as holder, ExitStack() as stack:
        # Only bubblewrap ends every process that could go on writing. What a hidden run used, no public run gets.
        if project.spare_trees and project.isolation.uses_bubblewrap:
            kind = project.tree, bytecode, environment.hidden, environment.config.exclude
            tree = stack.enter_context(project.spare_trees.borrow(kind, name, walk, read_only=read_only))
        else:
            (tree := holder / "copy" / name).parent.mkdir()
            copy_files(walk(), tree, read_only=read_only)
        copy = ProjectCopy(project, tree, holder / "s", cancel)
        stack.callback(copy.stop_processes)
        for folder in (copy.scratch / "home", copy.scratch / "tmp"):
            folder.mkdir(parents=True)
        if project.home:
            _link_home(project.home, copy.scratch / "home")
        # Code that sees the machine, at the checkout's own path, gets the real repository, read-only.
        sees_checkout = project.isolation in (Isolation.READ_ONLY, Isolation.MOUNTS)
        if project.git and not (project.git.of_working_tree and sees_checkout):
            copy.git = project.git.shared(copy.tree, project.committed)
            (copy.tree / ".git").symlink_to(copy.git)
        _add_build_products(project, copy.tree)
        for path, content in (files or {}).items():
            lay_file(copy.tree, copy.tree / project.folder / path, content)
        yield copy


def _link(folder: Path, targets: Mapping[str, Path]) -> None:
    for path, target in targets.items():
        if (folder / path).parent.resolve().is_relative_to(folder) and os.path.lexists(target):
            with suppress(OSError):  # what the copy has of its own stays
                (folder / path).symlink_to(target)


def _link_home(installed: Path, home: Path) -> None:
    """The folders that many programs share are made anew, so that the tests can write there."""
    for entry in installed.iterdir():
        if entry.name in (".cache", ".config", ".local", "share") and entry.is_dir() and not entry.is_symlink():
            if any(entry.iterdir()):
                (home / entry.name).mkdir()
                _link_home(entry, home / entry.name)
        else:
            (home / entry.name).symlink_to(entry)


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
