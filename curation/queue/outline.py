"""An environment without its columns: who owns each asset, what it reads, and the gravest thing below it."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from accounts.actions.people import FALLBACK_TEAM
from accounts.models import Team
from lineage import models
from lineage.batch import Edge
from lineage.store.acceptances import Identified
from lineage.store.bulk import among
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, AssetKind, Coverage, Role, criticality_rank


class Brief(NamedTuple):
    key: AssetKey
    label: str
    owner: str
    """The fallback team, if it has no other."""
    criticality: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "asset": self.key.name,
            "namespace": self.key.namespace,
            "kind": self.key.kind,
            "reference": self.key.full_reference,
            "label": self.label,
            "owner": self.owner,
            "criticality": self.criticality,
        }


class Outline:
    def __init__(self, graph: StoredGraph) -> None:
        self.graph = graph
        self.fallback = Team.objects.filter(is_fallback=True).values_list("name", flat=True).first() or FALLBACK_TEAM
        self._placed = set(graph.rows(models.AssetVersion).values_list("asset_id", "project_id"))
        present = models.Asset.objects.filter(pk__in=among({graph.groups.first(pk) for pk, _ in self._placed}))
        self._by_id = {
            pk: Brief(AssetKey(namespace, name, AssetKind(kind)), label or name, owner or self.fallback, level or None)
            for pk, namespace, name, kind, label, owner, level in present.values_list(
                "pk", "namespace", "name", "kind", "label", "owner__name", "criticality"
            )
        }
        self.assets = {each.key: each for each in self._by_id.values()}
        self._shadowed: dict[tuple[int | None, str | None], Brief | None] = {}

    def brief(self, key: AssetKey) -> Brief:
        return self.assets.get(key) or Brief(key, key.name, self.fallback)

    @cached_property
    def doubted(self) -> list[Edge]:
        """What a change would also travel over, though no current edge says it."""
        return list(self.graph.doubts.edges_from(self._by_id, self.graph.edges(coverage=Coverage.COLUMN, job=None)))

    @cached_property
    def sources(self) -> dict[AssetKey, set[AssetKey]]:
        first, briefs, found = self.graph.groups.first, self._by_id, defaultdict(set)
        reads = self.graph.rows(models.Edge).filter(role=Role.READS).values_list("source_id", "target_id")
        ends = ((briefs.get(first(source)), briefs.get(first(target))) for source, target in reads)
        pairs = [(source.key, target.key) for source, target in ends if source and target]
        for source, target in (*pairs, *((edge.source, edge.target) for edge in self.doubted)):
            if source != target:
                found[target].add(source)
        return dict(found)

    def at_stake(self, key: AssetKey) -> Brief | None:
        """The gravest of the asset and all below it. None if nothing there is rated."""
        return self._gravest.get(key)

    def hidden_by(self, found: Identified) -> Brief | None:
        """An unbounded gap hides its whole project; a logged one its warehouse too; unread events everything."""
        gap = found.gap
        if not gap.unbounded:
            return self.at_stake(gap.asset) if gap.asset else None
        project, namespace = scope = found.project_id, gap.asset.namespace if gap.asset and found.job_id else None
        if scope not in self._shadowed:
            placed = ((self._by_id[self.graph.groups.first(pk)].key, its) for pk, its in self._placed)
            keys = (key for key, its in placed if project in (None, its) or key.namespace == namespace)
            self._shadowed[scope] = self._worst(map(self.at_stake, keys))
        return self._worst((self._shadowed[scope], self.at_stake(gap.asset) if gap.asset else None))

    @cached_property
    def _gravest(self) -> dict[AssetKey, Brief]:
        found: dict[AssetKey, Brief] = {}
        for rated in sorted((each for each in self.assets.values() if each.criticality), key=self._gravity):
            frontier = {rated.key} - found.keys()
            while frontier:
                found.update(dict.fromkeys(frontier, rated))
                frontier = {source for key in frontier for source in self.sources.get(key, ()) if source not in found}
        return found

    @cached_property
    def _read(self) -> set[AssetKey]:
        return {source for target, its in self.sources.items() if target.kind.is_consumer for source in its}

    def _gravity(self, asset: Brief) -> tuple[object, ...]:
        """Among equals, the final consumer is the one that people know by name."""
        return criticality_rank(asset.criticality), not asset.key.kind.is_consumer, asset.key in self._read, asset.key

    def _worst(self, assets: Iterable[Brief | None]) -> Brief | None:
        return min(set(filter(None, assets)), key=self._gravity, default=None)


def stake_rank(asset: Brief, at_stake: Brief | None) -> float:
    """An unrated asset is not low, even if all that is rated below it is."""
    return min(criticality_rank(asset.criticality), criticality_rank(at_stake and at_stake.criticality))
