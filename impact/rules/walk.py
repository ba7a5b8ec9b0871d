"""Carries signals downstream until nothing more changes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from impact.rules.signals import PASTED, Signal, State, Trail, What, absorb
from impact.rules.structure import outcome
from impact.rules.structure.statement import Statement, implied_binding
from impact.rules.travel import DATASET_RULES, travel
from lineage.batch import Doubt, Edge, Process
from lineage.graph import Graph, Node, without_superseded
from lineage.vocabulary import AssetKey, Role

_RESHAPING = (What.GONE, What.ADDED)
_ABOUT_ITS_OWN_SHAPE = (*_RESHAPING, What.DATASET_DROPPED, What.DATASET_RENAMED, What.BROKEN, What.REORDERED)
# A break withdraws the missing column that it would have passed on, which in a cycle can go round for ever.
# After this many visits an asset keeps what it has.
_VISITS_BEFORE_KEEPING = 50
_ROLE_ORDER = {role: position for position, role in enumerate(Role)}


@dataclass
class Walk:
    graph: Graph
    seeds: dict[AssetKey, State]
    nodes: dict[AssetKey, Node]
    arrived: dict[AssetKey, State] = field(default_factory=dict)
    feeders: dict[AssetKey, set[AssetKey]] = field(default_factory=dict)
    """For each asset, the sources that its signals came from."""
    readers: dict[AssetKey, set[AssetKey]] = field(default_factory=dict)
    _edges: dict[AssetKey, dict[AssetKey, list[Edge]]] = field(default_factory=lambda: defaultdict(dict))
    _processes: dict[AssetKey, list[Process]] = field(default_factory=dict)
    _observed: dict[tuple[object, ...], float] = field(default_factory=dict)

    def confidence(self, edge: Edge) -> float:
        """A hop is as strong as the best evidence for it."""
        return max(edge.confidence or 0.0, 0.0 if edge.is_uncertain else self._observed.get(edge.ends, 0.0))

    def run(self) -> None:
        moved = set(self.seeds)
        visits: Counter[AssetKey] = Counter()
        while moved:
            results = {target: self._evaluate(target) for target in self.load_readers(moved)}
            moved = set()
            for target, state in results.items():
                before = self.arrived.get(target, {})
                visits[target] += 1
                for signal in before.values() if visits[target] > _VISITS_BEFORE_KEEPING else ():
                    absorb(state, signal)
                if _summary(state) != _summary(before):
                    self.arrived[target] = state
                    moved.add(target)

    def load_readers(self, sources: set[AssetKey]) -> set[AssetKey]:
        """One round of queries for a whole frontier."""
        new = sources - self.readers.keys()
        self.readers.update({source: set() for source in new})
        edges = self.graph.edges_from(new)
        for edge in edges:
            if edge.observations and not edge.is_uncertain:
                self._observed[edge.ends] = max(self._observed.get(edge.ends, 0.0), edge.confidence or 0.0)
        for edge in sorted(without_superseded(edges), key=_edge_order):
            self.readers[edge.source].add(edge.target)
            self._edges[edge.target].setdefault(edge.source, []).append(edge)
        targets = {target for source in sources for target in self.readers[source]}
        self.nodes.update(self.graph.nodes(targets - self.nodes.keys()))
        reshaped = (
            source
            for source in sources
            if any(each.column or each.what == What.REORDERED for each in self._signals(source))
        )
        unbound = {target for source in reshaped for target in self.readers[source]} - self._processes.keys()
        self._processes.update({target: [] for target in unbound})
        for process in self.graph.processes_into(unbound):
            self._processes[process.target].append(process)
        return targets & self.nodes.keys()

    def _signals(self, key: AssetKey) -> list[Signal]:
        return [*self.seeds.get(key, {}).values(), *self.arrived.get(key, {}).values()]

    def _evaluate(self, target: AssetKey) -> State:
        state: State = {}
        self.feeders[target] = set()
        for signal in self._arrivals(target):
            assert signal.trail
            self.feeders[target].add(signal.trail.edge.source)
            absorb(state, signal)
        return state

    def _arrivals(self, target: AssetKey) -> Iterator[Signal]:
        asset = self.nodes[target].asset
        reshaping: list[tuple[AssetKey, Signal]] = []
        for source, edges in sorted(self._edges[target].items()):
            by_column: dict[str | None, list[Edge]] = defaultdict(list)
            for edge in edges:
                by_column[edge.source_column].append(edge)
            for signal in self._signals(source):
                if (source == target and signal.what in _ABOUT_ITS_OWN_SHAPE) or _bounces(signal, edges[0]):
                    continue
                if signal.what == What.REORDERED:
                    yield from self._reordered(signal, edges)
                    continue
                if signal.what in _RESHAPING:
                    reshaping.append((source, signal))
                if signal.what == What.BROKEN and self.nodes[source].asset.attributes.get("type") == "ephemeral":
                    yield signal.over(by_column[None][0], What.BROKEN).saying(PASTED)
                own = [] if signal.what in DATASET_RULES else by_column[signal.column] or self._starred(signal, edges)
                for edge in (*own, *by_column[None]):
                    yield from (_by_its_column(each, by_column) for each in travel(signal, edge, asset))
        if reshaping:
            yield from self._reshaped(target, reshaping)

    def _reordered(self, signal: Signal, edges: list[Edge]) -> Iterator[Signal]:
        """Only a `*` minds the order: where it is matched by position, and where it passes that order on."""
        table, reads = edges[0].source.name, next((edge for edge in edges if edge.role == Role.READS), edges[0])
        for binding in filter(None, (process.binding for process in self._processes.get(reads.target, ()))):
            if any(star.table == table for width in binding.widths for star in (*width.left, *width.right)):
                yield signal._replace(note="its * is matched by position").over(reads, What.ROWS)
            elif any(star.table == table for star in binding.stars):
                yield signal.over(reads, What.REORDERED)

    def _starred(self, signal: Signal, edges: list[Edge]) -> list[Edge]:
        """A `*` also takes columns that its table gained after the statement was imported."""
        source, target = edges[0].source, edges[0].target
        return [
            edge._replace(source_column=signal.column, target_column=signal.column, role=Role.VALUE, transformations=())
            for process in self._processes.get(target, ())
            if process.binding and any(star.takes(source.name, signal.column or "") for star in process.binding.stars)
            for edge in edges
            if edge.role == Role.READS and (edge.process, edge.job) == (process.name, process.job)
        ]

    def _reshaped(self, target: AssetKey, arrivals: list[tuple[AssetKey, Signal]]) -> Iterator[Signal]:
        by_process: dict[tuple[str, int | None], list[Edge]] = defaultdict(list)
        for source in dict.fromkeys(source for source, _ in arrivals):
            for edge in self._edges[target][source]:
                by_process[edge.process, edge.job].append(edge)
        for maker, edges in by_process.items():
            read = {edge.source for edge in edges if edge.role == Role.READS}
            bindings = [process.binding for process in self._processes[target] if (process.name, process.job) == maker]
            for binding in bindings or [None]:
                statement = Statement(self.nodes[target].asset, binding or implied_binding(edges), edges)
                for source, signal in arrivals:
                    if source in read or binding is None:
                        statement.arrive(source.name, signal)
                yield from outcome(statement)


def _bounces(signal: Signal, edge: Edge) -> bool:
    """What crossed to a likely duplicate does not cross back."""
    last = signal.trail and signal.trail.edge
    return (
        last is not None and last.meaning.doubt == edge.meaning.doubt == Doubt.DUPLICATE and last.source == edge.target
    )


def _by_its_column(signal: Signal, by_column: dict[str | None, list[Edge]]) -> Signal:
    """A recounted SUM arrives over the `reads` edge, but the summed column's edge shows it better."""
    trail = signal.trail
    if signal.what != What.RECOUNTED or not trail or not trail.edge.meaning.tallies:
        return signal
    edges = (edge for edges in by_column.values() for edge in edges if edge.target_column == signal.column)
    return signal._replace(trail=Trail(next(edges, trail.edge), trail.before, trail.length))


def _summary(state: State) -> dict[object, object]:
    return {key: (signal.changes, bool(signal.note)) for key, signal in state.items()}


def _edge_order(edge: Edge) -> tuple[object, ...]:
    """By content, so that the same graph gives the same paths however it was stored.

    Code comes before runs, so that a run which only confirms it alters no path, and reopens no review.
    """
    columns = edge.source_column or "", edge.target_column or ""
    return bool(edge.curation), bool(edge.job), _ROLE_ORDER[edge.role], *columns, edge.process, edge.expression
