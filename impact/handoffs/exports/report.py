"""What an export holds, whatever its format."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Row = Mapping[str, Any]


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Row]
    is_for_reading: bool = True
    """False for one that only a spreadsheet needs."""

    def cells(self, row: Row) -> list[str | float | None]:
        return [plain(row.get(heading)) for heading in self.headings]


class Report(NamedTuple):
    title: str
    slug: str
    facts: Row
    tables: Mapping[str, Table]
    """The first is the one that a CSV file holds, unless another is asked for."""
    as_json: Callable[[], bytes]
    assessment: Row | None = None


def plain(value: Any) -> str | float | None:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return value if value is None or isinstance(value, int | float) else str(value)
