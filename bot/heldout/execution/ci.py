"""Whether this is a CI job, whose output may be public."""

from collections.abc import Mapping


def in_ci(env: Mapping[str, str]) -> bool:
    return any(env.get(name, "").lower() not in ("", "0", "false") for name in ("CI", "GITHUB_ACTIONS"))
