"""Gathers a project's tables and analyses into a Batch, and tells the analyser what each table name means."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from lineage.batch import Asset, Batch, Column, Edge, Gap, Process
from lineage.gap_reasons import GapReason
from lineage.names import Directory, leaf_of
from lineage.sql.analyser import Analysis
from lineage.sql.ledger import Table
from lineage.vocabulary import DEFAULT_NAMESPACE, AssetKey, AssetKind

_Item = TypeVar("_Item")
_DEFAULT_SCHEMAS = ("public", "main", "dbo", "default")


@dataclass(frozen=True)
class Context:
    """What a reader is handed besides its files."""

    elsewhere: Directory
    """The assets of every other project."""
    namespace: str = DEFAULT_NAMESPACE
    dialect: str = ""
    progress: Callable[[int, int], None] = lambda done, total: None


@dataclass
class Collector:
    context: Context
    assets: dict[AssetKey, Asset] = field(default_factory=dict)
    processes: list[Process] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _names_by_leaf: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def key(self, name: str, kind: AssetKind = AssetKind.DATASET) -> AssetKey:
        return AssetKey(self.context.namespace, name, kind)

    def add(self, asset: Asset) -> None:
        self.assets[asset.key] = asset
        if asset.key.kind == AssetKind.DATASET:
            self._names_by_leaf[leaf_of(asset.key.name)].add(asset.key.name)

    def add_analysis(self, analysis: Analysis) -> None:
        self.processes.append(analysis.process)
        self.edges += analysis.edges
        self.gaps += analysis.gaps

    def table(self, parts: tuple[str, ...], builder_of: str = "") -> Table:
        """The table that SQL means by a name. A statement never means the table it builds by a looser spelling."""
        name = ".".join(parts)
        own = self.assets.get(self.key(name))
        if own and own.complete:
            return Table(name, own.columns, True)
        others = {asset.key.name: asset for asset in self._elsewhere(name)}
        names = [name] if own or name in others else []
        for pool in (self._names_by_leaf[leaf_of(name)], others):
            names = names or sorted(each for each in pool if each != builder_of and may_be_same(name, each))
        names = [each for each in names if each.split(".")[-2:][0].lower() in _DEFAULT_SCHEMAS] or names
        if len(names) != 1:
            return Table(name, lookalikes=tuple(names))
        own, other = self.assets.get(self.key(names[0])), others.get(names[0])
        known = own if own and (own.built or own.complete or not other) else other
        assert known
        return Table(names[0], known.columns if known.complete or known.built else (), known.complete)

    def batch(self) -> Batch:
        self._flag_lookalikes()
        read: dict[AssetKey, dict[str, None]] = defaultdict(dict)
        for edge in self.edges:
            read[edge.source].update({edge.source_column: None} if edge.source_column else {})
        for key, columns in read.items():
            asset = self.assets.get(key) or Asset(key, defined=False)
            if not asset.complete:
                listed = {column.name for column in asset.columns}
                asset = replace(asset, columns=(*asset.columns, *(Column(n) for n in columns if n not in listed)))
            self.assets[key] = asset
        return Batch(
            tuple(self.assets.values()),
            tuple(self.processes),
            tuple(dict.fromkeys(self.edges)),
            tuple(dict.fromkeys(self.gaps)),
            tuple(self.notes),
        )

    def _elsewhere(self, name: str) -> list[Asset]:
        found = self.context.elsewhere.called(leaf_of(name))
        return [asset for asset in found if asset.key == self.key(asset.key.name)]

    def _flag_lookalikes(self) -> None:
        """An earlier import may have read one of these tables under a shorter or longer name."""
        for asset in self.assets.values():
            if asset.key.kind != AssetKind.DATASET or not asset.defined:
                continue
            for other in self._elsewhere(asset.key.name):
                if not other.built and other.key not in self.assets and may_be_same(other.key.name, asset.key.name):
                    self.edges.append(Edge.opaque(asset.key, other.key, "similar name"))
                    detail = f"Another project reads {other.key.name}, which may be {asset.key.name}."
                    self.gaps.append(Gap(other.key, GapReason.AMBIGUOUS_TABLE, detail))


def may_be_same(reference: str, table: str) -> bool:
    """`orders` may mean `raw.orders`, and `public.orders` may mean `orders`; but `raw.orders` is not `orders`."""
    written, known = reference.split("."), table.split(".")
    shared = min(len(written), len(known))
    if written[-shared:] != known[-shared:]:
        return False
    return len(written) <= len(known) or shared > 1 or written[-2].lower() in _DEFAULT_SCHEMAS


def in_dependency_order(parents: Mapping[_Item, Iterable[_Item]]) -> list[_Item]:
    """Parents first. A cycle is cut at an arbitrary, but repeatable, link."""
    graph = {
        item: [each for each in dict.fromkeys(its) if each in parents and each != item] for item, its in parents.items()
    }
    while True:
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            parent, child = error.args[1][:2]
            graph[child].remove(parent)
