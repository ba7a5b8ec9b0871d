"""`DROP … CASCADE` takes the views on a table with it, and making the table again does not bring them back."""

import re
from collections.abc import Collection, Iterator, Mapping

from impact.diff.accounting import change
from impact.rules.changes import Aspect, Change, ChangeKind
from lineage.batch import Asset, Batch
from lineage.graph import BatchGraph, Graph
from lineage.readers.migrations import runs_before
from lineage.vocabulary import AssetKey


def left_behind(dropping: Mapping[AssetKey, str], before: Batch, after: Batch) -> Iterator[Change]:
    """`dropping` has the file that drops each. Where files have no order, nobody can say whether a view comes back."""
    if not dropping:
        return
    graph, made_in = BatchGraph(before), {each.key: each.path for each in after.assets if each.built}
    remade = {(each.name, each.target) for each in after.processes}
    for key, path in dropping.items():
        own = [node.asset for node in graph.nodes([key]).values() if _is_view(node.asset)]
        for view in (each for each in (*own, *_views_on({key}, graph)) if (path, each.key) not in remade):
            if runs_before(made := made_in.get(view.key, path), path):
                yield change(ChangeKind.DROP, view)
            elif made != path and not runs_before(path, made):
                yield change(ChangeKind.REDEFINE, view, to=f"a CASCADE in {path} drops it", aspect=Aspect.UNKNOWN)


def calling(function: str, batch: Batch) -> list[Asset]:
    """The views that use it."""
    call = re.compile(rf"\b{re.escape(function)}\W?\s*\(", re.I)
    callers = {process.target for process in batch.processes if call.search(process.code)}
    return [each for each in batch.assets if _is_view(each) and each.key in callers]


def of_other_projects(dropped: Collection[AssetKey], own: Batch, graph: Graph) -> Iterator[Change]:
    made = {each.key for each in own.assets if each.built}
    return (change(ChangeKind.DROP, view) for view in _views_on(dropped, graph) if view.key not in made)


def _views_on(keys: Collection[AssetKey], graph: Graph) -> list[Asset]:
    found: dict[AssetKey, Asset] = {}
    while keys:
        readers = graph.nodes({edge.target for edge in graph.edges_from(keys)} - found.keys())
        keys = [key for key, node in readers.items() if _is_view(node.asset)]
        found |= {key: readers[key].asset for key in keys}
    return [found[key] for key in sorted(found)]


def _is_view(asset: Asset) -> bool:
    return str(asset.attributes.get("type")).endswith("view")
