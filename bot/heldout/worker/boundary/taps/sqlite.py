"""sqlite3's trace, for the connections that no other tap sees."""

import functools
import sys
from typing import Any

from ..watch import BoundaryWatch

_TAPPED_ABOVE = ("sqlalchemy", "django", "coverage")


def install(watch: BoundaryWatch, sqlite3: Any) -> None:
    connect = sqlite3.connect

    @functools.wraps(connect)
    def tapped(*arguments: Any, **options: Any) -> Any:
        connection, is_in_transaction = connect(*arguments, **options), False

        def trace(sql: str) -> None:
            nonlocal is_in_transaction
            word = sql.strip().rstrip(";").upper()
            if word.startswith(("BEGIN", "COMMIT", "END")) or word == "ROLLBACK":
                is_in_transaction = word.startswith("BEGIN")
            watch.query("sqlite", sql, needs_commit=is_in_transaction)

        if not sys._getframe(1).f_globals.get("__name__", "").startswith(_TAPPED_ABOVE):
            connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = sqlite3.dbapi2.connect = tapped
