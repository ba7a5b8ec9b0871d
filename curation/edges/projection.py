"""Writes what counts of curated edges as lineage rows. Rows are closed, never rewritten."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from django.db.models import QuerySet
from django.utils.text import Truncator

from curation.edges.standing import ROWS_OF, End, Standing
from curation.edges.wiring import edges_of
from curation.models.edges import CuratedEdge, EdgeVersion
from lineage import models
from lineage.batch import Asset, Column, Curation, Doubt, Edge, Gap, Meaning
from lineage.gap_reasons import GapReason
from lineage.names import listing
from lineage.store import aftermath, ownership, rows
from lineage.store.bulk import among, by_chunks, insert
from lineage.vocabulary import Coverage, Evidence, Transformation

_REASON_SHOWN = 300


def project(environment: str, edges: Mapping[CuratedEdge, Standing], at: datetime, now: datetime) -> None:
    """The rows hold from `at`, and are known from `now`. Call it under the graph's lock."""
    wanted: dict[type[models.Statement], list[rows.Row]] = {models.AssetVersion: [], models.Edge: [], models.Gap: []}
    for edge, standing in edges.items():
        for model, row in _rows(edge, standing, at):
            wanted[model].append(row | {"revision": _name(edge)})
    names = [_name(edge) for edge in edges]
    moved = {model: _replace(model, its, names, environment, at, now) for model, its in wanted.items()}
    if moved[models.AssetVersion]:
        aftermath.follow_up(environment, {pk for edge in edges for pk in (edge.source_id, edge.target_id)})
    elif any(moved.values()):
        ownership.announce_change(environment)


def mark_expired(edge: CuratedEdge, versions: Collection[int], at: datetime) -> None:
    """Mark the rows of these versions as lapsed, so that they stay in doubt if they feed something critical."""
    closed = models.Edge.objects.filter(project=None, revision=_name(edge), valid_to=at)
    closed.filter(curation__version__in=list(versions)).update(lapsed=True)


def expired_rows(edge: CuratedEdge) -> QuerySet[models.Edge]:
    return models.Edge.objects.filter(project=None, revision=_name(edge), lapsed=True)


def forget_expired(edge: CuratedEdge) -> None:
    """End the doubt about what expired. Call it under the graph's lock."""
    if expired_rows(edge).update(lapsed=False):
        ownership.announce_change(edge.environment)


def _name(edge: CuratedEdge) -> str:
    return f"{ROWS_OF}{edge.pk}"


def _replace(
    model: type[models.Statement],
    wanted: list[rows.Row],
    names: list[str],
    environment: str,
    at: datetime,
    now: datetime,
) -> bool:
    by_fingerprint = {rows.fingerprint(row): row for row in wanted}
    stored = model._default_manager.filter(project=None, valid_to=None).values_list("fingerprint", "pk")
    current = dict(by_chunks(stored, "revision", names))
    if gone := [pk for fingerprint, pk in current.items() if fingerprint not in by_fingerprint]:
        model._default_manager.filter(pk__in=among(gone)).update(valid_to=at, closed_at=now)
    new = [row | {"fingerprint": key} for key, row in by_fingerprint.items() if key not in current]
    insert(model, new, {"environment": environment, "valid_from": at, "recorded_at": now})
    return bool(gone or new)


def _rows(edge: CuratedEdge, standing: Standing, at: datetime) -> Iterator[tuple[type[models.Statement], rows.Row]]:
    versions = edge.counting(at)
    if not versions:
        return
    feeders = models.Asset.objects.filter(pk__in=standing.feeders) if standing.feeders else ()
    ids = {asset.key: asset.pk for asset in (edge.source, edge.target, *feeders)}
    # The approved version comes first, so what a proposal merely repeats stays reviewed.
    claimed: dict[Edge, EdgeVersion] = {}
    for version in versions:
        said = edges_of(
            version.claim, edge.source.key, edge.target.key, _name(edge), version.closes_gaps, standing.types
        )
        for each in said:
            claimed.setdefault(_doubted(each, standing), version)
    for feeder in feeders:
        # Whatever took the place of a lost source is probably fed as that was.
        bridge = Edge.opaque(feeder.key, edge.source.key, _name(edge))
        claimed[bridge._replace(evidence=Evidence.CURATED, meaning=Meaning(doubt=Doubt.OUTDATED))] = versions[0]
    curations = {version: _curation(version)._asdict() for version in versions}
    for each, version in claimed.items():
        yield models.Edge, rows.edge_row(each, ids) | {"review_state": version.state, "curation": curations[version]}
    for gap in _gaps(edge, standing, list(claimed)):
        yield models.Gap, rows.gap_row(gap, ids)
    for row, end in ((edge.source, standing.source), (edge.target, standing.target)):
        if end.is_kept or end.new_columns:
            yield models.AssetVersion, rows.version_row(_held(row, end, edge.environment), ids)


def _doubted(edge: Edge, standing: Standing) -> Edge:
    """A lost source column needs nothing here: the stored graph doubts every edge that names one."""
    if standing.source.is_gone or standing.target.is_gone or edge.target_column in standing.target.lost_columns:
        return edge._replace(meaning=edge.meaning._replace(doubt=Doubt.OUTDATED))
    return edge


def _curation(version: EdgeVersion) -> Curation:
    return Curation(
        version.state,
        version.edge_id,
        version.number,
        version.author.email,
        Truncator(version.reason).chars(_REASON_SHOWN),
        version.category,
        version.evidence_link,
        version.reviewer.email if version.reviewer else None,
        version.valid_until.isoformat() if version.valid_until else None,
    )


def _gaps(edge: CuratedEdge, standing: Standing, claimed: list[Edge]) -> Iterator[Gap]:
    name, source, target = _name(edge).capitalize(), edge.source.key, edge.target.key
    if any(each.meaning.doubt for each in claimed):
        detail = f"{name} names {listing(standing.losses(edge))}, which is gone. Edit or retire that edge."
        yield Gap(target, GapReason.OUTDATED_DECLARATION, detail)
    elif any(each.coverage == Coverage.DATASET for each in claimed):
        detail = f"{name} does not say which columns of {source.name} it uses. Edit that edge to list them all."
        yield Gap(target, GapReason.DATASET_LEVEL_ONLY, detail)
    elif any(Transformation.UNRESOLVED in each.transformations for each in claimed):
        detail = f"{name} leaves open what it does with a column of {source.name}. Edit that edge to say so."
        yield Gap(target, GapReason.DATASET_LEVEL_ONLY, detail)


def _held(row: models.Asset, end: End, environment: str) -> Asset:
    """Neither defined nor complete, so that it yields to whatever any import says."""
    if not end.is_kept:
        return Asset(row.key, columns=tuple(map(Column, end.new_columns)), defined=False)
    stored = row.versions.filter(environment=environment, retracted_at=None).exclude(project=None)
    last = stored.order_by("defined", "valid_from", "pk").last()
    asset = rows.asset_from(last, row.key) if last else Asset(row.key, row.label)
    return replace(asset, complete=False, defined=False, aliases=(), attributes={})
