"""Whether this is a CI job, whose output may be public."""

from collections.abc import Mapping

from heldout.errors import UsageError


def in_ci(env: Mapping[str, str]) -> bool:
    return any(env.get(name, "").lower() not in ("", "0", "false") for name in ("CI", "GITHUB_ACTIONS"))


def refuse_in_ci(env: Mapping[str, str], what: str, instead: str = "Run it on your own machine.") -> None:
    """Refuse, in CI, a command or an option that prints hidden cases."""
    if in_ci(env):
        raise UsageError(f"{what} is refused in CI, as it prints hidden cases to a log that others read. {instead}")
