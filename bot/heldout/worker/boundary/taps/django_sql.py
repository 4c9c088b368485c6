"""The cursor through which Django sends every query."""

from typing import Any

from ..watch import BoundaryWatch


def install(watch: BoundaryWatch, utils: Any) -> None:
    execute = utils.CursorWrapper._execute_with_wrappers

    def tapped(cursor: Any, sql: str, values: Any, many: bool, executor: Any) -> Any:
        watch.query(cursor.db.vendor, str(sql), () if many else values or ())
        return execute(cursor, sql, values, many, executor)

    utils.CursorWrapper._execute_with_wrappers = tapped
