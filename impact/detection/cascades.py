"""`DROP … CASCADE` takes the views on a table with it, and making the table again does not bring them back."""

from collections.abc import Collection, Iterator, Mapping

from impact.detection.definitions import change
from impact.rules.changes import Change, ChangeKind
from lineage.batch import Asset, Batch
from lineage.graph import BatchGraph, Graph
from lineage.readers.migrations import runs_before
from lineage.vocabulary import AssetKey


def left_behind(dropping: Mapping[AssetKey, str], before: Batch, after: Batch) -> Iterator[Change]:
    """`dropping` has the file that drops each. A script that is no earlier migration may make its view again."""
    if not dropping:
        return
    graph, made_in = BatchGraph(before), {each.key: each.path for each in after.assets if each.built}
    for key, path in dropping.items():
        for view in _views_on({key}, graph):
            if runs_before(made_in.get(view.key, ""), path):
                yield change(ChangeKind.DROP, view)


def of_other_projects(dropped: Collection[AssetKey], own: Batch, graph: Graph) -> Iterator[Change]:
    made = {each.key for each in own.assets if each.built}
    return (change(ChangeKind.DROP, view) for view in _views_on(dropped, graph) if view.key not in made)


def _views_on(keys: Collection[AssetKey], graph: Graph) -> list[Asset]:
    found: dict[AssetKey, Asset] = {}
    while keys:
        readers = graph.nodes({edge.target for edge in graph.edges_from(keys)} - found.keys())
        keys = [key for key, node in readers.items() if str(node.asset.attributes.get("type")).endswith("view")]
        found |= {key: readers[key].asset for key in keys}
    return [found[key] for key in sorted(found)]
