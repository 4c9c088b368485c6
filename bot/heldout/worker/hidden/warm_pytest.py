"""The part of pytest's start that is the same for every file, done once in the process that forks for each."""

import importlib
from pathlib import Path
from types import ModuleType
from typing import Any

from _pytest import config, fixtures

from . import plugin, pytest_file  # noqa: F401


def warm_up() -> None:
    for name in pytest_file.IMPORTED_LATE:
        importlib.import_module(name)
    made = config.get_config(["-p", "no:cacheprovider"])
    _skip_search_for_fixtures([each for each in made.pluginmanager.get_plugins() if isinstance(each, ModuleType)])
    make = config.get_config

    def first_config(args: Any = None, plugins: Any = None, **options: Any) -> config.Config:
        config.get_config = make  # for a test that starts pytest itself
        made.invocation_params = config.Config.InvocationParams(args=args or (), plugins=plugins, dir=Path.cwd())
        return made

    config.get_config = first_config


def _skip_search_for_fixtures(modules: list[ModuleType]) -> None:
    """Much of a short run goes on searching pytest's own modules for fixtures, which few of them have."""
    bare = {id(module) for module in modules if not any(map(fixtures.getfixturemarker, vars(module).values()))}
    search = fixtures.FixtureManager.parsefactories

    def search_unless_bare(*arguments: Any, **options: Any) -> None:
        if bare.isdisjoint(map(id, (*arguments, *options.values()))):
            search(*arguments, **options)

    fixtures.FixtureManager.parsefactories = search_unless_bare  # type: ignore[method-assign]
