"""The one place that starts a project's code, an installer or a builder."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from heldout.sandbox import bubblewrap, landlock
from heldout.sandbox.bubblewrap import Mount
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.process import Finished, Process, finish
from heldout.sandbox.secrets import without_secrets

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
# What stays writable in /dev where writes are confined. bubblewrap makes its own of the first, and shows the second.
_BASIC_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
_OTHER_DEVICES = ("log", "dri", "dxg", "kfd", "nvidia*")  # the system's log, and graphics cards


@dataclass(frozen=True)
class Launcher:
    """What a process gets to see. It ends with the thread that started it, where bubblewrap is used."""

    isolation: Isolation
    cwd: Path  # as the process sees it
    home: Path | None = None  # None: it inherits heldout's environment, less the secrets
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    programs: Sequence[Path] = ()  # folders that come first on the PATH
    shown: Sequence[Path] = ()  # read-only
    writable: Sequence[Path] = ()
    moved: Mapping[Path, Path] = field(default_factory=dict)  # writable folders, each with the path that it gets
    links: Mapping[Path, Path] = field(default_factory=dict)  # made in the sandbox, each with where it leads
    network: bool | int = False  # True: the machine's; a number: one that `private_network` gave
    unprivileged: bool = False  # it must not find itself to be root

    def start(self, command: Sequence[str], **streams: Any) -> Process:
        """Start a command. `streams` are Popen's stdin, stdout, stderr and pass_fds, and lead nowhere by default."""
        options = bubblewrap.unprivileged_options() if self.unprivileged else []
        mounts, env = self._mounts(), self._environment()
        self.isolation.required()
        if self.isolation is Isolation.READ_ONLY:
            words = bubblewrap.read_only_command(mounts, self.cwd, options, _devices(_OTHER_DEVICES))
            return _start([*words, *command], env, **streams)
        if self.isolation is Isolation.LANDLOCK:
            writable = [*self.moved, *self.writable, *_devices(_BASIC_DEVICES + _OTHER_DEVICES)]
            return landlock.confined(partial(_start, command, env, self.cwd, **streams), writable)
        if self.isolation is Isolation.MOUNTS and self.moved:
            return _start([*bubblewrap.mounts_command(mounts, self.cwd, options), *command], env, **streams)
        if self.isolation is not Isolation.SANDBOX:
            return _start(command, env, self.cwd, **streams)
        # A variable such as LD_PRELOAD would act on bubblewrap itself, outside the sandbox.
        with tempfile.TemporaryFile() as variables:
            os.pwrite(variables.fileno(), bubblewrap.variable_options(env), 0)
            options += ["--args", str(variables.fileno())]
            streams["pass_fds"] = [*streams.get("pass_fds", ()), variables.fileno()]
            words = bubblewrap.sandbox_command(
                mounts, self.cwd, network=self.network, links=self.links, options=options
            )
            return _start([*words, *command], {}, **streams)

    def start_network(self, command: Sequence[str], **streams: Any) -> Process:
        """Start a command of heldout's own in a new network, which sandboxes can then join."""
        self.isolation.required()
        return _start([*bubblewrap.network_command(), *command], without_secrets(os.environ), **streams)

    def run(self, command: Sequence[str], timeout: float, *, errors: bool = True, **streams: Any) -> Finished:
        """Run a command to its end. With `errors`, its output includes standard error."""
        return finish(self.start_piped(command, errors=errors, **streams), timeout)

    def start_piped(self, command: Sequence[str], *, errors: bool = True, **streams: Any) -> Process:
        """Start a command for `finish` to wait for."""
        stderr = subprocess.STDOUT if errors else subprocess.DEVNULL
        return self.start(command, stdout=subprocess.PIPE, stderr=stderr, **streams)

    def _mounts(self) -> list[Mount]:
        outermost = [path for path in self.shown if not any(other in path.parents for other in self.shown)]
        mounts = [Mount(source, target, writable=True) for source, target in self.moved.items()]
        mounts += [Mount(path, path) for path in dict.fromkeys(outermost)]
        mounts += [Mount(path, path, writable=True) for path in self.writable]
        return mounts

    def _environment(self) -> dict[str, str]:
        if self.home is None and self.isolation is not Isolation.SANDBOX:
            variables = {"PATH": os.defpath, **without_secrets(os.environ), **self.variables}
        else:
            variables = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "HOME": str(self.home or "/tmp"), **self.variables}
        return variables | {"PATH": ":".join([*map(str, self.programs), variables["PATH"]])}


def _devices(patterns: Sequence[str]) -> list[Path]:
    return [device for pattern in patterns for device in Path("/dev").glob(pattern)]


def _start(command: Sequence[str], env: Mapping[str, str], cwd: Path = Path("/"), **streams: Any) -> Process:
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | streams
    return subprocess.Popen(command, cwd=cwd, env=env, start_new_session=True, **streams)


def shell_command(script: str) -> list[str]:
    """The command that runs a user's script, up to its first failure, as a step of a workflow would."""
    bash = shutil.which("bash", path="/bin:/usr/bin")
    return [bash, "-eo", "pipefail", "-c", script] if bash else ["/bin/sh", "-e", "-c", script]
