"""The one place that decides how far a project's code is kept from the machine."""

import os
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path

from heldout.ci import in_ci
from heldout.errors import MeasureError, UsageError
from heldout.sandbox import bubblewrap, landlock
from heldout.sandbox.secrets import credentials

WRITE_ADVICE = "Write to a temporary folder ($TMPDIR) instead or, on your own machine, pass --no-sandbox"
_ADVICE = "On your own machine, --no-sandbox runs the code without one."
_ADVICE_IN_CI = (
    "On GitHub, use `runs-on: ubuntu-24.04` or later, with no `container:`. ubuntu-22.04's bubblewrap is too old, "
    "and a container forbids the namespaces that it needs."
)


class Isolation(Enum):
    SANDBOX = "sandbox"  # sees only the system, the interpreter and its copy of the tree; no network, no secrets
    # The rest see the machine, with its network and the user's variables. These two write only to their own folders.
    READ_ONLY = "read-only"  # by bubblewrap
    LANDLOCK = "landlock"
    # These two have the user's rights.
    MOUNTS = "mounts"  # bubblewrap only puts the copy in place
    NONE = "none"

    @property
    def confines_writes(self) -> bool:
        return self not in (Isolation.MOUNTS, Isolation.NONE)

    @property
    def uses_bubblewrap(self) -> bool:
        """If so, the copy stands at the checkout's path, and no process outlives heldout."""
        return self not in (Isolation.LANDLOCK, Isolation.NONE)

    def required(self) -> "Isolation":
        """Itself, if this machine offers it."""
        if self is Isolation.SANDBOX and (problem := sandbox_problem()):
            raise MeasureError(f"No sandbox: {problem}. {_ADVICE_IN_CI if in_ci(os.environ) else _ADVICE}")
        if self is Isolation.LANDLOCK and (problem := landlock.failure()):
            raise MeasureError(
                f"Nothing here can keep a mutant from changing your files: {sandbox_problem()}, and {problem}. "
                "--no-sandbox runs the code with your own rights."
            )
        return self


class Need(Enum):
    """When a command wants the sandbox. It always does in CI, and beside a key or a token."""

    NEAR_SECRETS = auto()
    WHERE_IT_WORKS = auto()
    ALWAYS = auto()


def choose_isolation(
    env: Mapping[str, str], need: Need = Need.NEAR_SECRETS, *, no_sandbox: bool = False, is_advice: bool = False
) -> Isolation:
    """The sandbox where it is wanted, and otherwise confined writes. `required` says if the machine has neither.

    A command that only `is_advice` to the code's own author does without the sandbox where there is none, unless one
    of heldout's keys is at hand.
    """
    if no_sandbox and in_ci(env):
        raise UsageError("--no-sandbox is refused in CI, where the code may be anyone's. Install bubblewrap.")
    if no_sandbox:
        return unconfined()
    needed = need is Need.ALWAYS or (need is Need.WHERE_IT_WORKS and not sandbox_problem())
    has_a_key = credentials({name: value for name, value in env.items() if name.startswith("HELDOUT_")})
    if (needed or in_ci(env) or credentials(env)) and (has_a_key or not is_advice or not sandbox_problem()):
        return Isolation.SANDBOX
    return Isolation.LANDLOCK if _read_only_problem() else Isolation.READ_ONLY


def unconfined() -> Isolation:
    """The user's own rights: for code that someone wrote, or where the user has asked for it."""
    return Isolation.NONE if bubblewrap.failure(*bubblewrap.mounts_command((), Path("/"))) else Isolation.MOUNTS


def can_confine() -> bool:
    """Whether this machine has a way to confine writes."""
    return not (_read_only_problem() and landlock.failure())


def _read_only_problem() -> str | None:
    return bubblewrap.failure(*bubblewrap.read_only_command((), Path("/")))


def sandbox_problem() -> str | None:
    """Why there is no sandbox on this machine, or None if there is one."""
    return bubblewrap.failure(*bubblewrap.sandbox_command((), Path("/")))
