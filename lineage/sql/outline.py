"""What is known of a statement before its columns are traced. Plain values, so they pass between processes."""

from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple

from lineage.batch import Column
from lineage.gap_reasons import GapReason

Parts = tuple[str, ...]
TRIGGER_ROWS = ("new", "old", "inserted", "deleted")


class Purpose(StrEnum):
    DEFINE = auto()
    """CREATE TABLE with a column list."""
    ALTER = auto()
    BUILD = auto()
    """The query decides the target's columns."""
    SHAPE = auto()
    """The target takes another table's columns, and none of its rows."""
    RENAME = auto()
    INSERT = auto()
    MODIFY = auto()
    """UPDATE, DELETE or MERGE."""
    LOAD = auto()
    QUERY = auto()
    ASSIGN = auto()
    """Fills variables, or is a script's own test."""
    DROP = auto()
    CALL = auto()
    OPAQUE = auto()


class Reference(NamedTuple):
    """A table's name as written, and the (database, schema) pairs that the session would try it in."""

    parts: Parts
    search_path: tuple[Parts, ...] = ()

    def qualified(self) -> Iterator[Parts]:
        for database, schema in self.search_path if "/" not in self.parts[0] else ():
            prefix = {1: (database, schema) if schema else (), 2: (database,)}.get(len(self.parts), ())
            yield (*filter(None, prefix), *self.parts)


class Table(NamedTuple):
    name: str
    columns: tuple[Column, ...] = ()
    complete: bool = False
    lookalikes: tuple[str, ...] = ()
    """Known tables that an ambiguous name may stand for."""
    keys: tuple[tuple[str, ...], ...] = ()
    """Sets of columns that no two rows share."""
    automatic: tuple[str, ...] = ()
    """Columns that an INSERT without a column list passes over."""


class ColumnEdit(NamedTuple):
    name: str
    new_name: str | None
    """None drops it. A name that the table lacks is added."""
    type: str = ""


class Definition(NamedTuple):
    edits: tuple[ColumnEdit, ...] = ()
    keys: tuple[tuple[str, ...], ...] = ()
    automatic: tuple[str, ...] = ()

    def applied_to(self, table: Table) -> Table:
        columns, keys = {column.name: column for column in table.columns}, table.keys
        for name, new_name, kind in self.edits:
            column = columns.setdefault(name, Column(name))
            columns[name] = column._replace(name=new_name or "", type=kind or column.type)
            if new_name != name:
                columns = {each.name: each for each in columns.values() if each.name}
                renamed = (tuple(new_name or "" if each == name else each for each in key) for key in keys)
                keys = tuple(key for key in renamed if all(key))
        keys = tuple(dict.fromkeys((*keys, *self.keys)))
        return table._replace(columns=tuple(columns.values()), keys=keys, automatic=(*table.automatic, *self.automatic))


class Outline(NamedTuple):
    purpose: Purpose
    target: Reference | None
    sources: tuple[Reference, ...]
    type: str
    """What it creates, if anything: a table, view, temporary table, file or query."""
    definition: Definition
    routine: str
    reason: GapReason
    failure: str
    calls: tuple[Reference, ...] = ()
    """Functions that the project may define."""
    is_idle: bool = False
    """A query of no table, such as SELECT 1."""


class Gist(NamedTuple):
    """One statement by itself, before any temporary table is passed through."""

    purpose: Purpose
    target: Parts | None
    sources: tuple[Parts, ...]
    type: str = ""
    definition: Definition = Definition()
    written: Parts | None = None
    """The target as the statement spells it."""
    unread_sql: str = ""
    """The text of an opaque statement."""


def variable_key(name: str) -> Parts:
    """Keeps variables apart from temporary tables."""
    return "", name.lower()
