"""What a project that pip installs says that its tests need: in files of requirements, or to tox, PDM or Hatch."""

import configparser
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heldout.model.text import read_text

_REQUIREMENTS = (
    "requirements*.txt",
    "*-requirements.txt",
    "*_requirements.txt",
    "requirements/*.txt",
    "tests/req*.txt",
)
_FOR_TESTS = (r"(^|[-_/.])test(s|ing)?[-_/.]", r"(^|[-_/.])(dev|develop|development|local)[-_/.]")
_FILE = re.compile(r"(?:^|\s)(?:-r|--requirement)[ =]*(?:\{tox_?(?:ini_?dir|root)\}/)?([\w./-]+)")
_CONDITIONAL = re.compile(r"[\w,!{}.-]+:\s|.*\{")


def requirement_files(root: Path, commands: Sequence[str]) -> tuple[list[str], dict[str, bool]]:
    """All of them; and those for the tests, with whether their job installs each, or only the name suggests it."""
    found = [str(path.relative_to(root)) for pattern in _REQUIREMENTS for path in sorted(root.glob(pattern))]
    named = (name for command in commands if "install" in command for name in _FILE.findall(command))
    installed = [name.removeprefix("./") for name in named if (root / name).is_file()]
    likely = ([name for name in found if re.search(pattern, name)] for pattern in _FOR_TESTS)
    wanted = dict.fromkeys(installed, True) or dict.fromkeys(next(filter(None, likely), []), False)
    return list(dict.fromkeys([*found, *installed])), wanted


@dataclass(frozen=True)
class DeclaredNeeds:
    packages: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)


def declared_needs(root: Path, tables: dict[str, Any]) -> DeclaredNeeds:
    """Those of the first tool that has any."""
    tool = tables.get("tool", {})
    tox, pdm = tool.get("tox", {}).get("env_run_base", {}), tool.get("pdm", {}).get("dev-dependencies", {})
    hatch = [tool.get("hatch", {}).get("envs", {}).get(name, {}) for name in ("hatch-test", "test", "tests", "default")]
    declared = [
        *(
            (each.get("dependencies", []) + each.get("extra-dependencies", []), each.get("features", []))
            for each in hatch
        ),
        *((pdm.get(name, []), []) for name in ("test", "tests", "testing", "dev")),
        (tox.get("deps", []), tox.get("extras", [])),
        ([line.strip() for line in tox_setting(root, "deps").splitlines()], tox_setting(root, "extras").split()),
    ]
    lines, extras = next(((lines, extras) for lines, extras in declared if any(lines) or extras), ([], []))
    lines = [line.partition(" #")[0].strip() for line in lines if isinstance(line, str)]
    return DeclaredNeeds(
        [line for line in lines if re.match(r"\w", line) and not _CONDITIONAL.match(line)],
        [name for line in lines if line.startswith("-") for name in _FILE.findall(line) if (root / name).is_file()],
        [name.rstrip(",") for name in extras if re.fullmatch(r"[\w.-]+,?", name)],
    )


def tox_setting(root: Path, name: str) -> str:
    """What tox.ini has for every environment."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(root / "tox.ini"))
    except configparser.Error:
        return ""
    return parser.get("testenv", name, fallback="")
