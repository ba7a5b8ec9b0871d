"""An event that a Weir exported, back to a Batch.

Anyone who may send events can write this facet. So it brings no review, no count of observations and no criticality.
"""

from dataclasses import replace

from pydantic import ValidationError

from accounts.errors import BadInput
from lineage.batch import Asset, Batch, Edge, Gap, Process
from lineage.readers.observed_sql import Surroundings, assets_at
from lineage.readers.openlineage.own_facets import AssetPart, Checked, WeirLineageJobFacet
from lineage.sql.dialects import find_dialect
from lineage.vocabulary import AssetKey, AssetKind


def restored(body: object, around: Surroundings) -> Batch | None:
    """None if the facet is damaged, or has words that this version does not know."""
    try:
        return _batch(WeirLineageJobFacet.model_validate(body), around)
    except (ValidationError, BadInput):
        return None


def _batch(said: WeirLineageJobFacet, around: Surroundings) -> Batch:
    target, *sources = (_asset(each, around) for each in (said.target, *said.sources))
    edges = tuple(
        Edge(
            sources[each.source].key,
            each.sourceColumn,
            target.key,
            each.targetColumn,
            each.role,
            each.transformations,
            each.expression,
            said.process,
            each.coverage,
            Checked.model_validate({"meaning": each.meaning}).meaning,
            said.evidence,
            each.stale,
        )
        for each in said.edges
    )
    processes = tuple(
        Process(said.process, target.key, "", each.dialect, binding, each.clauses)
        for each in said.statements
        for binding in [Checked.model_validate({"binding": each.binding}).binding]
    )
    used = {each.key: each.columns for each in assets_at(edges)}
    assets = {each.key: replace(each, columns=each.columns or used.get(each.key, ())) for each in (*sources, target)}
    gaps = tuple(Gap(target.key, each.reason, each.detail, each.unbounded) for each in said.gaps)
    return Batch(tuple(assets.values()), processes, edges, gaps)


def _asset(said: AssetPart, around: Surroundings) -> Asset:
    is_dataset = said.kind == AssetKind.DATASET
    # A test is owned with its table. For anything else, this would outrank the ownership rules.
    unused = set() if said.kind == AssetKind.TEST else {"belongs_to"}
    if said.traits.dialect:
        find_dialect(said.traits.dialect)
    return Asset(
        around.key_of(said.namespace, said.name) if is_dataset else AssetKey(said.namespace, said.name, said.kind),
        said.label,
        said.columns,
        said.allColumns,
        defined=False,
        aliases=said.aliases,
        description=said.description,
        path=said.path,
        tags=said.tags,
        attributes=said.traits.model_dump(exclude=unused, exclude_defaults=True) | {"observed": True},
    )
