"""Applying new migrations to the base's schema, filled with rows that the base's tests wrote."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from heldout.behaviour.budget import open_copy_until
from heldout.behaviour.suite import ENDING_SECONDS, OVERRUN, talk_to
from heldout.deadline import Deadline
from heldout.hidden.run.fixtures import configured_paths
from heldout.model.migrations import MigrationTrial
from heldout.model.text import shorten
from heldout.mutation.removed.kinds import name_of
from heldout.project.copy import reusing_servers
from heldout.project.django import django_variables
from heldout.project.migrations import Migrator
from heldout.project.project import Project
from heldout.project.syntax_trees import parsed
from heldout.sandbox.channel import Message, WorkerLost
from heldout.worker import WorkerModule

_FOR_ROWS = 0.25  # of the time
_LONGEST_FAILURE = 400
_NAMES_ITS_TABLE_SECOND = re.compile(r"(create|drop)_(index|\w*constraint|\w+_key)|get_model")
_NAMES_ITS_TABLE_FIRST = re.compile(r"\w+_column|\w+_table|bulk_insert|table")
_IN_SQL = re.compile(r"""(?i)\b(?:update|table|from)\s+["`]?(\w+)""")
# Rows of two tests may be alike where no real data would be.
_OF_DUPLICATES = re.compile(r"(?i)unique|duplicate")


def try_migrations(
    base: Project,
    merged: Project,
    migrator: Migrator,
    files: Mapping[str, bytes],
    pytest_args: Sequence[str],
    deadline: Deadline,
) -> MigrationTrial:
    """The merge's code runs them, on the servers of the base's `setup`."""
    names = sorted({name.lower() for content in files.values() for name in _altered(parsed(content))})
    with reusing_servers(base, is_tidy=True) as base:
        written = _written_rows(base, migrator, names, pytest_args, deadline) if names else {}
        states = written["states"] if isinstance(written.get("states"), list) else []
        variables = django_variables(merged.root)
        plan = {
            "migrator": migrator,
            "paths": sorted(files),
            "names": names,
            "settings": written.get("settings") or variables.get("DJANGO_SETTINGS_MODULE"),
            "roots": [*configured_paths(merged.root), variables.get("PYTHONPATH", ".")],
            "config": _alembic_config(merged, min(files)),
        }
        merged = replace(merged, pool=base.pool)
        trial = _applied(merged, plan | {"states": states}, deadline)
        if states[1:] and _OF_DUPLICATES.search(trial.failure or ""):
            return _applied(merged, plan | {"states": states[:1]}, deadline)
        return trial


def _altered(tree: ast.Module) -> Iterator[str]:
    """The tables or models that a migration names, less what only its way back does."""
    forwards = (each for each in tree.body if getattr(each, "name", "") != "downgrade")
    for call in (node for each in forwards for node in ast.walk(each) if isinstance(node, ast.Call)):
        name = name_of(call)
        given = {each.arg: each.value for each in call.keywords}
        at = 1 if _NAMES_ITS_TABLE_SECOND.fullmatch(name) else 0 if _NAMES_ITS_TABLE_FIRST.fullmatch(name) else None
        named = [given.get("model_name"), given.get("table_name"), *(call.args[at : at + 1] if at is not None else ())]
        named += [given.get("name"), given.get("old_name")] if re.search("Model|Together", name) else []
        if name not in ("create_table", "CreateModel"):
            yield from (each.value for each in named if isinstance(each, ast.Constant) and isinstance(each.value, str))
        if name in ("execute", "RunSQL"):
            yield from _IN_SQL.findall(ast.unparse(call).replace("\\n", " "))


def _alembic_config(project: Project, path: str) -> str | None:
    """The nearest one around the migration."""
    files = (folder / "alembic.ini" for folder in PurePosixPath(path).parents)
    return next((str(file) for file in files if (project.root / file).is_file()), None)


def _written_rows(
    base: Project, migrator: Migrator, names: list[str], pytest_args: Sequence[str], deadline: Deadline
) -> Message:
    with open_copy_until(base, deadline) as copy, talk_to(copy, WorkerModule.MIGRATION_ROWS, 0) as channel:
        seconds = _FOR_ROWS * deadline.left
        plan = {"migrator": migrator, "names": names, "pytest_args": pytest_args, "seconds": seconds}
        return channel.ask(plan | {"most_seconds": OVERRUN * seconds}, OVERRUN * seconds + ENDING_SECONDS)


def _applied(merged: Project, plan: Message, deadline: Deadline) -> MigrationTrial:
    paths = tuple(plan["paths"])
    with open_copy_until(merged, deadline) as copy, talk_to(copy, WorkerModule.MIGRATION, 0) as channel:
        try:
            said = channel.ask(plan, deadline.left)
        except WorkerLost:
            return MigrationTrial(paths, not_tried="Its process ended with no result.")
    error = shorten(_text(said.get("error")), _LONGEST_FAILURE)
    if said.get("is_ready") is not True:
        return MigrationTrial(paths, not_tried=f"The base's schema could not be built: {error.partition(chr(10))[0]}")
    rows = said["rows"] if isinstance(said.get("rows"), dict) else {}
    return MigrationTrial(
        paths,
        _text(said.get("database"))[:20],
        sum(each for each in rows.values() if type(each) is int),
        tuple(name[:80] for name, count in rows.items() if not count),
        error or None,
        said["failed_at"] if said.get("failed_at") in paths else None,
    )


def _text(given: Any) -> str:
    return given if isinstance(given, str) else ""
