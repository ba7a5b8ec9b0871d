"""Finds the conflicts of a stored graph, reading columns only where two kinds of evidence meet."""

from collections import defaultdict
from datetime import datetime

from django.db.models import Max, Min

from lineage import models
from lineage.conflicts import Circumstances, Conflict, conflicts
from lineage.store.acceptances import gap_id
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, Evidence, Role


def conflicts_in(graph: StoredGraph) -> dict[str, Conflict]:
    """By the id under which each can be accepted. Other columns make another conflict."""
    fields = ("source_id", "target_id", "evidence", "job_id")
    reads, first = list(graph.rows(models.Edge).filter(role=Role.READS).values_list(*fields)), graph.groups.first
    kinds, outputs = defaultdict(set), defaultdict(set)
    for _, target, evidence, job in reads:
        kinds[first(target)].add(evidence)
        outputs[job].add(first(target))
    if not (contested := [pk for pk, its in kinds.items() if len(its) > 1]):
        return {}
    keys = graph.keys_of({pk for source, target, *_ in reads for pk in (source, target)})
    sources = defaultdict(set)
    for source, target, evidence, _ in reads:
        if evidence != Evidence.CURATED:
            sources[keys[target]].add(keys[source])
    around = Circumstances(
        {node.asset.key: node.asset for node in graph.nodes_by_id(keys)},
        sources,
        _code_changed_at(graph, contested),
        {each.gap.asset for each in graph.unbounded_gaps() if each.gap.asset},
        {job for job, its in outputs.items() if job and len(its) > 1},
        graph.doubts.alike(),
    )
    found = conflicts(graph.edges(target__in=graph.under_any_name(contested)), around)
    return {gap_id(each.kind, each.source, each.target, each.columns): each for each in found}


def _code_changed_at(graph: StoredGraph, ids: list[int]) -> dict[AssetKey, datetime]:
    """A first import does not count: it says nothing of when that code was deployed."""
    declared = models.Edge.objects.filter(
        environment=graph.environment, evidence=Evidence.DECLARED, target__in=graph.under_any_name(ids)
    )
    spans = list(declared.values_list("target_id").annotate(Min("valid_from"), Max("valid_from"), Max("valid_to")))
    keys = graph.keys_of([pk for pk, *_ in spans])
    changed: dict[AssetKey, list[datetime]] = defaultdict(list)
    for pk, began, added, ended in spans:
        changed[keys[pk]] += filter(None, (added if added > began else None, ended))
    return {key: max(moments) for key, moments in changed.items() if moments}
