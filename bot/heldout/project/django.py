"""What a Django project that uses Django's own test runner lacks before pytest can run its tests."""

import re
from pathlib import Path

from heldout.model.text import read_text

PLUGIN = "pytest-django"
_SETTINGS = re.compile(r"DJANGO_SETTINGS_MODULE[\"'\]]+\s*[,=]\s*[\"']([\w.]+)[\"']")
_SET_UP = re.compile(r"DJANGO_SETTINGS_MODULE|--ds\b|django\.setup\(|settings\.configure\(")
_NOT_SET_UP = re.compile(r"settings are not configured|AppRegistryNotReady|Apps aren't loaded yet")
# pytest reads only the first of these that has its section.
_SECTIONS = (
    ("pytest.toml", "[pytest]"),
    ("pytest.ini", "[pytest]"),
    (".pytest.ini", "[pytest]"),
    ("pyproject.toml", "[tool.pytest.ini_options]"),
    ("pyproject.toml", "[tool.pytest]"),
    ("tox.ini", "[pytest]"),
    ("setup.cfg", "[tool:pytest]"),
)


def django_advice(root: Path, error: str = "") -> str:
    """The lines that a project with a `manage.py` needs. Empty if pytest is set up and `error` does not deny that."""
    if (manage := _manage_file(root)) is None:
        return ""
    name, header, section = _pytest_section(root)
    options = _missing_options(root, manage, section)
    if not options:
        lacks_plugin = _NOT_SET_UP.search(error)
        return f"Django was not set up for the tests. Install {PLUGIN} beside pytest." if lacks_plugin else ""
    lines = [f"{key} = {_written(words, key, name)}" for key, words in options.items()]
    advice = f"This Django project is not set up for pytest, which heldout runs. Install {PLUGIN}, and have in {name}:"
    return "\n    ".join([advice, header, *lines])


def django_variables(root: Path) -> dict[str, str]:
    """The variables that set Django up for hidden cases, which read no pytest configuration of the project's."""
    section = _pytest_section(root)[2]
    chosen = re.search(r"(?:DJANGO_SETTINGS_MODULE|--ds)[ =\"']+([\w.]+)", section)
    if (manage := _manage_file(root)) is None:  # a reusable app has none
        return {"DJANGO_SETTINGS_MODULE": chosen[1]} if chosen else {}
    settings = [chosen[1]] if chosen else _missing_options(root, manage, section).get("DJANGO_SETTINGS_MODULE")
    if not settings:  # a conftest.py chooses them, and a variable could overrule it
        return {}
    return {"DJANGO_SETTINGS_MODULE": settings[0]} | (
        {} if manage.parent == root else {"PYTHONPATH": manage.parent.name}
    )


def settings_files(root: Path) -> list[Path]:
    """The settings that manage.py chooses, and those beside them in a package of settings."""
    if (manage := _manage_file(root)) is None:
        return []
    module = manage.parent / _settings(manage).replace(".", "/")
    package = module.parent if module.parent.name == "settings" else module
    return [module.with_suffix(".py"), *sorted(package.glob("*.py"))]


def _manage_file(root: Path) -> Path | None:
    return next(filter(_settings, (root / "manage.py", *sorted(root.glob("*/manage.py")))), None)


def _pytest_section(root: Path) -> tuple[str, str, str]:
    """The file that configures pytest, and its section's header and text."""
    sections = ((name, header) for name, header in _SECTIONS if header in _text(root / name))
    name, header = next(sections, ("pytest.ini", "[pytest]"))
    return name, header, _text(root / name).partition(header)[2].partition("\n[")[0]


def _text(file: Path) -> str:
    return "" if file.is_symlink() else read_text(file)  # a pull request's link could lead anywhere


def _settings(manage: Path) -> str:
    found = _SETTINGS.search(_text(manage))
    return found[1] if found else ""


def _missing_options(root: Path, manage: Path, section: str) -> dict[str, list[str]]:
    options = {}
    others = (root / ".heldout.yml", root / "conftest.py", *root.glob("*/conftest.py"), *root.glob("*/*/conftest.py"))
    if not any(_SET_UP.search(text) for text in (section, *map(_text, others))):
        options["DJANGO_SETTINGS_MODULE"] = [_settings(manage)]
        if manage.parent != root and "pythonpath" not in section:
            options["pythonpath"] = [manage.parent.name]
    unseen = (path for pattern in ("*/tests.py", "*/*/tests.py") for path in manage.parent.glob(pattern))
    if "python_files" not in section and any("def test" in _text(path) for path in unseen):
        options["python_files"] = ["tests.py", "test_*.py", "*_test.py", "*_tests.py"]
    return options


def _written(words: list[str], key: str, file: str) -> str:
    if not file.endswith(".toml"):
        return " ".join(words)
    quoted = ", ".join(f'"{word}"' for word in words)
    return quoted if key == "DJANGO_SETTINGS_MODULE" else f"[{quoted}]"
