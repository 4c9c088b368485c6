"""The names of the environment variables that no code of a project may see."""

import re

SECRET_NAME = re.compile(r"HELDOUT_.*|GITHUB_TOKEN|GH_TOKEN|VAULT_TOKEN|ACTIONS_.*|INPUT_.*")
