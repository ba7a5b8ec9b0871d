"""A test before it is a file, and what every kind of test is drawn from."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from curation.metadata.lookup import Lookup
from curation.propagation.quality import rules_in
from curation.propagation.values import Port
from impact.handoffs.dbt_tests.relations import NotGenerated, Table
from impact.handoffs.scope import Scope
from impact.rules.changes import Change, ChangeKind
from lineage.batch import Edge
from lineage.governance import Field
from lineage.vocabulary import AssetKey, AssetKind, Evidence, Transformation

MAX_DATASETS = 500
COPYING = {Transformation.PROJECTS, Transformation.RENAMES}
BASELINE = "{{ baseline }}"
"""In a test's SQL: the table that holds what its `saves` gave before the change."""
_ENDING = (ChangeKind.DROP, ChangeKind.RENAME, ChangeKind.DEPRECATE)


class Check(NamedTuple):
    kind: str
    asset: str
    columns: tuple[str, ...]
    why: str
    sql: str
    """Gives the rows that are wrong."""
    assumes: str = ""
    severity: str = "error"
    saves: str = ""


class Omission(NamedTuple):
    kind: str
    subject: str
    reason: str


class Touched:
    """The datasets and columns that a scope touches, on its graph."""

    def __init__(self, scope: Scope, with_refs: bool) -> None:
        self.graph, self.with_refs = scope.graph(), with_refs
        self.lookup = Lookup(self.graph, is_fresh=bool(scope.at))
        self.changes = [Change.from_json(each) for each in scope.assessment["changes"]]
        self.findings = dict(zip(scope.affected, scope.assessment["findings"], strict=True))
        self.omissions: list[Omission] = []
        self._tables: dict[AssetKey, Table] = {}
        self._edges: dict[AssetKey, list[Edge]] = {}
        self.keys = list(dict.fromkeys((*scope.changed, *scope.affected)))
        self.nodes = self.graph.nodes(self.keys)
        datasets = [key for key in self.keys if key.kind == AssetKind.DATASET]
        self.tables: list[Table] = []
        for position, key in enumerate(datasets):
            with self.attempt("any", key.name):
                if position >= MAX_DATASETS:
                    raise NotGenerated(f"Only the {MAX_DATASETS} gravest datasets get tests.")
                self.tables.append(self.table(key))
        self.lookup.load([table.key for table in self.tables])

    @contextmanager
    def attempt(self, kind: str, subject: str) -> Iterator[None]:
        try:
            yield
        except NotGenerated as reason:
            self.omissions.append(Omission(kind, subject, str(reason)))

    def table(self, key: AssetKey, *columns: str) -> Table:
        """Refuses one that the change takes away, or takes one of these columns from."""
        for change in self.changes:
            if change.kind in _ENDING and change.asset == key and change.column in (None, *columns):
                raise NotGenerated(f"{change.clause}, so a test that names it could not run afterwards.")
        if key not in self._tables:
            if not (node := self.graph.nodes([key]).get(key)):
                raise NotGenerated(f"{key.name} is not in the catalog, as it is new or gone.")
            self._tables[key] = Table(node.asset, self.graph, self.with_refs)
        return self._tables[key]

    def stays(self, key: AssetKey, column: str) -> bool:
        return not any(self.is_changed_by(kind, key, column) for kind in _ENDING)

    def columns(self, key: AssetKey) -> list[str]:
        """Those whose values may differ."""
        changed = (each.column for each in self.changes if each.asset == key and each.kind != ChangeKind.ADD)
        return list(dict.fromkeys((*filter(None, changed), *self.findings.get(key, {}).get("columns", ()))))

    def cause(self, key: AssetKey) -> str:
        own = [each.clause for each in self.changes if each.asset == key]
        if own or key.kind == AssetKind.METRIC:
            return f"{own[0]}." if own else str(self.findings[key]["why"])
        return f"It may change when {self.changes[self.findings[key]['changes'][0]].clause}."

    def is_changed_by(self, kind: ChangeKind, key: AssetKey, column: str | None = None) -> bool:
        return any((each.kind, each.asset, each.column) == (kind, key, column) for each in self.changes)

    def edges_into(self, key: AssetKey) -> list[Edge]:
        """Code says more than a run does, so runs count only where there is no code."""
        if key not in self._edges:
            edges = sorted(self.graph.edges_into([key]), key=lambda edge: (str(edge.ends), edge.expression))
            self._edges[key] = [edge for edge in edges if edge.evidence == Evidence.DECLARED] or edges
        return self._edges[key]

    def rules(self, key: AssetKey, column: str) -> tuple[frozenset[str], str]:
        """A column's settled quality rules, and where they come from."""
        value = self.lookup.fields(Port(key, column)).get(Field.QUALITY_RULES)
        if value is None or value.is_open:
            return frozenset(), ""
        origin = f"inherited from {value.via.asset.name}.{value.via.column}" if value.via else value.rule
        return rules_in(value.value), origin
