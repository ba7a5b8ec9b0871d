"""SQL that really ran, analysed like any other, but with each table standing for the asset that its caller names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from lineage.batch import Asset, Batch, Column, Edge
from lineage.graph import BatchGraph
from lineage.readers import sql
from lineage.readers.collector import Context
from lineage.readers.files import InputFile
from lineage.readers.scripts import outlined
from lineage.sql.dialects import Dialect
from lineage.sql.outline import Purpose, Reference
from lineage.sql.workshop import Workshop
from lineage.vocabulary import DEFAULT_NAMESPACE, AssetKey, AssetKind

_FILE = "query.sql"


class Surroundings(NamedTuple):
    """What an analysis of a footprint is handed."""

    job: AssetKey
    """The job as an asset, for when it consumes data and writes none."""
    key_of: Callable[[str, str], AssetKey]
    """A reported namespace and name, after the project's mappings."""
    schema_of: Callable[[AssetKey], Asset | None]
    workshop: Workshop


def written_name(reference: Reference) -> str:
    return ".".join(next(reference.qualified(), reference.parts))


def analysed(
    text: str, dialect: Dialect, table_for: Callable[[str], Asset], result: AssetKey | None, around: Surroundings
) -> Batch:
    """`table_for` is given each name as written. A lone SELECT fills `result`; any other is the job's own."""
    file = InputFile(_FILE, text.encode())
    [script] = outlined([file], Context(BatchGraph(), dialect=dialect.name), around.workshop)
    steps = script.outlined.steps
    targets = (each.target for each in steps if each.target and each.purpose != Purpose.CALL)
    names = dict.fromkeys(map(written_name, (*targets, *(source for each in steps for source in each.sources))))
    tables = {name: table_for(name) for name in names if name != "*"}
    offered = Batch(tuple(_as_written(name, table, dialect) for name, table in tables.items()))
    batch = sql.traced([script], Context(BatchGraph(offered), dialect=dialect.name), around.workshop)
    keys = {
        asset.key: (tables.get(asset.key.name) or table_for(asset.key.name)).key
        for asset in batch.assets
        if asset.key.kind == AssetKind.DATASET
    }
    writes = any(process.target in keys for process in batch.processes)
    keys |= {
        asset.key: result if result and not writes else around.job for asset in batch.assets if asset.key not in keys
    }
    return _rekeyed(batch, keys, around.job.name)


def _as_written(name: str, table: Asset, dialect: Dialect) -> Asset:
    """Producers report names in either case. Only one in mixed case can be told to have been quoted."""
    columns = (
        Column(dialect.fold(each.name, quoted=each.name not in (each.name.lower(), each.name.upper())), each.type)
        for each in table.columns
    )
    kept = {name: value for name, value in table.attributes.items() if name in ("keys", "automatic")}
    return Asset(AssetKey(DEFAULT_NAMESPACE, name), columns=tuple(columns), complete=table.complete, attributes=kept)


def _rekeyed(batch: Batch, keys: Mapping[AssetKey, AssetKey], process: str) -> Batch:
    names = {old.name: new.name for old, new in keys.items() if old.kind == AssetKind.DATASET}
    edges = [edge for edge in batch.edges if edge.source in keys and edge.target in keys]
    return Batch(
        tuple(replace(asset, key=keys[asset.key], path="") for asset in batch.assets if asset.key in keys),
        tuple(
            each._replace(name=process, target=keys[each.target], binding=each.binding and each.binding.renamed(names))
            for each in batch.processes
            if each.target in keys
        ),
        tuple(edge._replace(source=keys[edge.source], target=keys[edge.target], process=process) for edge in edges),
        tuple(
            # One statement among thousands must not hold back every answer, so no gap here is unbounded.
            gap._replace(asset=keys[gap.asset], detail=gap.detail.replace(_FILE, process), unbounded=False)
            for gap in batch.gaps
            if gap.asset and gap.asset in keys
        ),
    )


def shaped(batch: Batch, target: AssetKey, by_query: bool = False) -> list[Asset]:
    """The target with all its columns, if the SQL creates it. With `by_query`, a bare SELECT does so too."""
    return [
        Asset(target, columns=each.columns, complete=True, defined=False, attributes={"observed": True})
        for each in batch.assets
        if each.key == target and each.complete and each.built and (by_query or each.attributes.get("type") != "query")
    ][:1]


def assets_at(edges: Iterable[Edge]) -> tuple[Asset, ...]:
    """The ends of the edges, each with the columns that are seen in use."""
    used: dict[AssetKey, set[str | None]] = defaultdict(set)
    for edge in edges:
        used[edge.source].add(edge.source_column)
        used[edge.target].add(edge.target_column)
    return tuple(
        Asset(key, columns=tuple(map(Column, sorted(filter(None, its)))), defined=False, attributes={"observed": True})
        for key, its in sorted(used.items())
    )
