"""The machine's installers, such as uv and Poetry, and what a sandbox must show for them to start."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from heldout.errors import HeldoutError
from heldout.model.text import read_text
from heldout.project.interpreter import inspect_interpreter, programs_named
from heldout.sandbox.isolation import Isolation
from heldout.sandbox.launcher import Launcher

INSTALLERS = ("uv", "uvx", "poetry", "pdm", "hatch", "pipenv")
_RUNNERS = ("pipx", "tox", "nox", "invoke", "poe")  # which are Python programs too
_RECIPES = {"make": ["Makefile", "makefile"], "just": ["justfile", "Justfile"]}
_OF_A_PREFIX = ("conda-meta", "include/node", "pkg/tool")  # of conda's, Node's and Go's, which need all of theirs
_MOST_SCRIPTS = 20
_CANNOT_RUN = (126, 127)  # a shell's exit codes, and so a shim's


def link_installers(command: str, root: Path, env: Mapping[str, str], isolation: Isolation, tools: Path) -> list[Path]:
    """Put those that `command` names, or a script of `root` that it runs, into the folder `tools`.

    Returns what they need to start.
    """
    needs: list[Path] = []
    for name in {*INSTALLERS, *_RUNNERS}.intersection(re.findall(r"\w+", with_scripts(command, root))):
        if found := find_installer(name, env, isolation):
            (tools / name).symlink_to(found[0])
            needs += found
    return needs


def with_scripts(command: str, root: Path) -> str:
    """A command, and the text of the scripts that it names, and that those name."""
    texts, seen = [command], set[Path]()
    for text in texts:
        for word in re.findall(r"[\w./-]+", text):
            for file in (root / name for name in _RECIPES.get(word, [word])):
                is_script = file.suffix in ("", ".sh", ".bash", ".py") and os.path.isfile(file)
                if is_script and file not in seen and len(seen) < _MOST_SCRIPTS and file.resolve().is_relative_to(root):
                    seen.add(file)
                    texts.append(read_text(file))
    return "\n".join(texts)


def tool_folders(env: Mapping[str, str]) -> dict[Path, Path]:
    """The folders of the PATH that a sandbox lacks, each with what has to be shown for its programs to start."""
    folders = (Path(path) for path in env.get("PATH", "").split(":") if os.path.isabs(path) and os.path.isdir(path))
    outside = (each for each in folders if not each.resolve().is_relative_to("/usr"))
    for_programs = (each for each in outside if each.name == "bin" or each.is_relative_to("/opt/hostedtoolcache"))
    return {
        each: each.parent if any(map(Path.exists, map(each.parent.joinpath, _OF_A_PREFIX))) else each
        for each in for_programs
    }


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
