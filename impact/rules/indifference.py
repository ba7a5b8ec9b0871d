"""What does not concern a consumer, although an edge leads to it."""

from impact.rules.signals import Signal, What
from lineage.batch import Asset, Edge
from lineage.vocabulary import AssetKind

# A text that is about data holds none of it, so it neither goes stale nor minds which rows there are.
_OF_THE_DATA = {What.BROKEN, What.STALLED, What.ROWS, What.RECOUNTED}
_IGNORED_BY_TEXTS = {
    AssetKind.DOCUMENT: _OF_THE_DATA | {What.RECLASSIFIED},
    AssetKind.POLICY: _OF_THE_DATA | {What.GRAIN, What.VALUES, What.RECODED, What.GONE},
}


def passes_by(signal: Signal, edge: Edge, target: Asset) -> bool:
    if edge.source.kind == AssetKind.SEMANTIC_MODEL and signal.what == What.BROKEN and signal.column:
        # A semantic model is never built. Each metric's query takes only the measures and dimensions that it needs.
        return True
    return "about" in target.attributes and signal.what in _IGNORED_BY_TEXTS.get(target.key.kind, ())
