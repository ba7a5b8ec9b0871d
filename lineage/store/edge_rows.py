"""Stored edges, read in bulk. Most differ only in their ends and their texts, so the rest is decoded once."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from django.db.models import QuerySet

from lineage.batch import Edge
from lineage.store.bulk import as_text, plain_rows
from lineage.store.rows import EDGE_FIELDS, edge_from
from lineage.vocabulary import AssetKey

EdgeRow = tuple[Any, ...]
"""Begins with the source's id and column, and the target's."""
_OWN = ("source_id", "source_column", "target_id", "target_column", "expression", "process")
_FIELDS = (*_OWN, *(name for name in EDGE_FIELDS if name not in _OWN))
JOB, COVERAGE = _FIELDS.index("job_id"), _FIELDS.index("coverage")


def _moment(text: str) -> datetime:
    """SQLite's texts are in UTC without saying so."""
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


_DECODERS: dict[str, Any] = {
    **dict.fromkeys(("meaning", "curation"), json.loads),
    **dict.fromkeys(("valid_from", "valid_to", "first_observed_at", "last_observed_at"), _moment),
}


def read(stored: QuerySet[Any]) -> list[EdgeRow]:
    return plain_rows(stored, [as_text(name) if name in _DECODERS else name for name in _FIELDS])


def as_edges(rows: Iterable[EdgeRow], keys: Mapping[int, AssetKey]) -> list[Edge]:
    alike: dict[EdgeRow, tuple[Any, ...]] = {}
    edges, own = [], len(_OWN)
    for row in rows:
        rest = row[own:]
        if (shared := alike.get(rest)) is None:
            first = edge_from(_decoded(row), keys)
            shared = alike[rest] = first.role, first.transformations, first[Edge._fields.index("coverage") :]
        role, steps, tail = shared
        head = keys[row[0]], row[1], keys[row[2]], row[3], role, steps, row[4], row[5]
        edges.append(tuple.__new__(Edge, head + tail))
    return edges


def _decoded(row: EdgeRow) -> dict[str, Any]:
    cells = dict(zip(_FIELDS, row, strict=True))
    return cells | {name: decode(cells[name]) for name, decode in _DECODERS.items() if cells[name]}
