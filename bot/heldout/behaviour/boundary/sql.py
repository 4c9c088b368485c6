"""What the merge's queries have lost of the base's. How a query is spelled, and what it selects, does not count."""

import contextlib
import functools
import itertools
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlglot
from sqlglot import exp

from heldout.behaviour.boundary.mismatches import How, Mismatch, between
from heldout.behaviour.boundary.traces import Query
from heldout.worker.boundary.plain import OPAQUE

logging.getLogger("sqlglot").disabled = True  # it would print the project's statements

_DIALECTS = {"postgresql": "postgres", "sqlite": "sqlite", "mysql": "mysql", "mariadb": "mysql", "mssql": "tsql"}
_PLACEHOLDER = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|(%s|\?|%\((\w+)\)s|\$(\d+)|(?<![:\w]):(\w+))""")
_READ = re.compile(r"(?is)\s*(select|insert|update|delete|with|replace)\b")
_COMMIT = re.compile(r"(?i)\s*(commit|end)\b")
_OF_THE_DATABASE = re.compile(r"sqlite_.*|pg_.*|django_(session|migrations|content_type)|.*_fts_\w+")
_OWNER = re.compile(r"(?i)owner|user|author|account|tenant|project|org|team|customer|member")
_KEY = re.compile(rf"{_OWNER.pattern}|(^|_)(id|pk|uuid|code|key|slug|token|email)$")
_MARK = "\N{SECTION SIGN}"  # and a key, in a string that stands for a parameter
_LONGEST = 20_000
_FEW = 4  # columns; an update of more may be one of the whole row, which a rewrite may narrow


@dataclass(frozen=True)
class _Statement:
    verb: str
    table: str
    filters: frozenset[str]  # columns
    picks: frozenset[str]  # those of them that must equal something
    joins: frozenset[str]
    written: tuple[tuple[str, exp.Expr], ...]


def mismatches_in(before: Sequence[Query], after: Sequence[Query]) -> Iterator[Mismatch]:
    if before == after:
        return
    old, new = (
        [(query, read) for query in side if (read := _read(query.dialect, query.sql))] for side in (before, after)
    )
    if sum(bool(_READ.match(query.sql)) and not _read(query.dialect, query.sql) for query in after):
        return  # what could not be read may do what seems to be lost
    old_writes, new_writes = _writes(old), _writes(new)
    for table, columns in old_writes.items():
        if _OF_THE_DATABASE.fullmatch(table):
            continue
        if table not in new_writes:
            verb = next(each.verb for _, each in old if each.table == table and each.verb != "select")
            yield Mismatch(How.WRITE_LOST, ("sql", table), verb)
            continue
        for column, values in columns.items():
            now = new_writes[table].get(column)
            if now is None and new_writes[table]:
                yield Mismatch(
                    How.WRITE_LOST if len(columns) <= _FEW else How.NARROWED, ("sql", table, column), "update"
                )
            elif now and sorted(map(repr, values)) != sorted(map(repr, now)):
                pairs = zip(values, now, strict=True) if len(values) == len(now) else [(values[-1], now[-1])]
                found = (each for pair in pairs for each in between(*pair, ("sql", table, column)))
                yield from itertools.islice((each for each in found if each.how is How.CHANGED), 1)
    if old_writes and new_writes and _is_left_open(after) and not _is_left_open(before):
        yield Mismatch(How.COMMIT_LOST, ("sql", next(reversed(new_writes))))
    yield from _lost_filters([each for _, each in old], [each for _, each in new])


def _lost_filters(old: list[_Statement], new: list[_Statement]) -> Iterator[Mismatch]:
    """A query that gives way to a wider one. One that picks its rows by another column is another question."""
    had, has = (Counter((each.verb, each.table, each.filters) for each in side) for side in (old, new))
    come = [each for each in new if (each.verb, each.table, each.filters) in has - had]
    for verb, table, filters in had - has:
        successors = [each for each in come if (each.verb, each.table) == (verb, table)]
        is_kept = any(
            filters <= each.filters | each.joins or _asks_another_question(filters, each) for each in successors
        )
        if successors and not is_kept and not _OF_THE_DATABASE.fullmatch(table):
            lost = min((filters - each.filters for each in successors), key=len)
            yield Mismatch(How.FILTER_LOST, ("sql", table, ", ".join(sorted(lost))), verb)


def _asks_another_question(filters: frozenset[str], successor: _Statement) -> bool:
    """Only a key takes the place of an owner: `status = ?` picks everyone's rows."""
    gained, had_an_owner = successor.picks - filters, any(map(_OWNER.search, filters - successor.filters))
    return any(map(_KEY.search, gained)) if had_an_owner else bool(gained)


def _is_left_open(queries: Sequence[Query]) -> bool:
    for query in reversed(queries):
        if _COMMIT.match(query.sql):
            return False
        if (statement := _read(query.dialect, query.sql)) and statement.verb != "select":
            return query.needs_commit
    return False


def _writes(statements: list[tuple[Query, _Statement]]) -> dict[str, dict[str, list[Any]]]:
    tables: dict[str, dict[str, list[Any]]] = {}
    for query, statement in statements:
        if statement.verb != "select":
            columns = tables.setdefault(statement.table, defaultdict(list))
            for column, value in statement.written:
                columns[column].append(_value(value, query.values))
    return tables


def _value(node: exp.Expr, values: Any) -> Any:
    node = node.this if isinstance(node, exp.Cast) else node
    if isinstance(node, exp.Literal) and node.is_string and node.name.startswith(_MARK):
        key = node.name[1:]
        with contextlib.suppress(LookupError, TypeError, ValueError):
            return values[key if isinstance(values, dict) else int(key)]
    elif isinstance(node, exp.Literal | exp.Boolean | exp.Null | exp.Neg):
        with contextlib.suppress(ValueError):
            value = node.to_py()
            return value if type(value) in (str, int, bool, type(None)) else float(str(value))
    return OPAQUE


@functools.lru_cache(4096)
def _read(dialect: str, sql: str) -> _Statement | None:
    places = itertools.count()

    def marked(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        return f"'{_MARK}{found[2] or found[4] or (int(found[3]) - 1 if found[3] else next(places))}'"

    if len(sql) > _LONGEST or not _READ.match(sql):
        return None
    text = re.sub(r"(?i)^\s*replace", "insert", _PLACEHOLDER.sub(marked, sql))
    try:
        tree = sqlglot.parse_one(text, read=_DIALECTS.get(dialect))
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    verb = tree.key if isinstance(tree, exp.Insert | exp.Update | exp.Delete) else "select"
    source = (
        tree.this
        if verb != "select"
        else next((each.this for each in tree.find_all(exp.From) if isinstance(each.this, exp.Table)), None)
    )
    table = source and source.find(exp.Table)
    conditions = list(tree.find_all(exp.Where))
    equalities = [each for where in conditions for each in where.find_all(exp.EQ, exp.In)]
    joins = [each.args["on"] for each in tree.find_all(exp.Join) if each.args.get("on")]
    name, written = table.name if table else "", tuple(_written(tree))
    return _Statement(verb, name, _columns(conditions), _columns(equalities), _columns(joins), written)


def _columns(nodes: Sequence[exp.Expr]) -> frozenset[str]:
    return frozenset(column.name for node in nodes for column in node.find_all(exp.Column))


def _written(tree: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    if isinstance(tree, exp.Update):
        yield from ((each.this.name, each.expression) for each in tree.expressions if isinstance(each, exp.EQ))
    elif isinstance(tree, exp.Insert) and isinstance(tree.expression, exp.Values):
        names = [each.name for each in tree.this.expressions]
        for row in tree.expression.expressions:
            yield from zip(names or (f"column {n + 1}" for n in itertools.count()), row.expressions, strict=False)
