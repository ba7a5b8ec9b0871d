"""Where one column's data goes, and in what form it gets there."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from curation.propagation.passages import Form, Passage, passages
from curation.propagation.values import Port
from lineage.batch import Edge
from lineage.governance import WHOLE
from lineage.graph import Graph, without_superseded
from lineage.vocabulary import AssetKey


class Route(NamedTuple):
    form: Form
    passages: tuple[Passage, ...] = ()

    @property
    def is_uncertain(self) -> bool:
        return any(each.edge.is_uncertain for each in self.passages)

    @property
    def preference(self) -> tuple[int, bool, int]:
        return self.form.rank, self.is_uncertain, len(self.passages)


def reach(
    graph: Graph,
    starts: Iterable[Port],
    goes_on: Callable[[Collection[Port]], Collection[Port]] = lambda ports: ports,
    extra: Collection[Edge] = (),
) -> dict[Port, Route]:
    """The most revealing route to each column. `WHOLE` stands for any column of its asset."""
    routes = {port: Route(Form.RAW) for port in starts}
    leaving: dict[AssetKey, dict[str | None, list[Passage]]] = {}
    frontier: Collection[Port] = list(routes)
    while frontier:
        new = {port.asset for port in frontier} - leaving.keys()
        leaving |= {key: defaultdict(list) for key in new}
        edges = [*without_superseded(graph.edges_from(new)), *(edge for edge in extra if edge.source in new)]
        for passage in passages(sorted(edges, key=_by_content)):
            leaving[passage.edge.source][passage.source_column].append(passage)
        moved = set()
        for port in sorted(frontier):
            for passage in _onward(port, leaving[port.asset]):
                to = Port(passage.edge.target, passage.target_column)
                route = Route(routes[port].form.then(passage.form), (*routes[port].passages, passage))
                if to not in routes or route.preference < routes[to].preference:
                    routes[to] = route
                    moved.add(to)
        frontier = goes_on(moved)
    return routes


def _onward(port: Port, leaving: dict[str | None, list[Passage]]) -> Iterator[Passage]:
    for column in list(leaving) if port.column == WHOLE else (port.column, None):
        yield from leaving[column]


def _by_content(edge: Edge) -> tuple[object, ...]:
    return (
        bool(edge.job),
        edge.target,
        edge.target_column or "",
        edge.source_column or "",
        edge.process,
        edge.expression,
    )
