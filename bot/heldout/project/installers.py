"""The machine's installers, such as uv and Poetry, and what a sandbox must show for them to start."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from heldout.errors import HeldoutError
from heldout.project.interpreter import inspect_interpreter, programs_named
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.launcher import Launcher

INSTALLERS = ("uv", "uvx", "poetry", "pdm", "hatch", "pipenv")
_CANNOT_RUN = (126, 127)  # a shell's exit codes, and so a shim's


def link_installers(command: str, env: Mapping[str, str], isolation: Isolation, tools: Path) -> list[Path]:
    """Put the installers that `command` names into the folder `tools`. Returns what they need to start."""
    needs: list[Path] = []
    for name in set(INSTALLERS).intersection(re.findall(r"\w+", command)):
        if found := find_installer(name, env, isolation):
            (tools / name).symlink_to(found[0])
            needs += found
    return needs


def find_installer(name: str, env: Mapping[str, str], isolation: Isolation) -> list[Path]:
    """The first program of this name that runs under `isolation`, and then what it needs. Empty if none does."""
    for program in map(Path.resolve, programs_named(name, env)):
        with suppress(HeldoutError, OSError):
            with program.open("rb") as file:
                named = re.match(rb"#!.*?(/\S*/python[\d.]*)", file.read(1024), re.DOTALL)
            python = inspect_interpreter(Path(named[1].decode())) if named else None
            needs = [program, *(python.needs if python else ())]
            launcher = Launcher(isolation, Path("/"), variables=python.variables if python else {}, shown=needs)
            if launcher.run(["/usr/bin/env", str(program), "--version"], 60).code not in _CANNOT_RUN:
                return needs
    return []
