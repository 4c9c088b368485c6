"""The environment variables that no code of a project may see."""

import re
from collections.abc import Mapping

_SECRET = re.compile(r"HELDOUT_.*|GITHUB_TOKEN|GH_TOKEN|VAULT_TOKEN|ACTIONS_.*|INPUT_.*")
_CREDENTIAL = re.compile(r".*_(KEY|KEY_FILE|TOKEN)")


def without_secrets(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not _SECRET.fullmatch(name)}


def credentials(env: Mapping[str, str]) -> list[str]:
    """The keys and tokens that heldout or its job was given."""
    return [value for name, value in env.items() if value and _SECRET.fullmatch(name) and _CREDENTIAL.fullmatch(name)]
