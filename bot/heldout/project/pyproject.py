"""What a project's pyproject.toml says."""

import glob
import os
import tomllib
from pathlib import Path
from typing import Any

from heldout.errors import UsageError
from heldout.model.text import read_text


def read_pyproject(root: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(root / "pyproject.toml"))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{os.path.relpath(root / 'pyproject.toml')} is not valid TOML: {error}.") from None


def workspace_members(root: Path) -> list[Path]:
    """The folders of a uv workspace's members, if `root` is the root of one."""
    workspace = read_pyproject(root).get("tool", {}).get("uv", {}).get("workspace", {})
    members, excluded = (
        {root / found for pattern in workspace.get(key, ()) for found in glob.glob(pattern, root_dir=root)}
        for key in ("members", "exclude")
    )
    return sorted(folder for folder in members - excluded - {root} if (folder / "pyproject.toml").is_file())
