"""What one version of a project is given beside its files: variables, a set-up command and ports."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from heldout.config import committed_config, parse_config
from heldout.config.environment import EnvironmentConfig
from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.project.layout import is_test_code
from heldout.sandbox.secrets import masked

# These decide what Python and pytest load, or how they judge it. A hidden run decides that itself.
_STEERING = re.compile(r"PYTHON(?!UTF8|IOENCODING|UNBUFFERED).*|PYTEST_.*|LD_(PRELOAD|AUDIT)")
_SHELL = re.compile(rb"#!.*\b(ba|da|k|z)?sh\b")
_FOR_CI = ("ci/", ".ci/", ".github/")


@dataclass(frozen=True)
class Environment:
    config: EnvironmentConfig = field(default_factory=EnvironmentConfig)
    inherited: Mapping[str, str] = field(default_factory=dict, repr=False)
    scripts: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # laid over the copy that `setup` runs in
    hidden: bool = False
    hash_seed: int = 0  # of a hidden run

    @classmethod
    def of(cls, config: EnvironmentConfig, env: Mapping[str, str]) -> "Environment":
        inherited = {name: env[name] for name in config.inherit if name in env}
        for name, value in inherited.items():
            if masked(value, env) != value:
                raise UsageError(f"`environment.inherit` names {name}, which holds a key or a token of this job.")
        return cls(config, inherited)

    def at(self, repo: Repo, commit: str) -> "Environment":
        """As a commit configures it. What it may take from the machine stays as it is."""
        with suppress(UsageError):  # a later change may be the one that mends it
            own = parse_config(committed_config(repo, commit)).environment
            return replace(self, config=own.with_access_of(self.config))
        return self

    def for_hidden_run(self, root: Path) -> "Environment":
        """As hidden cases get it, on any version. `root` holds this version's files, whose scripts `setup` runs."""
        config = replace(self.config, ports=self.config.hidden_ports)
        scripts = _scripts(f"{config.setup or ''}\n{config.reset or ''}", root)
        return replace(self, config=config, scripts=scripts, hidden=True)

    def without_ports(self, closed: Collection[int]) -> "Environment":
        ports = tuple(port for port in self.config.ports if port not in closed)
        return replace(self, config=replace(self.config, ports=ports, hidden_ports=()))

    @property
    def variables(self) -> dict[str, str]:
        if not self.hidden:
            return self._given
        given = {name: value for name, value in self._given.items() if not _STEERING.fullmatch(name)}
        return given | {"PYTHONHASHSEED": str(self.hash_seed)}

    @property
    def import_paths(self) -> list[str]:
        """The folders of the project that `PYTHONPATH` names."""
        return [path for path in self._given.get("PYTHONPATH", "").split(":") if path and not path.startswith("/")]

    @property
    def programs(self) -> list[Path]:
        """The folders that a sandbox must show for an inherited PATH to work. A conda prefix is shown whole."""
        folders = (Path(path) for path in self.inherited.get("PATH", "").split(":") if os.path.isabs(path))
        outside = (path for path in folders if path.is_dir() and not path.resolve().is_relative_to("/usr"))
        return [path.parent if (path.parent / "conda-meta").is_dir() else path for path in outside]

    @property
    def has_servers(self) -> bool:
        return bool(self.config.setup or self.config.ports)

    @property
    def _given(self) -> dict[str, str]:
        # The code gets UTF-8, whatever heldout's own locale is.
        written = {name: os.fsdecode(str(value).encode()) for name, value in self.config.variables.items()}
        return {**self.inherited, **written}


def _scripts(command: str, root: Path) -> dict[str, bytes]:
    """The scripts that a command names. Other files that it names, such as a schema or a server, are under test."""
    scripts = {}
    for word in re.findall(r"[^\s;&|<>()'\"`=$]+", command):
        file = Path(os.path.realpath(root / word))
        if file.is_relative_to(root.resolve()) and os.path.isfile(file):
            content = file.read_bytes()
            path = os.path.normpath(word)
            is_shell = file.suffix in (".sh", ".bash") or _SHELL.match(content) or f"sh {word}" in command
            if is_shell or (content.startswith(b"#!") and (is_test_code(path) or path.startswith(_FOR_CI))):
                scripts[path] = content
    return scripts
