"""The one place that decides how far a project's code is kept from the machine."""

import os
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path

from heldout.ci import in_ci
from heldout.errors import MeasureError, UsageError
from heldout.sandbox import bubblewrap
from heldout.sandbox.secrets import credentials

_ADVICE = "On your own machine, --no-sandbox runs the code without one."
_ADVICE_IN_CI = (
    "On GitHub, use `runs-on: ubuntu-24.04` or later, with no `container:`. ubuntu-22.04's bubblewrap is too old, "
    "and a container forbids the namespaces that it needs."
)


class Isolation(Enum):
    SANDBOX = "sandbox"  # sees only the system, the interpreter and its copy of the tree; no network, no secrets
    MOUNTS = "mounts"  # trusted code: sees the whole machine, with its copy of the tree at the checkout's path
    NONE = "none"  # no bubblewrap: the copy is used from where it lies

    def required(self) -> "Isolation":
        """Itself, if this machine offers it."""
        if self is Isolation.SANDBOX and (problem := sandbox_problem()):
            raise MeasureError(f"No sandbox: {problem}. {_ADVICE_IN_CI if in_ci(os.environ) else _ADVICE}")
        return self


class Need(Enum):
    """When a command wants the sandbox. It always does in CI, and beside a key or a token."""

    NEAR_SECRETS = auto()
    WHERE_IT_WORKS = auto()
    ALWAYS = auto()


def choose_isolation(env: Mapping[str, str], need: Need = Need.NEAR_SECRETS, *, no_sandbox: bool = False) -> Isolation:
    """The sandbox where it is wanted, even if it does not work here. Otherwise the best that this machine offers."""
    if no_sandbox and in_ci(env):
        raise UsageError("--no-sandbox is refused in CI, where the code may be anyone's. Install bubblewrap.")
    needed = need is Need.ALWAYS or (need is Need.WHERE_IT_WORKS and not sandbox_problem())
    if not no_sandbox and (needed or in_ci(env) or credentials(env)):
        return Isolation.SANDBOX
    return Isolation.NONE if bubblewrap.failure(*bubblewrap.mounts_command((), Path("/"))) else Isolation.MOUNTS


def sandbox_problem() -> str | None:
    """Why there is no sandbox on this machine, or None if there is one."""
    return bubblewrap.failure(*bubblewrap.sandbox_command((), Path("/")))
