"""pytest's settings, in whichever file a project keeps them."""

import configparser
import tomllib
from typing import Any

from heldout.model.text import as_text

SETTINGS_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


def pytest_settings(name: str, content: bytes | None) -> dict[str, Any] | None:
    """None if pytest would pass the file over. One that is pytest's own counts even if it is empty."""
    if content is None or name not in SETTINGS_FILES:
        return None
    try:
        if name.endswith(".toml"):
            tables = tomllib.loads(as_text(content))
            table = tables.get("tool", tables).get("pytest", {})
            found = dict(table.get("ini_options", table))
        else:
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(as_text(content))
            section = "tool:pytest" if name == "setup.cfg" else "pytest"
            found = dict(parser[section]) if section in parser else {}
    except (ValueError, TypeError, AttributeError, configparser.Error):
        return {"unreadable": content}
    return found if found or "pytest" in name else None
