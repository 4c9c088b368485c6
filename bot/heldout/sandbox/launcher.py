"""The one place that starts a project's code, an installer or a builder."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heldout.sandbox.bubblewrap import Mount, mounts_command, sandbox_command
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.process import Finished, Process, finish
from heldout.sandbox.secrets import without_secrets

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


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
    network: bool = False

    def start(self, command: Sequence[str], **streams: Any) -> Process:
        """Start a command. `streams` are Popen's stdin, stdout, stderr and pass_fds, and lead nowhere by default."""
        wrapper, env = self._wrapper(), self._environment()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | streams
        cwd = "/" if wrapper else self.cwd
        return subprocess.Popen([*wrapper, *command], cwd=cwd, env=env, start_new_session=True, **streams)

    def run(self, command: Sequence[str], timeout: float, *, errors: bool = True, **streams: Any) -> Finished:
        """Run a command to its end. With `errors`, its output includes standard error."""
        stderr = subprocess.STDOUT if errors else subprocess.DEVNULL
        return finish(self.start(command, stdout=subprocess.PIPE, stderr=stderr, **streams), timeout)

    def _wrapper(self) -> list[str]:
        outermost = [path for path in self.shown if not any(other in path.parents for other in self.shown)]
        mounts = [Mount(source, target, writable=True) for source, target in self.moved.items()]
        mounts += [Mount(path, path) for path in dict.fromkeys(outermost)]
        mounts += [Mount(path, path, writable=True) for path in self.writable]
        if self.isolation.required() is Isolation.SANDBOX:
            return sandbox_command(mounts, self.cwd, network=self.network)
        return mounts_command(mounts, self.cwd) if self.isolation is Isolation.MOUNTS and self.moved else []

    def _environment(self) -> dict[str, str]:
        if self.home is None and self.isolation is not Isolation.SANDBOX:
            variables = {"PATH": os.defpath, **without_secrets(os.environ), **self.variables}
        else:
            variables = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "HOME": str(self.home or "/tmp"), **self.variables}
        return variables | {"PATH": ":".join([*map(str, self.programs), variables["PATH"]])}
