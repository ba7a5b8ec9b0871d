"""From what is asked for to a file. The pages, the API and the command all come here."""

from collections.abc import Mapping
from typing import NamedTuple

from accounts.errors import BadInput
from impact.audit.sheets import as_csv
from impact.handoffs import scope as scopes
from impact.handoffs.exports.markdown import as_markdown
from impact.handoffs.exports.of_catalog import FILTERS, of_catalog
from impact.handoffs.exports.of_scope import of_scope
from impact.handoffs.exports.report import Report
from impact.what_if import graph_for

PARAMETERS = (*scopes.PARAMETERS, *FILTERS, "format", "table")
FORMATS = {
    "json": "application/json",
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "md": "text/markdown; charset=utf-8",
}


class File(NamedTuple):
    name: str
    """Never made of a user's text."""
    content_type: str
    content: bytes
    rows: dict[str, int]
    """By table."""
    left_out: list[str]
    """The tables with rows that a CSV file does not hold."""


def exported(asked: Mapping[str, str]) -> File:
    kind, table = _format(asked.get("format") or "json"), asked.get("table") or ""
    if table and kind != "csv":
        raise BadInput("Only a CSV file holds a single table. The other formats hold all of it.")
    report = _report(asked)
    rows = {name: len(each.rows) for name, each in report.tables.items()}
    if kind != "csv":
        return File(f"weir-{report.slug}.{kind}", FORMATS[kind], _content(report, kind), rows, [])
    table = table or next(iter(report.tables))
    if not (chosen := report.tables.get(table)):
        raise BadInput(f"There is no table '{table}' here. Use one of: {', '.join(report.tables)}.")
    content = b"".join(as_csv([chosen.headings, *map(chosen.cells, chosen.rows)]))
    others = [name for name, count in rows.items() if count and name != table]
    return File(f"weir-{report.slug}-{table}.csv", FORMATS[kind], content, {table: rows[table]}, others)


def _format(text: str) -> str:
    kind = {"markdown": "md", "excel": "xlsx"}.get(text.lower(), text.lower())
    if kind not in FORMATS:
        raise BadInput(f"Unknown format '{text}'. Use one of: {', '.join(FORMATS)}.")
    return kind


def _report(asked: Mapping[str, str]) -> Report:
    if scope := scopes.checked_scope(asked):
        if any(asked.get(name) for name in FILTERS):
            raise BadInput("Only the catalog can be filtered. An assessment is exported whole.")
        return of_scope(scope)
    if asked.get("asset") or asked.get("to"):
        raise BadInput("Name the kind of change too, such as drop. To pick assets of the catalog, search for them.")
    return of_catalog(graph_for(asked.get("env"), asked.get("at")), asked)


def _content(report: Report, kind: str) -> bytes:
    if kind == "xlsx":
        # Imported here, so that only a workbook pays for loading openpyxl.
        from impact.handoffs.exports.workbook import as_workbook

        return as_workbook(report)
    return as_markdown(report) if kind == "md" else report.as_json()
