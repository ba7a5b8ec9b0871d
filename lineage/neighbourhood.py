"""The part of the graph that a picture shows: the nearest assets first, up to a limit."""

from dataclasses import dataclass, field

from lineage.batch import Edge
from lineage.graph import Node, without_superseded
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, AssetKind, Coverage, Role, criticality_rank

MAX_ASSETS = 24
_MAX_HOPS = 4
_MAX_PER_HOP = 9
_Place = tuple[AssetKey, str | None]


@dataclass
class Neighbourhood:
    centre: AssetKey
    column: str | None
    nodes: dict[AssetKey, Node]
    edges: list[Edge] = field(default_factory=list)
    hidden: set[AssetKey] = field(default_factory=set)
    """Assets that touch the picture but are not in it."""


def around(graph: StoredGraph, centre: AssetKey, column: str | None) -> Neighbourhood:
    """With a column, only what it is made from and what depends on it. Tests are left out."""
    view = Neighbourhood(centre, column, dict(graph.nodes([centre])))
    frontiers: dict[bool, set[_Place]] = {upstream: {(centre, column)} for upstream in (True, False)}
    seen: set[Edge] = set()
    for hop in range(_MAX_HOPS + 1):
        for upstream, places in frontiers.items():
            edges = [edge for edge in _next_edges(graph, places, upstream, bool(column)) if edge not in seen]
            reached = graph.nodes({edge.source if upstream else edge.target for edge in edges} - view.nodes.keys())
            new = sorted(reached.values(), key=lambda node: (criticality_rank(node.criticality), node.label))
            # The way up may take only half of what is left, so that the way down is seen too.
            room = 0 if hop == _MAX_HOPS else (MAX_ASSETS - len(view.nodes)) // (2 if upstream else 1)
            view.nodes.update({node.asset.key: node for node in new[: min(room, _MAX_PER_HOP)]})
            view.hidden.update(reached)
            kept = [edge for edge in edges if edge.source in view.nodes and edge.target in view.nodes]
            seen.update(kept)
            view.edges += kept
            ends = ((e.source, e.source_column) if upstream else (e.target, e.target_column) for e in kept)
            frontiers[upstream] = {end for end in ends if end[1] or not column}
    view.hidden -= view.nodes.keys()
    return view


def _next_edges(graph: StoredGraph, places: set[_Place], upstream: bool, by_column: bool) -> list[Edge]:
    if not places:
        return []
    only = {} if by_column else {"role": Role.READS}
    edges = without_superseded(graph.edges_at({key for key, _ in places}, upstream, **only))

    def follows(edge: Edge) -> bool:
        if not by_column or edge.coverage == Coverage.DATASET or (edge.meaning.whole and not upstream):
            return True
        return ((edge.target, edge.target_column) if upstream else (edge.source, edge.source_column)) in places

    return [edge for edge in edges if edge.target.kind != AssetKind.TEST and follows(edge)]
