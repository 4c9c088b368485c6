"""The `environment` section."""

import re
from dataclasses import dataclass, field, replace
from typing import Annotated

from annotated_types import Ge, Gt, Le, MaxLen

from heldout.config.section import Section
from heldout.model.secret_names import SECRET_NAME

_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_LONGEST_VALUE = 100_000  # Linux starts no program that is given a string of 128 KiB
_Ports = Annotated[tuple[Annotated[int, Ge(1), Le(65_535)], ...], MaxLen(100)]


@dataclass(frozen=True)
class EnvironmentConfig(Section):
    """What the project's code needs, wherever heldout runs it."""

    variables: dict[str, object] = field(default_factory=dict)
    """Environment variables. Each value is taken as it is written."""
    inherit: tuple[str, ...] = ()
    """Names of variables to take from heldout's own environment. Every pull request can read them."""
    setup: str | None = None
    """A shell command that runs in the project's root before the tests. Servers that it starts stay up."""
    reset: str | None = None
    """A shell command that brings `setup`'s servers back to how it left them, between files of hidden cases."""
    setup_timeout: Annotated[float, Gt(0), Le(86_400)] = 120
    """Seconds that `setup` may take, and `reset`."""
    ports: _Ports = ()
    """Ports of this machine's loopback that the public tests can reach from the sandbox."""
    hidden_ports: _Ports = ()
    """Those of `ports` that hidden cases can reach too. Their servers get to see hidden inputs."""
    exclude: tuple[str, ...] = ()
    """Files, folders or globs to leave out of the project's copies. Committed Python files always stay."""

    def __post_init__(self) -> None:
        for name in (*self.variables, *self.inherit):
            if not _NAME.fullmatch(name):
                raise ValueError(f"`{name}` is not the name of a variable")
        for name in filter(SECRET_NAME.fullmatch, self.inherit):
            raise ValueError(f"`inherit` cannot name {name}: no code of the project may see a key or a token")
        for name, value in {**self.variables, "`setup`": self.setup or "", "`reset`": self.reset or ""}.items():
            if isinstance(value, list | dict) or "\0" in str(value) or len(str(value).encode()) > _LONGEST_VALUE:
                raise ValueError(f"{name} should be text of at most {_LONGEST_VALUE:,} bytes, with no zero byte")
        if self.reset and not self.setup:
            raise ValueError("`reset` is for the servers that `setup` starts, and there is no `setup`")
        for port in sorted(set(self.hidden_ports) - set(self.ports)):
            raise ValueError(f"`hidden_ports` has {port}, which is not among `ports`")

    @property
    def access(self) -> "EnvironmentConfig":
        """The settings that open the sandbox to the machine, which are among the rules. The rest are defaults."""
        return EnvironmentConfig().with_access_of(self)

    def with_access_of(self, trusted: "EnvironmentConfig") -> "EnvironmentConfig":
        return replace(self, inherit=trusted.inherit, ports=trusted.ports, hidden_ports=trusted.hidden_ports)
