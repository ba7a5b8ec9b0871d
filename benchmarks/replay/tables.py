"""Compare a table in two DuckDB warehouses."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from itertools import permutations

import duckdb

# Sums of floats depend on the order of their rows.
_FLOAT_PLACES = 9


class Outcome(StrEnum):
    FAILS = "fails"
    SKIPPED = "skipped"
    VANISHES = "vanishes"
    LOSES_COLUMN = "loses a column"
    RENAMES_COLUMN = "renames a column"
    OTHER_DATA = "other data"


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[tuple]

    def select(self, columns: list[str]) -> Counter[tuple]:
        """Return the rows of these columns, without their order but with their repeats."""
        positions = [self.columns.index(column) for column in columns]
        return Counter(tuple(row[position] for position in positions) for row in self.rows)


def read_table(warehouse: duckdb.DuckDBPyConnection, relation: str) -> Table:
    cursor = warehouse.execute(f"select * from {relation}")
    rows = [
        tuple(round(value, _FLOAT_PLACES) if isinstance(value, float) else value for value in row)
        for row in cursor.fetchall()
    ]
    return Table([column[0] for column in cursor.description], rows)


def compare_tables(before: Table, after: Table) -> Outcome | None:
    """Return what happened to a table, or None if its columns hold the same rows. New columns are no change."""
    kept = [column for column in before.columns if column in after.columns]
    lost = [column for column in before.columns if column not in after.columns]
    added = [column for column in after.columns if column not in before.columns]
    if before.select(kept) != after.select(kept):
        return Outcome.OTHER_DATA
    if not lost:
        return None
    rows = before.select(kept + lost)
    if any(after.select([*kept, *new_names]) == rows for new_names in permutations(added, len(lost))):
        return Outcome.RENAMES_COLUMN
    return Outcome.LOSES_COLUMN
