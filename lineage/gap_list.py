"""Every gap of an environment: those that imports found, and those in stewardship."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from lineage import models
from lineage.batch import Gap
from lineage.conflicts import Conflict, ConflictKind
from lineage.gap_reasons import GapReason
from lineage.graph import without_superseded
from lineage.keeping import kept, runs_counted
from lineage.skeleton import present_assets, reading_pairs
from lineage.store.acceptances import Identified
from lineage.store.conflicts import conflicts_in
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, AssetKind, Evidence, Role

GapJson = dict[str, Any]


def all_gaps(graph: StoredGraph) -> list[GapJson]:
    return described(graph, [each for its in by_reason(graph).values() for each in its])


def by_reason(graph: StoredGraph) -> dict[GapReason, Sequence[Identified]]:
    """The reasons that have any gap, each with its gaps by name."""
    unclaimed = kept(graph, "unclaimed by reason", lambda: _sorted_out(unclaimed_gaps(graph)))
    found = _sorted_out(evidence_gaps(graph)) | unclaimed
    return {reason: found[reason] for reason in GapReason if reason in found}


def _sorted_out(gaps: Sequence[Identified]) -> dict[GapReason, Sequence[Identified]]:
    found = defaultdict(list)
    for each in {each.gap: each for each in gaps}.values():
        found[each.gap.reason].append(each)
    return {reason: sorted(its, key=_name_and_detail) for reason, its in found.items()}


def _name_and_detail(found: Identified) -> tuple[str, str]:
    return found.gap.asset.name if found.gap.asset else "", found.gap.detail


def described(graph: StoredGraph, found: Sequence[Identified]) -> list[GapJson]:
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
    return listed


def identified_gaps(graph: StoredGraph) -> list[Identified]:
    """Whether accepted or not."""
    return [*evidence_gaps(graph), *unclaimed_gaps(graph)]


def evidence_gaps(graph: StoredGraph) -> list[Identified]:
    """Some move without a new version of the graph, so whatever is made from them depends on them."""
    return [
        *graph.identified_gaps(),
        *(as_gap(*each) for each in all_conflicts(graph).items() if each[1].kind != ConflictKind.CONFIRMED),
        *kept(graph, "unreviewed", lambda: list(map(Identified.by_its_words, _unreviewed(graph)))),
    ]


def unclaimed_gaps(graph: StoredGraph) -> Sequence[Identified]:
    """Assets with no owner or no consumer, which may be most of them."""
    return kept(graph, "unclaimed", lambda: list(map(Identified.by_its_words, _unclaimed(graph))))


def all_conflicts(graph: StoredGraph) -> Mapping[str, Conflict]:
    return kept(graph, "conflicts", lambda: conflicts_in(graph), runs_counted(graph))


def as_gap(conflict_id: str, conflict: Conflict) -> Identified:
    return Identified(conflict_id, Gap(conflict.target, GapReason.CONFLICTING_EVIDENCE, conflict.detail))


def blind_sources(graph: StoredGraph, gaps: Collection[Gap]) -> dict[Gap, list[str]]:
    """For each gap that an edge can close, what its asset reads table by table."""
    gaps = [gap for gap in gaps if gap.reason.takes_an_edge]
    found = defaultdict[AssetKey, set[str]](set)
    for edge in without_superseded(graph.edges_at({gap.asset for gap in gaps if gap.asset}, True, role=Role.READS)):
        if edge.lacks_columns:
            found[edge.target].add(edge.source.full_reference)
    return {gap: sorted(found[gap.asset]) for gap in gaps if gap.asset}


def _unreviewed(graph: StoredGraph) -> Iterator[Gap]:
    proposed = graph.edges(role=Role.READS, evidence=Evidence.CURATED, review_state="proposed")
    for source, target in sorted({(edge.source, edge.target) for edge in proposed}):
        yield Gap(target, GapReason.UNREVIEWED_EDGE, f"An edge from {source.full_reference} waits for review.")


def _unclaimed(graph: StoredGraph) -> Iterator[Gap]:
    checking = models.Asset.objects.filter(kind__in=[kind for kind in AssetKind if not kind.is_consumer])
    no_consumers = set(checking.values_list("pk", flat=True))
    read = {source for source, target in reading_pairs(graph) if target not in no_consumers}
    for pk, asset in present_assets(graph).items():
        if asset.owner is None and asset.key.kind != AssetKind.TEST:
            yield Gap(asset.key, GapReason.MISSING_OWNER, "The fallback team is asked in its place.")
        if asset.key.kind == AssetKind.DATASET and pk not in read:
            yield Gap.no_known_consumer(asset.key)
