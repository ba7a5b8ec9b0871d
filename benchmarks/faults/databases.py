"""Looks into Weir's database from outside, and holds its writers in place."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.faults.checking import PATIENCE_SECONDS, until

Reached = Callable[[], int]
"""Waits until a transaction is held, and gives the port of its connection, or 0 if it has none."""


class Database(ABC):
    now: str

    @abstractmethod
    def connect(self) -> Any: ...

    @abstractmethod
    def stalling(self, table: str) -> AbstractContextManager[Reached]:
        """Holds the transaction that next writes to the table, with all that it wrote before uncommitted."""

    @abstractmethod
    def graph_locked(self) -> AbstractContextManager[None]: ...

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        with closing(self.connect()) as connection:
            cursor = connection.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def column(self, statement: str) -> list[Any]:
        return [row[0] for row in self.rows(statement)]

    def count(self, rows: str) -> int:
        return int(self.column(f"SELECT count(*) FROM {rows}")[0])

    def claimed(self, table: str, condition: str) -> int:
        return self.count(f"{table} WHERE claimed_until > {self.now} AND {condition}")


class PostgresDatabase(Database):
    now = "now()"

    def __init__(self, url: str) -> None:
        self._url = url

    def connect(self) -> Any:
        return psycopg.connect(self._url, autocommit=True, options=f"-c statement_timeout={PATIENCE_SECONDS}s")

    @contextmanager
    def holding(self, statement: str) -> Iterator[None]:
        with closing(self.connect()) as connection:
            connection.execute(f"BEGIN; {statement}")
            yield

    def waiter(self, table: str, condition: str) -> int:
        waiting = f"""
            SELECT client_port FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE NOT granted AND relation = '{table}'::regclass AND {condition}"""
        return int(until(lambda: self.column(waiting), f"work to be held at {table}")[0])

    @contextmanager
    def stalling(self, table: str) -> Iterator[Reached]:
        with self.holding(f"LOCK {table} IN SHARE MODE"):
            # Only a transaction that has written has an id.
            yield lambda: self.waiter(table, "backend_xid IS NOT NULL")

    def graph_locked(self) -> AbstractContextManager[None]:
        return self.holding("SELECT 1 FROM lineage_environment FOR UPDATE")


class SqliteDatabase(Database):
    now = "datetime('now')"
    # More than Weir's page cache holds.
    _BALLAST_BYTES = 100_000_000

    def __init__(self, file: Path) -> None:
        self._file = file

    def connect(self) -> Any:
        return sqlite3.connect(self._file, timeout=PATIENCE_SECONDS, isolation_level=None)

    @contextmanager
    def stalling(self, table: str) -> Iterator[Reached]:
        """SQLite has no table locks, so a trigger counts for minutes, and only killing the writer ends that.

        First it overflows the cache. That puts uncommitted pages on disk, where their size shows that it has begun.
        """
        self.rows("CREATE TABLE ballast (content)")
        self.rows(f"""
            CREATE TRIGGER stall BEFORE INSERT ON {table} BEGIN
                INSERT INTO ballast VALUES (zeroblob({self._BALLAST_BYTES}));
                SELECT count(*) FROM (
                    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2e9) SELECT i FROM n
                );
            END""")
        before = self._size()

        def reached() -> int:
            until(lambda: self._size() > before + self._BALLAST_BYTES // 10, f"work to be held at {table}")
            return 0

        yield reached
        self.rows("DROP TRIGGER stall")
        self.rows("DROP TABLE ballast")
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def _size(self) -> int:
        return sum(each.stat().st_size for each in (self._file, Path(f"{self._file}-wal")) if each.exists())

    @contextmanager
    def graph_locked(self) -> Iterator[None]:
        with closing(self.connect()) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield
