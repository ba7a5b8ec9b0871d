"""Every gap of an environment: those that imports found, and those in stewardship."""

from collections.abc import Iterator
from typing import Any

from lineage import models
from lineage.batch import Gap
from lineage.gap_reasons import GapReason
from lineage.graph import described_gaps
from lineage.store.bulk import among
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKind, Role

GapJson = dict[str, Any]


def all_gaps(graph: StoredGraph) -> list[GapJson]:
    listed = described_gaps((*graph.gaps(), *_in_stewardship(graph)), graph)
    return sorted(listed, key=lambda gap: (list(GapReason).index(gap["reason"]), gap["asset"] or "", gap["detail"]))


def _in_stewardship(graph: StoredGraph) -> Iterator[Gap]:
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
