"""Finding the asset or column that a question names, at whichever of its dates it existed."""

from collections.abc import Sequence

from accounts.errors import BadInput
from lineage import names
from lineage.names import Found
from lineage.search import suggestions
from lineage.store.graph import StoredGraph
from lineage.vocabulary import DEFAULT_NAMESPACE, AssetKey, AssetKind


def find_subject(text: str, column: str, graphs: Sequence[StoredGraph], trust_full_names: bool) -> Found:
    """The explorer's own links hold full names, which must open even where a typed name would be ambiguous."""
    refusals = []
    for graph in graphs:
        try:
            found = (trust_full_names and _by_full_name(text, graph)) or names.find(text, graph)
            return _with_column(found, column) if column else found
        except BadInput as refusal:
            refusals.append(refusal)
    # The last graph is today's, whose suggestions are the most useful.
    columns = [each.value for each in suggestions(graphs[-1], text) if each.value.lower().endswith(f".{text.lower()}")]
    if columns and "." not in text and not graphs[-1].called(text.lower()):
        if len(columns) == 1:
            return names.find(columns[0], graphs[-1])
        raise BadInput(f"Several assets have a column '{text}', such as: {names.listing(columns)}.")
    raise refusals[-1]


def _by_full_name(text: str, graph: StoredGraph) -> Found | None:
    keys = []
    for namespace, reference in ((DEFAULT_NAMESPACE, text), text.partition("::")[::2]):
        kind, _, name = reference.partition(":")
        keys.append(AssetKey(namespace, reference))
        if kind in tuple(AssetKind):
            keys.append(AssetKey(namespace, name, AssetKind(kind)))
    return next((Found(node.asset) for node in graph.nodes(keys).values()), None)


def _with_column(found: Found, column: str) -> Found:
    asset, listed = found.asset, [each.name for each in found.asset.columns]
    matches = [column] if column in listed else [name for name in listed if name.lower() == column.lower()]
    if matches or (not asset.complete and asset.key.kind == AssetKind.DATASET):
        return Found(asset, matches[0] if matches else column)
    raise BadInput(f"{asset.key.reference} has no column '{column}'. Its columns: {names.listing(listed) or 'none'}.")
