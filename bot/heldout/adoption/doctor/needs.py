"""What tests need of this machine that the sandbox does not give them: read from their errors, or from the source."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from heldout.adoption.workflows.proposal import is_allowed
from heldout.config.environment import EnvironmentConfig
from heldout.model.text import read_text
from heldout.project.environment import Environment
from heldout.project.project import Project
from heldout.sandbox.launcher import SYSTEM_PATH
from heldout.sandbox.secrets import masked

Need = str | int  # a variable's name, or a port

_SET_IN_THE_SANDBOX = frozenset({"PATH", "HOME", "LANG", "PWD", "TMPDIR", "VIRTUAL_ENV"})
_READ_BY_LIBRARIES = re.compile(r"PG[A-Z]+|MYSQL_\w+|DJANGO_\w+|TZ")
_MISSING_KEY = re.compile(r"KeyError: '([A-Z][A-Z0-9_]+)'")
_NO_SERVER = re.compile(r"(?i)refused|connect")
_PORT = re.compile(
    r"(?i)(?:localhost|127\.0\.0\.1|::1\]?)[\"']?(?::|,\s*)(\d{2,5})\b|port[\"']?[ =:]+[\"']?(\d{2,5})\b"
)
_NOT_FOUND = re.compile(r"No such file or directory: '([^']+)'|([\w.+/-]+): (?:command )?not found|socket \"(/[^\"]+)")
_WHICH = re.compile(r"which\([\"']([\w.+-]+)[\"']\)")
_SANDBOX_HOME = re.compile(r"^/.*/s/home(?=/)")


@dataclass(frozen=True)
class NeedFinder:
    project: Project
    env: Mapping[str, str]

    def given(self, needs: Iterable[Need]) -> Project:
        """The project with these in its `environment`."""
        needs, config = list(needs), self._config
        inherit = (*config.inherit, *(need for need in needs if isinstance(need, str)))
        ports = (*config.ports, *(need for need in needs if isinstance(need, int)))
        return replace(
            self.project, environment=Environment.of(replace(config, inherit=inherit, ports=ports), self.env)
        )

    def named(self, errors: list[str]) -> list[Need]:
        """The variables of this machine and the ports that errors name."""
        ports = self._ports(error for error in errors if _NO_SERVER.search(error))
        messages = "\n".join(error.partition(": ")[2] for error in errors)  # without the test's name
        return [*self._variables_in(messages), *ports]

    def suspected(self) -> list[Need]:
        """The variables of this machine and the ports that the source names. A test may need them without saying so."""
        variables = {*self._variables_in(self._source), *filter(_READ_BY_LIBRARIES.fullmatch, self._withheld)}
        values = {name: self.env[name] for name in variables} | self.project.environment.variables
        return [
            *sorted(variables),
            *self._ports([self._source, *(f"{name}={value}" for name, value in values.items())]),
        ]

    def unset(self, errors: list[str]) -> list[str]:
        """The variables that errors miss, and that this machine does not have either."""
        names = sorted({name for error in errors for name in _MISSING_KEY.findall(error)} - set(self.env))
        return [name for name in names if re.search(rf"environ\[[\"']{name}[\"']\]", self._source)]

    def unseen(self, errors: list[str], *, guess: bool) -> list[str]:
        """The programs and files of this machine that errors miss. With `guess`, also programs the source looks for."""
        missed = ["".join(found) for error in errors for found in _NOT_FOUND.findall(error)]
        names = dict.fromkeys([*missed, *(_WHICH.findall(self._source) if guess else ())])
        return [path for path in map(self._on_this_machine, names) if path]

    def _on_this_machine(self, name: str) -> str | None:
        if "/" in name:
            path = _SANDBOX_HOME.sub(lambda _: self.env.get("HOME", "~"), name)
            return path if os.path.isabs(path) and os.path.exists(path) else None
        inside = shutil.which(name, path=f"{self.project.interpreter.executable.parent}:{SYSTEM_PATH}")
        return None if inside else shutil.which(name, path=self.env.get("PATH"))

    def _variables_in(self, text: str) -> Iterator[str]:
        words = set(re.findall(r"\w+", text))
        # Libraries for settings read DATABASE_URL for a field `database_url`.
        return (name for name in self._withheld if name in words or ("_" in name and name.lower() in words))

    def _ports(self, texts: Iterable[str]) -> list[int]:
        ports = {int("".join(found)) for text in texts for found in _PORT.findall(text)}
        return sorted(port for port in ports - set(self._config.ports) if 0 < port < 1 << 16)

    @cached_property
    def _withheld(self) -> list[str]:
        names = set(self.env) - {*self._config.variables, *self._config.inherit, *_SET_IN_THE_SANDBOX, "_"}
        return sorted(name for name in names if is_allowed(name) and masked(self.env[name], self.env) == self.env[name])

    @property
    def _config(self) -> EnvironmentConfig:
        return self.project.environment.config

    @cached_property
    def _source(self) -> str:
        return "\n".join(read_text(self.project.tree / path) for path in self.project.python_files)
