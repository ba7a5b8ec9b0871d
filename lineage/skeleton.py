"""An environment as bare rows: which assets it has, and which reads which. Nothing here loads a column."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lineage import models
from lineage.keeping import kept
from lineage.store.bulk import among
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, AssetKind, Role

_KINDS = {kind.value: kind for kind in AssetKind}


class Present(NamedTuple):
    key: AssetKey
    label: str
    """As production has it, if production has the asset."""
    owner: str | None
    criticality: str | None


def placements(graph: StoredGraph) -> Sequence[tuple[int, int | None]]:
    """Each asset as it was reported, with each project that has it."""
    versions = graph.rows(models.AssetVersion)
    return kept(graph, "placements", lambda: list(versions.values_list("asset_id", "project_id")))


def present_assets(graph: StoredGraph) -> Mapping[int, Present]:
    """By id, under the names that stand for them."""

    def read() -> dict[int, Present]:
        ids = {graph.groups.first(pk) for pk, _ in placements(graph)}
        found = models.Asset.objects.filter(pk__in=among(ids)).order_by("pk")
        return {
            pk: Present(AssetKey(namespace, name, _KINDS[kind]), label or name, owner, level or None)
            for pk, namespace, name, kind, label, owner, level in found.values_list(
                "pk", "namespace", "name", "kind", "label", "owner__name", "criticality"
            )
        }

    return kept(graph, "assets", read)


def reading_pairs(graph: StoredGraph) -> Sequence[tuple[int, int]]:
    """The ids that stand for each source and target, where the two differ."""

    def read() -> list[tuple[int, int]]:
        pairs = graph.rows(models.Edge).filter(role=Role.READS).values_list("source_id", "target_id")
        first = graph.groups.first
        ends = ((first(source), first(target)) for source, target in pairs) if graph.groups.same_as else pairs
        return [pair for pair in ends if pair[0] != pair[1]]

    return kept(graph, "pairs", read)
