"""Gathers a project's tables and traces into a Batch, and tells the analyser what each table name means."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from lineage.batch import Asset, Batch, Column, Edge, Gap
from lineage.gap_reasons import GapReason
from lineage.names import Directory, leaf_of
from lineage.readers.tracing import Trace
from lineage.sql.jobs import pack
from lineage.sql.outline import Reference, Table
from lineage.vocabulary import DEFAULT_NAMESPACE, AssetKey, AssetKind

_DEFAULT_SCHEMAS = ("public", "main", "dbo", "default")


@dataclass(frozen=True)
class Context:
    """What a reader is handed besides its files."""

    elsewhere: Directory
    """The assets of every other project."""
    namespace: str = DEFAULT_NAMESPACE
    dialect: str = ""
    progress: Callable[[int, int], None] = lambda done, total: None
    memos: Mapping[str, Any] = field(default_factory=dict)
    """From the batch of the project's last import."""


@dataclass
class Collector:
    context: Context
    assets: dict[AssetKey, Asset] = field(default_factory=dict)
    """As they are known before any SQL is traced."""
    traced: dict[AssetKey, Asset] = field(default_factory=dict)
    traces: dict[AssetKey, Trace] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _names_by_leaf: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _packed: dict[tuple[object, ...], bytes] = field(default_factory=dict)

    def key(self, name: str, kind: AssetKind = AssetKind.DATASET) -> AssetKey:
        return AssetKey(self.context.namespace, name, kind)

    def add(self, asset: Asset) -> None:
        self.assets[asset.key] = asset
        if asset.key.kind == AssetKind.DATASET:
            self._names_by_leaf[leaf_of(asset.key.name)].add(asset.key.name)

    def memo(self, key: AssetKey) -> dict[str, Any] | None:
        return self.context.memos.get(key.full_reference)

    def resolve(self, reference: Reference, builder_of: str = "") -> tuple[str, tuple[str, ...]]:
        """The table that a name means, or its candidates. SQL never means the table it builds by a looser spelling."""
        written = ".".join(reference.parts)
        tried = [*(".".join(parts) for parts in reference.qualified()), written]
        if own := next((name for name in tried if self.key(name) in self.assets), None):
            return own, ()
        leaf, others = leaf_of(written), self.called_elsewhere(written)
        if name := next((name for name in tried if name in others), None):
            return name, ()
        if "*" in leaf:
            leaves = (each for each in (*self._names_by_leaf, *self._leaves_elsewhere) if fnmatchcase(each, leaf))
            return tried[0], tuple(
                sorted(
                    {
                        name
                        for each in leaves
                        for name in (*self._names_by_leaf.get(each, ()), *self.called_elsewhere(each))
                    }
                )
            )
        names: list[str] = []
        for pool in (self._names_by_leaf.get(leaf, ()), others):
            names = names or sorted(each for each in pool if each != builder_of and may_be_same(tried[0], each))
        # Another dialect folds the same unquoted name to the other case.
        names = names or sorted(each for each in others if each != builder_of and _folds_apart(tried[0], each))
        names = [each for each in names if each.split(".")[-2:][0].lower() in _DEFAULT_SCHEMAS] or names
        return (names[0], ()) if len(names) == 1 else (tried[0], tuple(names))

    def table(self, name: str, lookalikes: tuple[str, ...] = (), settled: Collection[AssetKey] = ()) -> Table:
        """Only a target's parents count as traced, so that no result depends on which process was quicker."""
        key = self.key(name)
        own = self.traced[key] if key in settled else self.assets.get(key)
        other = None if own and own.complete else self.called_elsewhere(name).get(name)
        known = own if own and (own.built or own.complete or not other) else other
        return (
            table_of(known)._replace(lookalikes=lookalikes)
            if known and (known.complete or known.built)
            else Table(name, lookalikes=lookalikes)
        )

    def packed(self, name: str, lookalikes: tuple[str, ...], settled: Collection[AssetKey]) -> bytes:
        entry = (name, lookalikes, self.key(name) in settled)
        if entry not in self._packed:
            self._packed[entry] = pack(self.table(name, lookalikes, settled))
        return self._packed[entry]

    def batch(self) -> Batch:
        self._flag_lookalikes()
        traces = [self.traces[key] for key in self.assets if key in self.traces]
        read: dict[AssetKey, dict[str, None]] = defaultdict(dict)
        columns_read = ((self.key(table), column) for trace in traces for table, column in trace.columns_read())
        for key, column in (*((edge.source, edge.source_column) for edge in self.edges), *columns_read):
            read[key].update({column: None} if column else {})
        assets = self.assets | self.traced
        for key, columns in read.items():
            asset = assets.get(key) or Asset(key, defined=False)
            if not asset.complete:
                listed = {column.name for column in asset.columns}
                asset = replace(asset, columns=(*asset.columns, *(Column(n) for n in columns if n not in listed)))
            assets[key] = asset
        return Batch(
            tuple(assets.values()),
            tuple(process for trace in traces for process in trace.processes),
            (*dict.fromkeys(self.edges), *(edge for trace in traces for edge in trace.edges)),
            tuple(dict.fromkeys((*self.gaps, *(gap for trace in traces for gap in trace.gaps)))),
            tuple(self.notes),
            {key: trace.memo["edges"] for key, trace in self.traces.items() if trace.memo and trace.is_unchanged},
            {key.full_reference: trace.memo for key, trace in self.traces.items() if trace.memo},
        )

    @cached_property
    def _leaves_elsewhere(self) -> set[str]:
        return set(self.context.elsewhere.leaves())

    def called_elsewhere(self, name: str) -> dict[str, Asset]:
        found = self.context.elsewhere.called(leaf_of(name)) if leaf_of(name) in self._leaves_elsewhere else ()
        return {asset.key.name: asset for asset in found if asset.key == self.key(asset.key.name)}

    def _flag_lookalikes(self) -> None:
        """An earlier import may have read one of these tables under another spelling."""
        for asset in self.assets.values():
            if asset.key.kind != AssetKind.DATASET or not asset.defined:
                continue
            for name, other in self.called_elsewhere(asset.key.name).items():
                if (
                    not other.built
                    and other.key not in self.assets
                    and may_be_same(name.lower(), asset.key.name.lower())
                ):
                    self.edges.append(Edge.opaque(asset.key, other.key, "similar name"))
                    detail = f"Another project reads {name}, which may be {asset.key.name}."
                    self.gaps.append(Gap(other.key, GapReason.AMBIGUOUS_TABLE, detail))


def table_of(asset: Asset) -> Table:
    keys, automatic = asset.attributes.get("keys", ()), asset.attributes.get("automatic", ())
    return Table(asset.key.name, asset.columns, asset.complete, (), tuple(map(tuple, keys)), tuple(automatic))


def with_keys(asset: Asset, keys: Collection[Collection[str]]) -> Asset:
    """The grain is the first key. No key is shown as no grain, and a single row as an empty one."""
    listed = [list(key) for key in dict.fromkeys(map(tuple, keys))]
    attributes = {name: value for name, value in asset.attributes.items() if name not in ("keys", "grain")}
    return replace(asset, attributes=attributes | ({"keys": listed, "grain": listed[0]} if listed else {}))


def may_be_same(reference: str, table: str) -> bool:
    """`orders` may mean `raw.orders`, and `public.orders` may mean `orders`; but `raw.orders` is not `orders`."""
    written, known = reference.split("."), table.split(".")
    shared = min(len(written), len(known))
    if written[-shared:] != known[-shared:] or ("/" in reference + table and reference != table):
        return False
    return len(written) <= len(known) or shared > 1 or written[-2].lower() in _DEFAULT_SCHEMAS


def _folds_apart(reference: str, table: str) -> bool:
    return table in (table.lower(), table.upper()) and may_be_same(reference.lower(), table.lower())
