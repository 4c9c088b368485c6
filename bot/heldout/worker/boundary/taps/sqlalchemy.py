"""SQLAlchemy's events, for every engine."""

from typing import Any

from ..watch import BoundaryWatch


def install(watch: BoundaryWatch, sqlalchemy: Any) -> None:
    def executing(connection: Any, cursor: Any, sql: str, values: Any, context: Any, is_many: bool) -> None:
        is_automatic = connection.get_execution_options().get("isolation_level") == "AUTOCOMMIT"
        for row in values if is_many and isinstance(values, list) else [values]:
            watch.query(connection.dialect.name, sql, row, needs_commit=not is_automatic)

    sqlalchemy.event.listen(sqlalchemy.engine.Engine, "before_cursor_execute", executing)
    sqlalchemy.event.listen(sqlalchemy.engine.Engine, "commit", lambda connection: watch.query("", "COMMIT"))
