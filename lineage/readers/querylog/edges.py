"""A logged query's footprint to a Batch."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lineage.batch import Asset, Batch, Edge, Gap, Process
from lineage.gap_reasons import GapReason
from lineage.names import listing
from lineage.readers import observed_sql
from lineage.readers.observed_sql import Surroundings
from lineage.readers.querylog.naming import in_full, is_data
from lineage.sql.dialects import find_dialect
from lineage.vocabulary import AssetKey, Evidence

_NAMES_COLUMNS_BY_LITERALS = re.compile(r"\bPIVOT\s*\(", re.I)


def read(said: dict[str, Any], around: Surroundings) -> Batch:
    namespace, database, schema = said["place"]

    no_data = set()

    def table(written: str) -> Asset:
        parts = (written,) if "/" in written else tuple(written.split("."))
        key = around.key_of(namespace, ".".join(in_full(parts, database, schema, said["dialect"])))
        if not is_data(parts, said["dialect"]):
            # The job stands for a file whose address was a literal.
            key = around.job if said.get("hides_a_target") and "/" in written else key
            no_data.add(key)
        return replace(around.schema_of(key) or Asset(key), key=key)

    if _NAMES_COLUMNS_BY_LITERALS.search(said["sql"]):
        return read_roughly(said, around)
    targets = _targets(said, around)
    result = targets[0] if said["only_asks"] or said["is_kept_result"] else None
    batch = observed_sql.analysed(said["sql"], find_dialect(said["dialect"]), table, result, around)
    # The codes that a column was compared with are literals too, and are not known.
    edges = [
        edge._replace(meaning=edge.meaning._replace(literals=(), otherwise=None))
        for edge in batch.edges
        if edge.target in targets and edge.source not in no_data
    ]
    if said["sources"] and not edges:
        return read_roughly(said, around)
    job = around.job.name
    gaps = [
        # As in a script, a table function may read any table.
        gap._replace(
            unbounded=gap.reason == GapReason.DYNAMIC_SQL and gap.asset != around.job and not said["hides_sources"]
        )
        for gap in batch.gaps
        if gap.asset in targets
    ]
    # Every table that the query names gets an edge, whatever the analysis made of it.
    followed = {edge.source for edge in batch.edges}
    missed = [
        name for name in said["sources"] if name in said["spilled"] or around.key_of(namespace, name) not in followed
    ]
    why = (
        "too many statements fill its temporary tables"
        if said["spilled"]
        else f"its use of {listing(missed)} could not be followed"
    )
    for target in targets if missed else ():
        edges += (Edge.opaque(around.key_of(namespace, name), target, job) for name in missed)
        gaps.append(Gap(target, GapReason.UNSUPPORTED_SQL, f"{job}: {why}."))
    shaped = [asset for target in targets for asset in observed_sql.shaped(batch, target)]
    gaps += _hidden_sources(said, around)
    return _batch(edges, [each for each in batch.processes if each.target in targets], gaps, shaped)


def read_roughly(said: dict[str, Any], around: Surroundings) -> Batch:
    """Every table that it reads feeds every table that it writes."""
    targets, job = _targets(said, around), around.job.name
    edges = [
        Edge.opaque(around.key_of(said["place"][0], name), each, job) for name in said["sources"] for each in targets
    ]
    gaps = [Gap(each, GapReason.UNSUPPORTED_SQL, f"{job}: its columns could not be followed.") for each in targets]
    gaps += _hidden_sources(said, around)
    return _batch(edges, [Process(job, each, said["sql"], said["dialect"]) for each in targets], gaps, ())


def _hidden_sources(said: dict[str, Any], around: Surroundings) -> list[Gap]:
    detail = f"The log does not show which tables {around.job.name} reads: they are named at run time, or cut off."
    return [
        Gap(each, GapReason.DYNAMIC_SQL, detail, unbounded=True)
        for each in _targets(said, around)
        if said["hides_sources"]
    ]


def _targets(said: dict[str, Any], around: Surroundings) -> list[AssetKey]:
    """Return the tables that it writes. The job itself stands for a result, or a target, that has no name."""
    tables = [around.key_of(said["place"][0], name) for name in said["targets"]]
    return [*tables, around.job] if said.get("hides_a_target") or not tables else tables


def _batch(edges: list[Edge], processes: list[Process], gaps: list[Gap], shaped: Sequence[Asset]) -> Batch:
    observed = tuple(edge._replace(evidence=Evidence.OBSERVED) for edge in edges)
    return Batch((*observed_sql.assets_at(edges), *shaped), tuple(processes), observed, tuple(gaps))
