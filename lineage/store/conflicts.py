"""Finds the conflicts of a stored graph, reading columns only where two kinds of evidence meet."""

from collections import defaultdict
from datetime import datetime

from django.db.models import Max, Min

from lineage import models
from lineage.conflicts import Circumstances, Conflict, conflicts
from lineage.store.acceptances import gap_id
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, Coverage, Evidence, Role


def conflicts_in(graph: StoredGraph) -> dict[str, Conflict]:
    """By the id under which each can be accepted. Other columns make another conflict."""
    fields = ("source_id", "target_id", "evidence", "job_id")
    reads, first = list(graph.rows(models.Edge).filter(role=Role.READS).values_list(*fields)), graph.groups.first
    kinds, outputs = defaultdict(set), defaultdict(set)
    for _, target, evidence, job in reads:
        kinds[first(target)].add(evidence)
        outputs[job].add(first(target))
    shared = {pk: its for pk, its in kinds.items() if len(its) > 1}
    curated = {pk for pk, its in shared.items() if Evidence.CURATED in its}
    if not (contested := curated | _not_plainly_agreeing(graph, shared.keys() - curated)):
        return {}
    keys = graph.keys_of(
        {pk for source, target, *_ in reads for end in (source, target) for pk in graph.groups.members(end)}
    )
    sources = defaultdict(set)
    for source, target, evidence, _ in reads:
        if evidence != Evidence.CURATED:
            sources[keys[target]].add(keys[source])
    edges = graph.edges(target__in=graph.under_any_name(contested))
    read = [node.asset for node in graph.nodes({edge.source for edge in edges}).values()]
    described = (
        graph.rows(models.AssetVersion).filter(defined=True).exclude(project__reader__in=models.OBSERVING_READERS)
    )
    around = Circumstances(
        {keys[pk]: kind or "" for pk, kind in described.values_list("asset_id", "attributes__type") if pk in keys},
        {asset.key: {each.name for each in asset.columns} for asset in read if asset.complete},
        sources,
        _code_changed_at(graph, contested),
        {each.gap.asset for each in graph.unbounded_gaps() if each.gap.asset},
        {job for job, its in outputs.items() if job and len(its) > 1},
        graph.doubts.alike(),
    )
    found = conflicts(edges, around)
    return {gap_id(each.kind, each.source, each.target, each.columns): each for each in found}


def _not_plainly_agreeing(graph: StoredGraph, ids: set[int]) -> set[int]:
    """Most runs only repeat their code. Bare names show that at a tenth of the cost of whole edges."""
    if not ids:
        return set()
    rows = graph.rows(models.Edge).filter(target__in=graph.under_any_name(ids), stale=False)
    fields, first = ("target_id", "source_id", "source_column", "evidence", "role", "coverage"), graph.groups.first
    named, giving, picking, observed = (set[tuple[int, int, str | None]]() for _ in range(4))
    with_sql = set[int]()
    for target, source, column, evidence, role, coverage in rows.values_list(*fields).distinct():
        claim = first(target), first(source), column and column.lower()
        if evidence == Evidence.OBSERVED:
            observed.add(claim)
            with_sql.update(claim[:1] if coverage == Coverage.EXPRESSION else ())
        else:
            named.add(claim)
            if role != Role.MENTION:
                (picking if role == Role.ROWS else giving).add(claim)
    # Only a run that sends its SQL is expected to show filters and joins.
    expected = giving | {claim for claim in picking if claim[0] in with_sql}
    return {target for target, *_ in (observed - named) | (expected - observed)}


def _code_changed_at(graph: StoredGraph, ids: set[int]) -> dict[AssetKey, datetime]:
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
