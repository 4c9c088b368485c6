"""Brings a database to the base's schema, fills it, and applies the new migrations."""

import importlib
import os
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

from ..hidden.start import Connection
from .rows import django_tables, fill

Data = dict[str, Any]
_load: Any = importlib.import_module


def main() -> None:
    connection = Connection()
    plan, root = connection.receive(), os.getcwd()
    sys.path[:0] = map(os.path.abspath, plan["roots"])
    paths = {os.path.realpath(path): path for path in plan["paths"]}
    said: Data = {}
    try:
        (_with_django if plan["migrator"] == "django" else _with_alembic)(plan, set(paths), said)
    except BaseException as error:
        files = [os.path.realpath(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
        if own := next((each for each in [*files, getattr(error, "filename", None)] if each in paths), None):
            said |= {"is_ready": True, "failed_at": own}  # even if it only fails to load
        cause = getattr(error, "orig", None) or error  # without the statement's parameters
        said["error"] = f"{type(error).__name__}: {str(cause).strip()}".replace(f"{root}/", "")
    connection.send(**said | {"failed_at": paths.get(said.get("failed_at", ""))})
    os._exit(0)


def _with_django(plan: Data, new: set[str], said: Data) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = plan["settings"] or os.environ["DJANGO_SETTINGS_MODULE"]
    _load("django").setup()
    connection = _load("django.db").connection
    name = connection.creation._create_test_db(0, True)
    connection.close()
    connection.settings_dict["NAME"] = name
    said["database"] = connection.vendor
    executor = _load("django.db.migrations.executor").MigrationExecutor(connection)
    graph = executor.loader.graph
    files = {key: os.path.realpath(sys.modules[each.__module__].__file__ or "") for key, each in graph.nodes.items()}
    later = {each for key in files if files[key] in new for each in graph.backwards_plan(key)}
    order = dict.fromkeys(each for leaf in graph.leaf_nodes() for each in graph.forwards_plan(leaf))
    state = executor.migrate([], [(graph.nodes[key], False) for key in order if key not in later])

    def execute(sql: str) -> Any:
        (cursor := connection.cursor()).execute(sql)
        return cursor

    altered = django_tables(state.apps.get_models(), plan["names"])
    said |= {"rows": fill(execute, plan["states"], connection.vendor, altered), "is_ready": True}
    if conflicts := executor.loader.detect_conflicts():
        raise RuntimeError(f"conflicting migrations, which `migrate` refuses: {conflicts}")
    for key in (key for key in order if key in later):
        said["failed_at"] = files[key]
        state = executor.migrate([], [(graph.nodes[key], False)], state)
    said.pop("failed_at", None)


def _with_alembic(plan: Data, new: set[str], said: Data) -> None:
    sqlalchemy, command = _load("sqlalchemy"), _load("alembic.command")
    config, script = _alembic_scripts(plan)
    database = os.path.join(tempfile.mkdtemp(), "migrated.db")

    def connecting(dialect: Any, record: Any, arguments: list[Any], options: Data) -> None:
        if dialect.name == "sqlite":  # the project's own file may be at any revision
            arguments[:1] = [database]

    sqlalchemy.event.listen(sqlalchemy.engine.Engine, "do_connect", connecting)
    old = [each for each in script.walk_revisions() if os.path.realpath(each.path) not in new]
    heads = [each.revision for each in old if each.nextrev.isdisjoint(other.revision for other in old)]
    for head in heads:
        command.upgrade(config, head)

    def filling(revision: Any, context: Any) -> list[Any]:
        said["database"] = name = context.dialect.name
        with context.connection.engine.connect() as connection:
            connection.execution_options(no_parameters=True, isolation_level="AUTOCOMMIT")
            tables = sqlalchemy.inspect(connection).get_table_names()
            altered = [each for each in tables if each.lower() in plan["names"]]
            if name == "sqlite":
                connection.exec_driver_sql("PRAGMA foreign_keys = ON")
            said["rows"] = fill(connection.exec_driver_sql, plan["states"], name, altered)
            connection.invalidate()  # so that no migration gets it, with those settings
        return []

    with _load("alembic.runtime.environment").EnvironmentContext(config, script, fn=filling, destination_rev="heads"):
        script.run_env()
    said["is_ready"] = True
    command.upgrade(config, "head" if len(heads) == 1 and len(script.get_bases()) == 1 else "heads")


def _alembic_scripts(plan: Data) -> tuple[Any, Any]:
    folder = Path(plan["paths"][0]).resolve().parent
    folder = next((each for each in folder.parents if (each / "env.py").is_file()), folder.parent)
    if "current_app" in (folder / "env.py").read_text():  # Flask-Migrate's
        flask = _load("flask.cli")
        flask.load_dotenv()
        flask.ScriptInfo().load_app().app_context().push()
    file = Path(plan["config"]).resolve() if plan["config"] else None
    if file and file.parent != folder:
        os.chdir(file.parent)
    config = _load("alembic.config").Config(file and str(file))
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config, _load("alembic.script").ScriptDirectory.from_config(config)
