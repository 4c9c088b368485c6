"""The maintainer's builder command, run on a tree. It has the network, and neither the cases nor the key."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from heldout.errors import UsageError
from heldout.git.repo import PRIVATE_MARKER
from heldout.project.project import Project
from heldout.sandbox.launcher import SYSTEM_PATH, Launcher
from heldout.sandbox.process import Finished
from heldout.sandbox.secrets import is_secret

_NETWORK_SETTING = re.compile(r"(?i:(https?|all|no)_proxy)")
_SYSTEM = ("/usr", "/bin", "/sbin", "/dev", "/proc")


@dataclass(frozen=True)
class Builder:
    command: str  # for a shell, in the project's root
    timeout: float
    variables: Mapping[str, str] = field(repr=False)
    shown: tuple[Path, ...]  # read-only

    @classmethod
    def checked(
        cls, command: str, timeout: float, names: tuple[str, ...], paths: tuple[Path, ...], private: tuple[Path, ...]
    ) -> "Builder":
        """A builder that gets the variables `names` and sees `paths`. None may be, or hold, one of `private`."""
        env = os.environ
        for name in names:
            if is_secret(name, env.get(name, "")):
                raise UsageError(f"The builder may not be given {name}, which could lead it to the hidden cases.")
            if name not in env:
                raise UsageError(f"--builder-env {name}: that variable is not set.")
        try:
            program, *arguments = shlex.split(command)
        except ValueError:
            raise UsageError("--builder is empty, or has a quote that is never closed.") from None
        found = shutil.which(program, path=env.get("PATH")) if "/" not in program else None
        named = [Path(word) for word in (found or program, *arguments) if os.path.isabs(word) and os.path.isfile(word)]
        shown = [path for path in (*paths, *named) if not any(map(path.is_relative_to, _SYSTEM))]
        for path in shown:
            _check_shown(path.resolve(), private)
        variables = {name: env[name] for name in env if name in names or _NETWORK_SETTING.fullmatch(name)}
        folders = [str(path.parent if path.is_file() else path / "bin") for path in shown]
        variables.setdefault("PATH", ":".join([*folders, SYSTEM_PATH]))
        return cls(command, timeout, variables, tuple(dict.fromkeys(shown)))

    def run(self, project: Project, holder: Path, spec: bytes, number: int) -> Finished:
        """Run the command on `project.tree`, which lies in `holder`. Afterwards all of `holder` is untrusted."""
        home, spec_file = holder / "home", holder / "spec.md"
        home.mkdir()
        spec_file.write_bytes(spec)
        interpreter, top = project.interpreter, project.top
        # Of the checkout, only an environment that lies in it.
        needs = [
            path
            for path in interpreter.needs
            if not top.is_relative_to(path) and (not path.is_relative_to(top) or path == interpreter.environment)
        ]
        variables = {**self.variables, "HELDOUT_SPEC": str(spec_file), "HELDOUT_BUILD": str(number)}
        programs, shown = [interpreter.executable.parent], [*needs, *self.shown]
        launcher = Launcher(project.isolation, project.root, home, variables, programs, shown, [holder], network=True)
        with spec_file.open("rb") as stdin:
            return launcher.run(["/bin/sh", "-c", self.command], self.timeout, stdin=stdin)


def _check_shown(path: Path, private: tuple[Path, ...]) -> None:
    if held := next((secret for secret in private if secret.resolve().is_relative_to(path)), None):
        raise UsageError(f"The builder may not see {path}, as that would show it {held}. Name something narrower.")
    inside = any((folder / PRIVATE_MARKER).exists() for folder in path.parents)
    if inside or any(PRIVATE_MARKER in files for _, _, files in os.walk(path)):
        raise UsageError(f"The builder may not see {path}, which holds plain hidden cases. Name something narrower.")
