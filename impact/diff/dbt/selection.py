"""Cuts a dbt build down to the nodes that changed and what lies around them, so that only those are analysed."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from impact.diff.dbt.schema_remap import Place
from lineage.closure import closure
from lineage.readers.dbt import assets
from lineage.readers.dbt.artifacts import Artifacts, Node, config, parents

SEMANTIC = ("semantic_model", "metric", "saved_query")
_SEPARATORS = str.maketrans(dict.fromkeys("\"`[]().,;=<>*'", " "))


def cut_down(base: Artifacts, head: Artifacts, changed: Collection[str]) -> tuple[Artifacts, Artifacts]:
    """Return the base with all above and below the changed nodes, and the head with what is above them.

    The head also keeps the incremental models below, whose tables may not take the columns that reach them.
    """
    below = _below(base.nodes, changed)
    incremental = (key for key in below if config(base.nodes[key]).get("materialized") == "incremental")
    above = ancestors(head, {*changed, *incremental})
    above |= ancestors(base, {*above, *changed})
    return _with_only(base, above | below), _with_only(head, above)


def catalogued(build: Artifacts, key: str) -> list[tuple[str, str]]:
    columns = ((build.catalog or {}).get(key, {}).get("columns") or {}).values()
    return [(each["name"], each.get("type")) for each in sorted(columns, key=lambda each: each.get("index") or 0)]


def ancestors(build: Artifacts, keys: Iterable[str]) -> set[str]:
    """Return the nodes and all that they depend on."""
    return closure(keys, lambda key: parents(build.nodes.get(key, {}))) & build.nodes.keys()


def _with_only(build: Artifacts, wanted: set[str]) -> Artifacts:
    """Other tables that the wanted nodes read are kept without their SQL, if the catalog has their columns."""
    nodes, kept = build.nodes, wanted & build.nodes.keys()
    if any(nodes[key]["resource_type"] in SEMANTIC for key in kept):
        # Metrics join a time spine without depending on it.
        kept |= {
            key
            for key, node in nodes.items()
            if node["resource_type"] in SEMANTIC or node.get("time_spine") or node["name"] == "metricflow_time_spine"
        }
    # Uniqueness tests give tables their keys.
    tests = ((key, parents(node)) for key, node in nodes.items() if node["resource_type"] == "test")
    kept |= {key for key, tested in tests if len(tested) == 1 and tested[0] in kept}
    models = (key for key, node in nodes.items() if node.get("raw_code") or node.get("compiled_code"))
    listed = {key for key in models if catalogued(build, key) and not assets.is_ephemeral(nodes[key])} - kept
    kept = closure(kept, lambda key: () if key in listed else parents(nodes.get(key, {}))) & nodes.keys()
    bare: Node = {"resource_type": "seed", "depends_on": {}, "compiled_code": None}
    return replace(build, nodes={key: nodes[key] | bare if key in listed else nodes[key] for key in kept})


def _below(nodes: dict[str, Node], changed: Collection[str]) -> set[str]:
    """Return the changed nodes and all that read them, also by a table's name without `ref`."""
    by_name, readers = defaultdict(list), defaultdict(list)
    for key, node in nodes.items():
        if node.get("relation_name") and node["resource_type"] in assets.DATASET_TYPES:
            by_name[str(Place.of(node).table).lower()].append(key)
    for key, node in nodes.items():
        own = set(parents(node))
        words = by_name.keys() & (node.get("compiled_code") or "").lower().translate(_SEPARATORS).split()
        for source in own.union(*(by_name[word] for word in words if own.isdisjoint(by_name[word]))):
            readers[source].append(key)
    return closure(changed, readers.__getitem__) & nodes.keys()
