"""Edges, gaps and the explorer's answer, for the OpenAPI schema."""

from accounts.api_shapes import shape

EDGE = shape(
    "PathEdge",
    **dict.fromkeys(("source", "source_namespace", "source_kind", "target", "target_namespace", "target_kind"), str),
    **dict.fromkeys(("role", "expression", "process", "evidence", "coverage"), str),
    **dict.fromkeys(("source_column", "target_column", "environment", "valid_from", "valid_to"), str | None),
    transformations=[str],
    confidence=float,
    stale=bool,
    meaning=dict,
)
OF_A_GAP = {
    **dict.fromkeys(("reason", "detail", "remedy", "category"), str),
    **dict.fromkeys(("asset", "namespace", "kind", "owner"), str | None),
    "unbounded": bool,
}
GAP = shape("Gap", **OF_A_GAP)

_NODE = shape(
    "GraphNode",
    **dict.fromkeys(("id", "name", "kind", "label"), str),
    **dict.fromkeys(("namespace", "owner", "criticality", "change"), str | None),
    members=[str],
)
_LINK = shape(
    "GraphLink",
    **dict.fromkeys(("id", "source", "source_id", "target", "target_id"), str),
    **dict.fromkeys(("source_column", "source_part", "target_column", "target_part"), str | None),
    **dict.fromkeys(("direction", "change"), str | None),
    step=int | None,
    labels={str: str},
    confidence=float,
    folded=int,
    edges=[EDGE],
    earlier_edges=[EDGE],
)
GRAPH = shape(
    "Graph",
    **dict.fromkeys(("title", "summary", "level", "environment"), str),
    dates=[str | None],
    centres=[str],
    nodes=[_NODE],
    links=[_LINK],
    paths=[[EDGE]],
    gaps=[GAP],
    hidden=shape("GraphHidden", beyond_depth=int, folded=int, filtered=int, more_paths=bool, unfinished=bool),
    notes=[str],
)
