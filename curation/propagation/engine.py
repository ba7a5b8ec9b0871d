"""Works through assets in the order of their lineage, and stops where nothing moves."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from curation.propagation.asset import evaluate
from curation.propagation.dossiers import Dossier, gather
from curation.propagation.passages import Passage
from curation.propagation.protective import anywhere_in
from curation.propagation.table import Rules
from curation.propagation.values import Fields, Values, fields_of
from lineage.batch import Column
from lineage.governance import WHOLE, Stated
from lineage.graph import Graph
from lineage.vocabulary import AssetKey

Feeders = Mapping[AssetKey, Collection[AssetKey]]
Recall = Callable[[Collection[AssetKey]], Mapping[AssetKey, Values]]
# Protective values only rise from round to round, so a cycle is done long before this. Wordings may go on swapping.
_MOST_ROUNDS = 25


class Propagation:
    def __init__(self, graph: Graph, with_wording: bool = True, recall: Recall = lambda keys: {}) -> None:
        """`recall` gives the values of an earlier run, for assets that have not changed since."""
        self.graph, self.with_wording, self._recall = graph, with_wording, recall
        self.rules = Rules(graph.tightenings())
        self.values: dict[AssetKey, Values] = {}
        self.dossiers: dict[AssetKey, Dossier] = {}
        self._anywhere: dict[AssetKey, Fields] = {}

    def fields(self, key: AssetKey, column: str | None) -> Fields:
        """With None for the column, the strictest of all that the asset holds."""
        if column is not None:
            return fields_of(self.values.get(key, {}), column)
        if key not in self._anywhere:
            self._anywhere[key] = anywhere_in(key, self.values.get(key, {}))
        return self._anywhere[key]

    def amend(self, key: AssetKey, passages: Sequence[Passage] = (), stated: Sequence[Stated] = ()) -> None:
        """Adds to what the graph says of an asset."""
        self._gather({key})
        if known := self.dossiers.get(key):
            # What is said may be about a column that is not there yet.
            new = {each.column for each in stated} - {WHOLE, *(column.name for column in known.asset.columns)}
            self.dossiers[key] = known._replace(
                asset=replace(known.asset, columns=(*known.asset.columns, *map(Column, sorted(new)))),
                passages=[*known.passages, *passages],
                stated=[*known.stated, *stated],
            )

    def fork(self, graph: Graph, differing: Collection[AssetKey]) -> "Propagation":
        """A copy for a graph that differs in these assets. It can be amended, and worked out again."""
        other = copy(self)
        other.values, other.dossiers, other._anywhere = dict(self.values), dict(self.dossiers), dict(self._anywhere)
        other.graph = graph
        for key in differing:
            other.dossiers.pop(key, None)
        return other

    def work_out_again(self, keys: set[AssetKey]) -> None:
        self._gather(keys)
        self.rerun({key: sources_of(self.dossiers.get(key)) for key in keys}, keys)

    def work_out(self, keys: Collection[AssetKey]) -> None:
        """These assets and all above them, from the graph alone."""
        feeders: dict[AssetKey, set[AssetKey]] = {}
        frontier = set(keys) - self.values.keys()
        while frontier:
            self._gather(frontier)
            feeders |= {key: sources_of(self.dossiers.get(key)) for key in frontier}
            frontier = {source for key in frontier for source in feeders[key]} - feeders.keys() - self.values.keys()
        self.rerun(feeders, feeders.keys())

    def rerun(self, feeders: Feeders, changed: Collection[AssetKey]) -> dict[AssetKey, bool]:
        """Evaluates `changed`, and each asset of `feeders` whose sources then move. Says of each whether it moved."""
        moved: dict[AssetKey, bool] = {}
        for generation in _generations(feeders):
            due = [
                ring
                for ring in generation
                if any(key in changed or any(moved.get(source) for source in feeders[key]) for key in ring)
            ]
            keys = {key for ring in due for key in ring}
            self._gather(keys)
            needed = keys.union(*(sources_of(self.dossiers.get(key)) for key in keys)) - self.values.keys()
            self.values |= {key: {} for key in needed} | dict(self._recall(needed) if needed else {})
            for ring in due:
                before = {key: self.values[key] for key in ring}
                self._settle(sorted(ring))
                moved |= {key: self.values[key] != before[key] for key in ring}
        return moved

    def _gather(self, keys: set[AssetKey]) -> None:
        if missing := keys - self.dossiers.keys():
            self.dossiers |= gather(self.graph, missing, self.with_wording)

    def _settle(self, ring: list[AssetKey]) -> None:
        """A cycle starts from nothing, or a value that was withdrawn would keep itself alive."""
        for key in ring:
            self._keep(key, {})
        dossiers = [self.dossiers[key] for key in ring if key in self.dossiers]
        is_cycle = len(ring) > 1 or any(each.edge.source == ring[0] for its in dossiers for each in its.passages)
        for _ in range(_MOST_ROUNDS + len(ring) if is_cycle else 1):
            before = [self.values[key] for key in ring]
            for dossier in dossiers:
                self._keep(dossier.asset.key, evaluate(dossier, self.fields, self.rules, self.with_wording))
            if before == [self.values[key] for key in ring]:
                break

    def _keep(self, key: AssetKey, values: Values) -> None:
        self.values[key] = values
        self._anywhere.pop(key, None)


def sources_of(dossier: Dossier | None) -> set[AssetKey]:
    if dossier is None:
        return set()
    return {each.edge.source for each in dossier.passages} | {edge.source for edge in dossier.reading.reads}


def _generations(feeders: Feeders) -> Iterator[list[set[AssetKey]]]:
    """Each holds what depends only on those before it. The assets of a cycle come as one ring."""
    within = {key: [each for each in sources if each in feeders and each != key] for key, sources in feeders.items()}
    order = TopologicalSorter(within)
    try:
        order.prepare()
    except CycleError:
        yield from _generations_of_rings(within)
        return
    while ready := order.get_ready():
        yield [{key} for key in ready]
        order.done(*ready)


def _generations_of_rings(feeders: Feeders) -> Iterator[list[set[AssetKey]]]:
    # Importing it takes longer than most runs, and few graphs have a cycle.
    import networkx

    rings = networkx.condensation(networkx.DiGraph(feeders).reverse())
    for generation in networkx.topological_generations(rings):
        yield [rings.nodes[ring]["members"] for ring in generation]
