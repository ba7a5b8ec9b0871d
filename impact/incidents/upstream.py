"""Everything that a symptom can come from, column by column."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from lineage.batch import Edge
from lineage.graph import Graph, Node, without_superseded
from lineage.vocabulary import AssetKey, Role

ANY, ROWS = "*", ""
"""Beside its columns' names: all of an asset, and only which rows it has."""


@dataclass
class Upstream:
    parts: dict[AssetKey, set[str]] = field(default_factory=lambda: defaultdict(set))
    steps: dict[AssetKey, int] = field(default_factory=dict)
    feeds: dict[AssetKey, set[AssetKey]] = field(default_factory=lambda: defaultdict(set))
    nodes: dict[AssetKey, Node] = field(default_factory=dict)

    def matters(self, key: AssetKey, column: str | None) -> bool:
        parts = self.parts.get(key, set())
        return bool(parts) and (not column or ANY in parts or column.lower() in parts)

    def below(self, start: AssetKey) -> set[AssetKey]:
        found, waiting = set[AssetKey](), [start]
        while waiting:
            waiting += (new := self.feeds[waiting.pop()] - found)
            found |= new
        return found - {start}


def upstream_of(key: AssetKey, column: str | None, graphs: Iterable[Graph]) -> Upstream:
    """On each of the graphs: the change that is sought may have taken the very edge away."""
    found = Upstream()
    for graph in graphs:
        own = graph.nodes([key]).get(key)
        frontier = {(own.asset.key, part) for part in (ROWS, column.lower() if column else ANY)} if own else set()
        seen, step = set(frontier), 0
        edges: dict[AssetKey, list[Edge]] = {}
        while frontier:
            if new := {each for each, _ in frontier} - edges.keys():
                edges |= {each: [] for each in new}
                found.nodes |= graph.nodes(new)
                for edge in without_superseded(graph.edges_into(new)):
                    edges[edge.target].append(edge)
            onward = set()
            for target, part in frontier:
                found.parts[target].add(part)
                found.steps[target] = min(step, found.steps.get(target, step))
                for place in _sources(edges[target], part):
                    found.feeds[place[0]].add(target)
                    onward.add(place)
            frontier, step = onward - seen, step + 1
            seen |= onward
    return found


def _sources(edges: list[Edge], part: str) -> Iterator[tuple[AssetKey, str]]:
    for edge in edges:
        if part != ROWS:
            if edge.role == Role.VALUE and part in (ANY, (edge.target_column or part).lower()):
                yield edge.source, (edge.source_column or ANY).lower()
        elif edge.role == Role.READS:
            yield edge.source, ROWS
            if edge.is_uncertain or edge.meaning.whole:
                yield edge.source, ANY
        elif edge.role != Role.VALUE:
            # A column that is only named can still make the statement fail.
            yield edge.source, (edge.source_column or ANY).lower()
