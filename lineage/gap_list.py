"""Every gap of an environment: those that imports found, and those in stewardship."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from lineage import models
from lineage.batch import Gap
from lineage.conflicts import Conflict, ConflictKind
from lineage.gap_reasons import GapReason
from lineage.graph import without_superseded
from lineage.store.acceptances import Identified
from lineage.store.bulk import among
from lineage.store.conflicts import conflicts_in
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, AssetKind, Coverage, Evidence, Role

GapJson = dict[str, Any]
_ORDER = {reason: position for position, reason in enumerate(GapReason)}


def all_gaps(graph: StoredGraph) -> list[GapJson]:
    found = list({each.gap: each for each in identified_gaps(graph)}.values())
    nodes = graph.nodes({each.gap.asset for each in found if each.gap.asset})
    sources = blind_sources(graph, [each.gap for each in found])
    listed = []
    for each in found:
        node, acceptance = nodes.get(each.gap.asset) if each.gap.asset else None, graph.acceptances.by_gap.get(each.id)
        listed.append(
            graph.acceptances.lifted(each).to_json(node and node.owner)
            | {"id": each.id, "label": node and node.label, "accepted": acceptance and str(acceptance)}
            | {"sources": sources.get(each.gap, [])}
        )
    return sorted(listed, key=lambda gap: (_ORDER[gap["reason"]], gap["asset"] or "", gap["detail"]))


def identified_gaps(graph: StoredGraph) -> list[Identified]:
    """Whether accepted or not."""
    return [
        *graph.identified_gaps(),
        *(as_gap(*each) for each in conflicts_in(graph).items() if each[1].kind != ConflictKind.CONFIRMED),
        *map(Identified.by_its_words, (*_unreviewed(graph), *_unclaimed(graph))),
    ]


def as_gap(conflict_id: str, conflict: Conflict) -> Identified:
    return Identified(conflict_id, Gap(conflict.target, GapReason.CONFLICTING_EVIDENCE, conflict.detail))


def blind_sources(graph: StoredGraph, gaps: Collection[Gap]) -> dict[Gap, list[str]]:
    """For each gap that an edge can close, what its asset reads table by table."""
    gaps = [gap for gap in gaps if gap.reason.takes_an_edge]
    found = defaultdict[AssetKey, set[str]](set)
    for edge in without_superseded(graph.edges_at({gap.asset for gap in gaps if gap.asset}, True, role=Role.READS)):
        if edge.coverage == Coverage.DATASET:
            found[edge.target].add(edge.source.full_reference)
    return {gap: sorted(found[gap.asset]) for gap in gaps if gap.asset}


def _unreviewed(graph: StoredGraph) -> Iterator[Gap]:
    proposed = graph.edges(role=Role.READS, evidence=Evidence.CURATED, review_state="proposed")
    for source, target in sorted({(edge.source, edge.target) for edge in proposed}):
        yield Gap(target, GapReason.UNREVIEWED_EDGE, f"An edge from {source.full_reference} waits for review.")


def _unclaimed(graph: StoredGraph) -> Iterator[Gap]:
    reads = graph.rows(models.Edge).filter(role=Role.READS, target__kind__in=[k for k in AssetKind if k.is_consumer])
    first = graph.groups.first
    read = {
        first(source)
        for source, target in reads.values_list("source_id", "target_id")
        if first(source) != first(target)
    }
    ids = set(map(first, graph.rows(models.AssetVersion).values_list("asset_id", flat=True)))
    present = models.Asset.objects.filter(pk__in=among(ids))
    for asset in present.exclude(kind=AssetKind.TEST):
        if asset.owner_id is None:
            yield Gap(asset.key, GapReason.MISSING_OWNER, "The fallback team is asked in its place.")
        if asset.kind == AssetKind.DATASET and asset.pk not in read:
            yield Gap.no_known_consumer(asset.key)
