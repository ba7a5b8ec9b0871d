"""The changes between two written schemas that events report of one dataset."""

import re
from dataclasses import replace

from impact.diff.comparing import Difference, compare
from impact.diff.snapshot import SnapshotPair
from impact.drift.imports import INSTANT
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.seeds import dialect_of
from lineage import models
from lineage.batch import Asset, Batch, Column
from lineage.import_options import Reader
from lineage.sql import types
from lineage.store.bulk import among
from lineage.store.graph import StoredGraph
from lineage.store.identity import Groups
from lineage.vocabulary import DEFAULT_ENVIRONMENT

_SIZE = re.compile(r"\s*\([\d, ]+\)")


def graph_before(shipment: models.Shipment) -> StoredGraph:
    return StoredGraph(at=shipment.valid_from - INSTANT)


def table_before(shipment: models.Shipment) -> Asset:
    assert shipment.asset and shipment.schemas
    key = shipment.asset.key
    node = graph_before(shipment).nodes([key]).get(key) or StoredGraph().nodes([key]).get(key)
    known = node.asset if node else Asset(key)
    spelt = {each.name.lower(): each.name for each in known.columns}
    columns = tuple(Column(spelt.get(name.lower(), name), kind) for name, kind, *_ in shipment.schemas[0])
    return Asset(known.key, known.label, columns, complete=True, attributes={"dialect": dialect_of(known)})


def difference(shipment: models.Shipment) -> Difference:
    assert shipment.schemas
    before = table_before(shipment)
    was, columns = {each.name.lower(): each for each in before.columns}, []
    for name, kind, *_ in shipment.schemas[1]:
        old = was.get(name.lower(), Column(name, kind))
        columns.append(old if _is_respelt(old.type, kind, dialect_of(before)) else Column(old.name, kind))
    found = compare(SnapshotPair.of(Batch((before,)), Batch((replace(before, columns=tuple(columns)),))))
    found.changes = [each for each in found.changes if each.aspect != Aspect.ORDER]
    return found


def _is_respelt(old: str, new: str, dialect: str) -> bool:
    """Producers have their own words for a type, and some leave its size out."""
    if not (_SIZE.search(old) and _SIZE.search(new)):
        old, new = _SIZE.sub("", old), _SIZE.sub("", new)
    return any(types.same_type(old, new, each) for each in (dialect, "ansi", "spark"))


def last_writer(shipment: models.Shipment) -> models.Run | None:
    """The run that reported the schema."""
    names, at = _names(shipment), shipment.valid_from
    written = models.Process.objects.filter(target__in=among(names), job__isnull=False).values("job")
    mentioned = models.AssetVersion.objects.filter(asset__in=among(names), job__isnull=False).values("job")
    runs = models.Run.objects.filter(
        started_at__lte=at, last_at__gte=at, job__project__environment=DEFAULT_ENVIRONMENT
    ).order_by("last_at")
    return runs.filter(job__in=written).first() or runs.filter(job__in=mentioned).first()


def follows_an_import(shipment: models.Shipment, changes: list[Change], dialect: str) -> set[Change]:
    """Those that imported code has made already, if only through a `*`."""
    versions = models.AssetVersion.objects.filter(
        asset__in=among(_names(shipment)),
        environment=DEFAULT_ENVIRONMENT,
        project__reader__in=(Reader.SQL, Reader.DBT),
        complete=True,
    )
    declared = [
        {name.lower(): kind for name, kind, *_ in columns}
        for columns in versions.order_by("recorded_at").values_list("columns", flat=True)
    ]

    def is_made(change: Change, columns: dict[str, str]) -> bool:
        name = (change.column or "").lower()
        if change.kind == ChangeKind.RETYPE:
            return _is_respelt(columns.get(name, ""), change.to, dialect)
        return (name in columns) == (change.kind == ChangeKind.ADD)

    return {
        each
        for each in changes
        if declared and is_made(each, declared[-1]) and not all(is_made(each, earlier) for earlier in declared)
    }


def _names(shipment: models.Shipment) -> set[int]:
    assert shipment.asset_id
    return Groups(DEFAULT_ENVIRONMENT).widened([shipment.asset_id])
