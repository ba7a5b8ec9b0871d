"""What dbt makes of a node's SELECT: tables keep columns of their own, and tests keep none."""

from dataclasses import replace

from lineage.batch import Asset, Column, Edge
from lineage.readers.collector import with_keys
from lineage.readers.dbt.artifacts import Node, config
from lineage.readers.dbt.assets import enriched
from lineage.readers.tracing import Shape
from lineage.sql.dialects import Dialect
from lineage.sql.jobs import Analysis
from lineage.vocabulary import Role

_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


def built_asset(asset: Asset, shape: Shape, node: Node, dialect: Dialect) -> Asset:
    """The SQL says which columns there are; a catalog can be older, but knows their types."""
    if not shape.columns or node["resource_type"] == "test" or (asset.complete and not shape.complete):
        return asset
    known = {column.name: column for column in asset.columns}
    columns = {each.name: same if (same := known.get(each.name)) and same.type else each for each in shape.columns}
    if config(node).get("materialized") in ("incremental", "snapshot") and asset.complete:
        columns |= known
    if node["resource_type"] == "snapshot":
        renames = config(node).get("snapshot_meta_column_names") or {}
        for name in (dialect.fold(renames.get(name) or name) for name in _SNAPSHOT_COLUMNS):
            columns.setdefault(name, Column(name))
    # A snapshot or an incremental model keeps the rows of earlier runs, so its query's keys are not its own.
    accumulates = config(node).get("materialized") in ("incremental", "snapshot")
    built = replace(asset, columns=enriched(list(columns.values()), list(asset.columns)), complete=shape.complete)
    if shape.complete:
        unselected = sorted(columns.keys() - {each.name for each in shape.columns}) if accumulates else []
        said = {"misfits": _misfits(asset, shape), "unselected": unselected}
        built = replace(built, attributes={**built.attributes, **{name: its for name, its in said.items() if its}})
    return with_keys(built, [*asset.attributes.get("keys", ()), *(() if accumulates else shape.keys)])


def _misfits(asset: Asset, shape: Shape) -> list[str]:
    """Columns over which dbt would refuse the model: its SQL and its contract disagree, or its key is not selected."""
    selected = {column.name.lower() for column in shape.columns}
    promised = {name.lower() for name in asset.attributes.get("contract", ())}
    needed = {name.lower() for name in asset.attributes.get("key_columns", ()) if name.isidentifier()}
    return sorted((needed - selected) | (promised ^ selected if promised else set()))


def built_edges(asset: Asset, analysis: Analysis, node: Node) -> Analysis:
    if node["resource_type"] == "test":
        return _as_test(analysis)
    # A snapshot or an incremental model writes a row according to its key and the columns that it watches.
    watched, watches_all = asset.attributes.get("key_columns", ()), config(node).get("check_cols") == "all"
    deciding = (
        edge._replace(role=Role.ROWS, target_column=None)
        for edge in analysis.edges
        if edge.role == Role.VALUE and (watches_all or edge.target_column in watched)
    )
    return analysis._replace(edges=(*analysis.edges, *deciding))


def _as_test(analysis: Analysis) -> Analysis:
    """A test yields only whether rows were found, so the columns that it selects decide nothing."""
    binding = analysis.process.binding
    if binding is None:
        return analysis
    kept = [edge for edge in analysis.edges if edge.role != Role.VALUE]
    unaccounted = {provider for name in binding.names for provider in name.providers}
    unaccounted -= {(edge.source.name, edge.source_column) for edge in kept}
    mentions = (
        Edge(
            edge.source, edge.source_column, edge.target, None, Role.MENTION, (), edge.source_column or "", edge.process
        )
        for edge in analysis.edges
        if (edge.source.name, edge.source_column) in unaccounted
    )
    process = analysis.process._replace(binding=binding._replace(stars=()))
    return analysis._replace(process=process, edges=(*kept, *mentions))
