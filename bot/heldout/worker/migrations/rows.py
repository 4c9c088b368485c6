"""A table's rows as SQL literals, which any driver takes and each database casts to its columns' types."""

import contextlib
import json
from collections.abc import Callable, Collection, Iterable
from typing import Any

Row = dict[str, str]
Tables = dict[str, list[Row]]
_MOST_ROWS, _LONGEST = 100, 10_000


def quoted(name: str, database: str) -> str:
    mark = "`" if database in ("mysql", "mariadb") else '"'
    return mark + name.replace(mark, mark * 2) + mark


def read_tables(cursor: Any, names: Iterable[str], database: str) -> Tables:
    tables = {}
    for name in names:
        cursor.execute(f"SELECT * FROM {quoted(name, database)} LIMIT {_MOST_ROWS}")
        columns = [each[0] for each in cursor.description]
        rows = ([_literal(value, database) for value in row] for row in cursor.fetchall())
        tables[name] = [dict(zip(columns, row, strict=True)) for row in rows if sum(map(len, row)) < _LONGEST]
    return {name: rows for name, rows in tables.items() if rows}


def _literal(value: Any, database: str) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, (bytes, memoryview)):
        return f"'\\x{value.hex()}'" if database == "postgresql" else f"X'{value.hex()}'"
    text = (
        json.dumps(value, default=str)
        if isinstance(value, (dict, list))
        else str(int(value) if type(value) is bool else value)
    )
    return "'" + text.replace("'", "''") + "'"


def fill(
    execute: Callable[[str], Any], states: list[Tables], database: str, altered: Collection[str]
) -> dict[str, int]:
    """Insert the rows that the schema takes, each in its own transaction. Gives the count of each altered table."""
    waiting = [(name, row) for tables in states for name, rows in tables.items() for row in rows]
    earlier = 0
    while earlier != len(waiting):  # a row may need one that comes later
        earlier, waiting = len(waiting), [each for each in waiting if not _insert(execute, *each, database)]
    for name in {name for tables in states for name in tables} if database == "postgresql" else ():
        with contextlib.suppress(Exception):  # or a row that a migration adds would get an id that is taken
            table = quoted(name, database)
            execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
    return {name: execute(f"SELECT count(*) FROM {quoted(name, database)}").fetchone()[0] for name in sorted(altered)}


def _insert(execute: Callable[[str], Any], table: str, row: Row, database: str) -> bool:
    columns = ", ".join(quoted(name, database) for name in row)
    # A list was read from an array, or from JSON.
    as_arrays = [
        f"'{{{each[2:-2]}}}'" if each.startswith("'[") and each.endswith("]'") else each for each in row.values()
    ]
    for values in dict.fromkeys([", ".join(row.values()), ", ".join(as_arrays)]):
        with contextlib.suppress(Exception):
            execute(f"INSERT INTO {quoted(table, database)} ({columns}) VALUES ({values})")
            return True
    return False


def django_tables(models: Iterable[Any], names: Collection[str]) -> set[str]:
    return {each._meta.db_table for each in models if {each._meta.model_name, each._meta.db_table} & set(names)}
