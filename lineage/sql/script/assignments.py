"""The forms that put a value or a query's row into variables, each as its targets and what is assigned."""

import re
from typing import NamedTuple

from lineage.sql.dialects import Dialect
from lineage.sql.script.skimming import NAME
from lineage.sql.script.tokens import Run

SQL_VERBS = ("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "ALTER", "DROP", "WITH", "FETCH", "BEGIN")
_INTO = ("INTO", "BULK COLLECT INTO")
_WRITTEN = re.compile(rf"(?:INSERT\s+INTO|UPDATE|DELETE\s+FROM|DELETE)\s+({NAME})", re.I)


class Assignment(NamedTuple):
    targets: list[Run]
    value: str
    statement: Run | None = None
    """The write whose RETURNING gives the value."""


def assignment_in(run: Run, in_block: bool, dialect: Dialect) -> Assignment | None:
    head = run.word(0)
    if head == "FETCH" and (into := run.find(_INTO)):
        return Assignment(_variables(run.part(into + 1, run.find({"LIMIT"}))), run.part(into - 1, into).text)
    if head in ("SELECT", "WITH"):
        return _by_equals(run, dialect) or _selected_into(run, in_block, dialect)
    if head in ("INSERT", "UPDATE", "DELETE"):
        return _returned_into(run) if in_block else None
    return None if head in SQL_VERBS else _set(run)


def _variables(run: Run) -> list[Run]:
    run = run.part(1, -1) if run.word(0) == "(" else run.part(run.word(0) == "STRICT")
    return run.split(",")


def _set(run: Run) -> Assignment | None:
    start = (run.word(0) == "SET") + (run.word(1) in ("VAR", "VARIABLE"))
    mark = run.find({":=", "="})
    is_field = mark == 3 and run.word(1) == "."
    if (
        not mark
        or run.word(1) in ("SEARCH_PATH", "LOCAL", "SESSION")
        or not (start or run.word(mark) == ":=" or mark == 1 or is_field)
    ):
        return None
    return Assignment(_variables(run.part(start, mark)), run.part(mark + 1).text)


def _by_equals(run: Run, dialect: Dialect) -> Assignment | None:
    """`SELECT @v = a FROM t`."""
    if not (run.word(1) == "@" and (run.word(3) == ":=" or (run.word(3) == "=" and dialect.is_tsql))):
        return None
    end = run.find({"FROM"})
    items = run.part(1, end).split(",")
    return Assignment(
        [each.part(0, 2) for each in items],
        f"SELECT {', '.join(each.part(3).text for each in items)} {run.part(end).text if end else ''}",
    )


def _selected_into(run: Run, in_block: bool, dialect: Dialect) -> Assignment | None:
    into = None if dialect.is_tsql or "INTO" not in run.text.upper() else run.find(_INTO)
    if (
        not into
        or run.word(into - 1) in ("INSERT", "MERGE")
        or run.word(into + 1) in ("TEMP", "TEMPORARY", "TABLE", "OUTFILE")
    ):
        return None
    if not (in_block or run.word(into + 1) in ("@", ":") or dialect.name in ("oracle", "mysql", "snowflake")):
        return None
    end = run.find({"FROM"}, into)
    return Assignment(
        _variables(run.part(into + 1, end)), f"{run.part(0, into).text} {run.part(end).text if end else ''}"
    )


def _returned_into(run: Run) -> Assignment | None:
    returning, table = run.find({"RETURNING"}), _WRITTEN.match(run.text)
    into = run.find(_INTO, returning) if returning else None
    if not (returning and into and table):
        return None
    return Assignment(
        _variables(run.part(into + 1)),
        f"SELECT {run.part(returning + 1, into).text} FROM {table[1]}",
        run.part(0, returning),
    )
