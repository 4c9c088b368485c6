"""Whether two commits have their tests run in different ways."""

from contextlib import suppress
from pathlib import PurePosixPath

from heldout.config import CONFIG_FILE, Config, committed_config, parse_config
from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.project.pytest_settings import SETTINGS_FILES, pytest_settings


def settings_differ(repo: Repo, old: str, new: str, path: str) -> bool:
    """Whether one file tells pytest, or heldout's runs of it, something else in each commit."""
    name = PurePosixPath(path).name
    if path == repo.in_project(CONFIG_FILE):
        was, now = _config(repo, old), _config(repo, new)
        if not (was and now):
            return False
        return (was.environment, was.mutation.pytest_args) != (now.environment, now.mutation.pytest_args)
    if name not in SETTINGS_FILES:
        return False
    return pytest_settings(name, repo.read(old, path)) != pytest_settings(name, repo.read(new, path))


def pytest_args_at(repo: Repo, commit: str, otherwise: tuple[str, ...]) -> tuple[str, ...]:
    config = _config(repo, commit)
    return config.mutation.pytest_args if config else otherwise


def _config(repo: Repo, commit: str) -> Config | None:
    with suppress(UsageError):  # the change may be the one that mends it
        return parse_config(committed_config(repo, commit))
    return None
