"""How much of each critical consumer's upstream path is known column by column."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, cached_property
from typing import Any, NamedTuple

from curation.queue.outline import Brief, Outline
from lineage.batch import Edge
from lineage.gap_reasons import GapReason
from lineage.graph import without_superseded
from lineage.keeping import kept
from lineage.store.acceptances import Identified
from lineage.store.graph import StoredGraph
from lineage.systems import system_of
from lineage.vocabulary import (
    AssetKey,
    AssetKind,
    Coverage,
    Evidence,
    Term,
    criticality_rank,
    is_critical,
)

_WEAKEST_SHOWN = 5
_LIST_THE_COLUMNS = GapReason.DATASET_LEVEL_ONLY.remedy
_COMPLETE_IT = "Edit it to list every column that is used, and say that these are all."


class Grade(Term):
    """Weakest first."""

    TABLE_ONLY = "table_only"
    PARTLY = "partly"
    COLUMNS = "columns"


class Hop(NamedTuple):
    source: AssetKey | None
    """None for the inputs that an unbounded gap hides."""
    target: AssetKey
    grade: Grade
    why: str = ""
    remedy: str = ""
    gap: str | None = None
    takes_an_edge: bool = False


class Path(NamedTuple):
    consumer: Brief
    hops: set[int]
    """Positions in the report's hops."""


class Report:
    def __init__(self, graph: StoredGraph) -> None:
        self._graph, self._outline = graph, Outline(graph)
        systems = [node.asset for node in graph.of_kind(AssetKind.SYSTEM)]

        def home(key: AssetKey) -> str:
            found = system_of(key, systems)
            return found if isinstance(found, str) else found.label or found.key.name

        self._home: Callable[[AssetKey], str] = cache(home)

    @cached_property
    def paths(self) -> list[Path]:
        """The gravest first, and among equals the least known."""
        into = defaultdict(list)
        for position, hop in enumerate(self._hops):
            into[hop.target].append(position)
        found = [
            Path(each, {position for key in self._upstream([each.key]) | {each.key} for position in into.get(key, ())})
            for each in self._consumers
        ]
        return sorted(
            found,
            key=lambda path: (
                criticality_rank(path.consumer.criticality),
                self._tally(path.hops)["share"] or 0,
                path.consumer.label,
            ),
        )

    def chosen(self, query: Mapping[str, Any]) -> list[Path]:
        team, system = (query.get(name, "").strip().casefold() for name in ("team", "system"))
        inside = {at for name, its in self._by_system.items() if name.casefold() == system for at in its}
        owned = [path for path in self.paths if team in ("", path.consumer.owner.casefold())]
        return [path for path in owned if not system or path.hops & inside]

    def total(self) -> dict[str, Any]:
        return self._summed([path.hops for path in self.paths])

    def teams(self) -> list[dict[str, Any]]:
        """A hop counts once for a team, however many of its consumers it leads to."""
        paths = defaultdict(list)
        for path in self.paths:
            paths[path.consumer.owner].append(path.hops)
        return _least_first({"name": team} | self._summed(its) for team, its in paths.items())

    def systems(self) -> list[dict[str, Any]]:
        return _least_first(
            {"name": name, "consumers": sum(not its.isdisjoint(path.hops) for path in self.paths)} | self._tally(its)
            for name, its in self._by_system.items()
        )

    def described(self, path: Path) -> dict[str, Any]:
        weak = [hop for at in sorted(path.hops) if (hop := self._hops[at]).grade != Grade.COLUMNS]
        weakest = [self._described_hop(hop) for hop in weak[:_WEAKEST_SHOWN]]
        return path.consumer.to_json() | self._tally(path.hops) | {"weakest": weakest, "weak": len(weak)}

    def _described_hop(self, hop: Hop) -> dict[str, Any]:
        source, target = (key and self._outline.brief(key).to_json() for key in (hop.source, hop.target))
        return hop._asdict() | {"source": source, "target": target}

    def _summed(self, paths: list[set[int]]) -> dict[str, Any]:
        """A consumer with no known source has no hops to lower the share, so it is counted beside it."""
        return {"consumers": len(paths), "without_source": paths.count(set())} | self._tally(set[int]().union(*paths))

    def _tally(self, positions: Collection[int]) -> dict[str, Any]:
        counts = Counter(self._hops[at].grade for at in positions)
        share = counts[Grade.COLUMNS] / len(positions) if positions else None
        # Rounded down, so that 100% means all.
        percent = 100 * counts[Grade.COLUMNS] // len(positions) if positions else None
        grades = {grade.value: counts[grade] for grade in reversed(Grade)}
        return {"hops": len(positions), "share": share, "percent": percent, **grades}

    @cached_property
    def _by_system(self) -> dict[str, set[int]]:
        """A hop between two systems counts for both."""
        found = defaultdict(set)
        for position, hop in enumerate(self._hops):
            for key in filter(None, (hop.source, hop.target)):
                found[self._home(key)].add(position)
        return found

    @cached_property
    def _consumers(self) -> list[Brief]:
        """A critical table is a step on the way, unless nothing critical is below it."""
        critical = [
            each
            for each in self._outline.assets.values()
            if is_critical(each.criticality) and each.key.kind.is_consumer and each.key.kind != AssetKind.SYSTEM
        ]
        steps = self._upstream(each.key for each in critical)
        ends = {each.key for each in critical if each.key.kind != AssetKind.DATASET or each.key not in steps}
        # Tables in a cycle are steps to each other, and must not all drop out.
        covered = self._upstream(ends)
        return [each for each in critical if each.key in ends or each.key not in covered]

    def _upstream(self, keys: Iterable[AssetKey]) -> set[AssetKey]:
        found, frontier, sources = set[AssetKey](), set(keys), self._outline.sources
        while frontier:
            frontier = {source for key in frontier for source in sources.get(key, ())} - found
            found |= frontier
        return found

    @cached_property
    def _hops(self) -> list[Hop]:
        """All that lie on a critical path, weakest first."""
        graph, consumers = self._graph, {each.key for each in self._consumers}
        if not (keys := consumers | self._upstream(consumers)):
            return []
        pairs, gaps = defaultdict(list), defaultdict(list)
        # No grade depends on how often an edge was observed.
        stored = kept(graph, "critical paths", lambda: graph.outline_into(keys), keys)
        for edge in without_superseded((*stored, *self._outline.doubted)):
            if edge.target in keys and edge.source != edge.target:
                pairs[edge.source, edge.target].append(edge)
        for each in graph.identified_gaps():
            if each.gap.asset in keys and each.gap.reason.makes_unknown:
                gaps[each.gap.asset].append(each)
        hops = [_graded(edges, gaps[target]) for (_, target), edges in pairs.items()]
        for target, its in gaps.items():
            # One that is bounded is already there, as the hops from its tables.
            hidden = [each for each in its if each.gap.unbounded and not self._is_bounded(each)]
            hops += (_explained(None, target, Grade.TABLE_ONLY, each) for each in hidden[:1] if target)
        order = list(Grade)
        return sorted(hops, key=lambda hop: (order.index(hop.grade), bool(hop.source), hop.target, hop.source or ()))

    def _is_bounded(self, found: Identified) -> bool:
        acceptance = self._graph.acceptances.lifting.get(found.id)
        return bool(acceptance and acceptance.tables)


def _graded(edges: list[Edge], gaps: list[Identified]) -> Hop:
    """A hop is as weak as the weakest evidence for it that a change would travel over."""
    source, target = edges[0].source, edges[0].target
    if unsure := [edge for edge in edges if edge.is_uncertain]:
        grade = Grade.TABLE_ONLY if any(edge.coverage == Coverage.DATASET for edge in unsure) else Grade.PARTLY
        if all(edge.evidence == Evidence.CURATED for edge in unsure) and not any(each.gap.unbounded for each in gaps):
            why = "A curated edge that has expired" if unsure[0].meaning.doubt else "A curated edge without columns"
            return Hop(source, target, grade, why, "Renew or retire it." if unsure[0].meaning.doubt else _COMPLETE_IT)
        if gaps:
            naming = [each for each in gaps if source.name in each.gap.detail]
            return _explained(source, target, grade, (naming or gaps)[0])
        why = GapReason.DATASET_LEVEL_ONLY.headline if grade == Grade.TABLE_ONLY else "Some columns are not followed"
        return Hop(source, target, grade, why, _LIST_THE_COLUMNS, takes_an_edge=True)
    if any(edge.evidence != Evidence.CURATED for edge in edges):
        return Hop(source, target, Grade.COLUMNS)
    if not (approved := [edge for edge in edges if edge.curation and edge.curation.is_reviewed]):
        return Hop(source, target, Grade.PARTLY, GapReason.UNREVIEWED_EDGE.headline, GapReason.UNREVIEWED_EDGE.remedy)
    if not any(edge.meaning.exhaustive for edge in approved):
        return Hop(source, target, Grade.PARTLY, "A curated edge that may not list every column", _COMPLETE_IT)
    return Hop(source, target, Grade.COLUMNS)


def _explained(source: AssetKey | None, target: AssetKey, grade: Grade, found: Identified) -> Hop:
    reason = found.gap.reason
    return Hop(source, target, grade, reason.headline, reason.remedy, found.id, bool(source) and reason.takes_an_edge)


def _least_first(rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: (row["share"] or 0, row["name"]))
