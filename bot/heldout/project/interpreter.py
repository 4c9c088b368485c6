"""Finding the project's interpreter, without running anything that the project installed."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from heldout.errors import MeasureError, UsageError
from heldout.project.pyproject import workspace_members
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.launcher import Launcher

OLDEST = (3, 10)
_PROBE = """
import site, sys
print('[%d, %d]' % sys.version_info[:2])
for line in (sys.executable, sys.base_prefix, site.getusersitepackages(), *site.getsitepackages([sys.base_prefix])):
    print(line)
"""


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    version: tuple[int, int]
    environment: Path | None  # the virtual environment, if it is one
    site_packages: tuple[Path, ...]
    needs: tuple[Path, ...]  # what a sandbox must show for it to start and to import its packages

    @property
    def variables(self) -> dict[str, str]:
        """What it needs of this process's environment: a Python that was moved finds its library by this."""
        folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
        own = [folder for folder in folders if any(Path(folder).is_relative_to(need) for need in self.needs)]
        return {"LD_LIBRARY_PATH": ":".join(own)} if own else {}


def find_interpreter(root: Path, explicit: str | None = None) -> Interpreter:
    """The one asked for; or the active virtual environment, the project's, its workspace's, or that on the PATH."""
    if explicit:
        found = list(programs_named(explicit))
        if not found:
            raise UsageError(f"--python: {explicit} is not a program. Give the path of the project's interpreter.")
        return _first_that_starts(found)
    shared = [each / ".venv" for each in root.parents if (each / ".venv").is_dir() and root in workspace_members(each)]
    for folder in (
        os.environ.get("VIRTUAL_ENV"),
        root / ".venv",
        root / "venv",
        *shared,
        os.environ.get("CONDA_PREFIX"),
    ):
        if folder and Path(folder, "bin/python").exists():
            return inspect_interpreter(Path(folder, "bin/python"))
    return python_on_path("python", "python3")


def python_on_path(*names: str) -> Interpreter:
    """The first program of these names that starts, or else heldout's own interpreter."""
    return _first_that_starts([*(found for name in names for found in programs_named(name)), Path(sys.executable)])


def programs_named(name: str, env: Mapping[str, str] | None = None) -> Iterator[Path]:
    """Every program of this name on the PATH. The first may be a shim, such as pyenv's, for a version not in use."""
    found = (shutil.which(name, path=folder or os.curdir) for folder in os.get_exec_path(env))
    return map(Path, dict.fromkeys(filter(None, found)))


def _first_that_starts(executables: list[Path]) -> Interpreter:
    for executable in executables[:-1]:
        with suppress(UsageError):
            return inspect_interpreter(executable)
    return inspect_interpreter(executables[-1])


def inspect_interpreter(executable: Path) -> Interpreter:
    """Find what an interpreter needs. Sandboxes show all that, so never call this after an untrusted install."""
    executable = Path(os.path.realpath(executable.absolute().parent), executable.name)
    try:
        # -S: the environment's .pth files are the project's code.
        command = [str(executable), "-I", "-S", "-c", _PROBE]
        probe = Launcher(Isolation.NONE, Path.cwd()).run(command, 60, errors=False)
        version_line, *paths = os.fsdecode(probe.output).splitlines()
        major, minor = json.loads(version_line)
        actual, prefix, user_site, *system_sites = map(Path, paths)
    except (OSError, ValueError, TypeError):
        raise UsageError(f"{executable} does not start as a Python interpreter. Choose one with --python.") from None
    if (major, minor) < OLDEST:
        raise MeasureError(f"{executable} is Python {major}.{minor}. heldout needs a project on 3.10 or later.")

    environment = actual.parent.parent if (actual.parent.parent / "pyvenv.cfg").exists() else None
    sites = [user_site, *system_sites]
    if environment:
        shared = re.search(r"include-system-site-packages\s*=\s*true", (environment / "pyvenv.cfg").read_text())
        sites = [*environment.glob(f"lib/python{major}.{minor}*/site-packages"), *(sites if shared else ())]
    sites = [site for site in sites if site.is_dir()]
    needs = [environment or actual, prefix, *_link_targets(actual), *sites]
    needs += filter(os.path.isdir, editable_roots(sites))
    return Interpreter(actual, (major, minor), environment, tuple(sites), tuple(dict.fromkeys(needs)))


def _link_targets(path: Path) -> list[Path]:
    targets = []
    while path.is_symlink():
        path = Path(os.path.normpath(path.parent / path.readlink()))
        # An interpreter finds its library beside the link that it was started by.
        installation = path.parent.parent
        targets.append(installation if any(installation.glob("lib/python3*/os.py")) else path)
    return targets


def editable_roots(site_packages: list[Path] | tuple[Path, ...]) -> list[Path]:
    """The folders that editable installs import from. A sparse checkout may lack some."""
    roots: list[Path] = []
    for site in site_packages:
        for name in sorted(os.listdir(site)):
            finder = name.startswith(("__editable__", "_editable")) and name.endswith(".py")
            if not (finder or name.endswith(".pth")) or (site / name).is_symlink() or not (site / name).is_file():
                continue
            text = (site / name).read_text(errors="replace")
            if finder:
                roots += [Path(path).parent for path in re.findall(r"'[\w]+'[:,] '(/[^']+)'", text)]
            else:
                roots += [Path(line.strip()) for line in text.splitlines() if line.startswith("/")]
    return [Path(os.path.normpath(root)) for root in roots]
