"""The stored graph of one environment, now or at a past moment. One instance caches what it has read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet

from accounts.errors import BadInput
from lineage import models, names
from lineage.batch import Asset, Edge, Gap, Process
from lineage.binding import Binding
from lineage.gap_reasons import GapReason
from lineage.graph import Node
from lineage.store import rows
from lineage.store.bulk import among
from lineage.vocabulary import DEFAULT_ENVIRONMENT, AssetKey, AssetKind, Coverage, Role

_NAMES_PER_QUERY = 5000


def graph_version(environment: str) -> int:
    return models.Environment.objects.filter(name=environment).values_list("version", flat=True).first() or 0


def environments() -> list[str]:
    return sorted(models.Environment.objects.values_list("name", flat=True))


def known_environment(name: str | None) -> str:
    """A misspelt environment must be refused: its graph would be empty, and an empty graph looks harmless."""
    name = (name or "").strip().lower() or DEFAULT_ENVIRONMENT
    if name != DEFAULT_ENVIRONMENT and name not in (known := environments()):
        raise BadInput(f"Nothing was imported into the environment '{name}'. Known: {names.listing(known) or 'none'}.")
    return name


class StoredGraph:
    def __init__(
        self,
        environment: str = DEFAULT_ENVIRONMENT,
        at: datetime | None = None,
        known_at: datetime | None = None,
        without: models.Project | None = None,
    ) -> None:
        self.environment = environment
        self._moment = (environment, at, known_at)
        self._without = without
        self.ids: dict[AssetKey, int] = {}
        self._keys: dict[int, AssetKey] = {}
        self._ratings: dict[int, tuple[str | None, str | None]] = {}
        self._nodes: dict[int, Node | None] = {}
        self._projects: dict[int, set[int | None]] = defaultdict(set)
        self._by_leaf: dict[str, list[Asset]] = {}
        self._edges: dict[int, list[Edge]] = {}
        self._processes: dict[int, list[Process]] = {}

    def rows(self, model: type[models.Statement]) -> QuerySet[Any]:
        visible = model.objects.visible(*self._moment)
        return visible.exclude(project=self._without) if self._without else visible

    def called(self, leaf: str) -> Sequence[Asset]:
        if leaf not in self._by_leaf:
            self._by_leaf[leaf] = self._assets(self._learn(models.Asset.objects.filter(leaf=leaf)))
        return self._by_leaf[leaf]

    def aliased(self, alias: str) -> Sequence[Asset]:
        return self._assets(self._aliases.get(alias, ()))

    def leaves(self) -> Iterable[str]:
        return self.rows(models.AssetVersion).values_list("asset__leaf", flat=True)

    def nodes(self, keys: Collection[AssetKey]) -> Mapping[AssetKey, Node]:
        return {node.asset.key: node for node in self.nodes_by_id(self._ids_of(keys))}

    def nodes_by_id(self, ids: Collection[int]) -> list[Node]:
        missing = {pk for pk in ids if pk not in self._nodes}
        if missing:
            self._learn_ids(missing)
            versions = defaultdict(list)
            for version in self.rows(models.AssetVersion).filter(asset__in=among(missing)).defer("search_text"):
                versions[version.asset_id].append((rows.asset_from(version, self._keys[version.asset_id]), version))
                self._projects[version.asset_id].add(version.project_id)
            self._nodes.update(dict.fromkeys(missing))
            for pk, said in versions.items():
                said.sort(key=lambda pair: (rows.by_authority(pair[0]), pair[1].project_id or 0))
                asset = rows.merged([asset for asset, _ in said])
                self._nodes[pk] = Node(asset, *self._ratings[pk], version=f"v{said[0][1].pk}")
        return [node for pk in ids if (node := self._nodes[pk])]

    def edges_from(self, keys: Collection[AssetKey]) -> Sequence[Edge]:
        ids = self._ids_of(keys)
        if missing := [pk for pk in ids if pk not in self._edges]:
            self._edges.update({pk: [] for pk in missing})
            for edge in self.edges(source__in=among(missing)):
                self._edges[self.ids[edge.source]].append(edge)
        return [edge for pk in ids for edge in self._edges[pk]]

    def edges_at(self, keys: Collection[AssetKey], upstream: bool, **conditions: Any) -> list[Edge]:
        """Every piece of evidence that leads into these assets, or out of them."""
        return self.edges(**{"target__in" if upstream else "source__in": among(self._ids_of(keys))}, **conditions)

    def of_kind(self, kind: AssetKind) -> list[Node]:
        return self.nodes_by_id(
            set(self.rows(models.AssetVersion).filter(asset__kind=kind).values_list("asset_id", flat=True))
        )

    def edges(self, **conditions: Any) -> list[Edge]:
        found = list(self.rows(models.Edge).filter(**conditions).values(*rows.EDGE_FIELDS))
        self._learn_ids({row[end] for row in found for end in ("source_id", "target_id")})
        return [rows.edge_from(row, self._keys) for row in found]

    def processes_into(self, keys: Collection[AssetKey]) -> Sequence[Process]:
        ids = self._ids_of(keys)
        if missing := [pk for pk in ids if pk not in self._processes]:
            self._processes.update({pk: [] for pk in missing})
            found = self.rows(models.Process).filter(target__in=among(missing)).order_by("name", "fingerprint")
            for pk, name, dialect, binding in found.values_list("target_id", "name", "dialect", "binding"):
                bound = Binding.from_json(binding) if binding else None
                self._processes[pk].append(Process(name, self._keys[pk], "", dialect, bound))
        return [process for pk in ids for process in self._processes[pk]]

    def gaps_around(self, keys: Collection[AssetKey]) -> Sequence[Gap]:
        ids = self._ids_of(keys)
        self.nodes_by_id(ids)
        projects = {project for pk in ids for project in self._projects[pk] if project}
        return self.gaps(Q(asset__in=among(ids)) | Q(unbounded=True, project__in=projects))

    def gaps(self, condition: Q | None = None) -> list[Gap]:
        """The gaps that imports found, less those that someone has since closed by listing the columns used."""
        stored = self.rows(models.Gap).filter(condition or Q())
        found = list(stored.values_list("asset_id", "reason", "detail", "unbounded"))
        ids = {pk for pk, *_ in found if pk}
        self._learn_ids(ids)
        mended = self._with_columns_listed(ids) if ids else set()
        return [
            Gap(self._keys.get(pk), GapReason(reason), detail, unbounded)
            for pk, reason, detail, unbounded in found
            if unbounded or pk not in mended
        ]

    def _with_columns_listed(self, ids: set[int]) -> set[int]:
        reads = self.rows(models.Edge).filter(target__in=among(ids), role=Role.READS)
        pairs = defaultdict(set)
        for source, target, coverage in reads.values_list("source_id", "target_id", "coverage"):
            pairs[coverage].add((source, target))
        opaque, listed = pairs[Coverage.DATASET], pairs[Coverage.COLUMN]
        return {target for _, target in opaque & listed} - {target for _, target in opaque - listed}

    @cached_property
    def _aliases(self) -> dict[str, set[int]]:
        found = defaultdict(set)
        for pk, aliases in self.rows(models.AssetVersion).values_list("asset_id", "aliases"):
            for alias in aliases:
                found[alias.lower()].add(pk)
        return found

    def _assets(self, ids: Collection[int]) -> list[Asset]:
        return [node.asset for node in self.nodes_by_id(sorted(ids))]

    def _ids_of(self, keys: Collection[AssetKey]) -> list[int]:
        unknown = [key.name for key in keys if key not in self.ids]
        for start in range(0, len(unknown), _NAMES_PER_QUERY):
            self._learn(models.Asset.objects.filter(name__in=unknown[start : start + _NAMES_PER_QUERY]))
        return [self.ids[key] for key in keys if key in self.ids]

    def _learn_ids(self, ids: set[int]) -> None:
        if unknown := {pk for pk in ids if pk not in self._keys}:
            self._learn(models.Asset.objects.filter(pk__in=among(unknown)))

    def _learn(self, assets: QuerySet[models.Asset]) -> list[int]:
        found = assets.values_list("pk", "namespace", "name", "kind", "owner__name", "criticality")
        for pk, namespace, name, kind, owner, criticality in found:
            self._keys[pk] = key = AssetKey(namespace, name, AssetKind(kind))
            self.ids[key] = pk
            self._ratings[pk] = owner, criticality or None
        return [pk for pk, *_ in found]
