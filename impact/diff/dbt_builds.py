"""Two dbt builds, cut down to what differs and what lies around that."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from impact.diff.dbt_places import Place
from lineage.readers.dbt import assets, jinja
from lineage.readers.dbt.artifacts import Artifacts, Node, config, meta, parents
from lineage.readers.dbt.run_stamps import mask_run_stamps
from lineage.readers.dbt.settings import surroundings

_SEMANTIC = ("semantic_model", "metric", "saved_query")
_VOLATILE = ("created_at", "node_relation", "description", "build_path", "compiled_path", "root_path", "checksum")
_COMPARED = ("compiled_code", "language", "constraints", "contract", "tags", "relation_name", "column_name", "version")
_SEPARATORS = str.maketrans(dict.fromkeys("\"`[]().,;=<>*'", " "))


def pairs(base: Artifacts, head: Artifacts) -> dict[str, str]:
    """For each node of the head, the base's node that it is. A model that has only a new name is the same model."""
    same = {key: key for key in head.nodes if key in base.nodes}

    def by_code(artifacts: Artifacts) -> dict[tuple[str, ...], str]:
        found = defaultdict(list)
        for key, node in artifacts.nodes.items():
            if key not in same and node.get("resource_type") == "model" and node.get("raw_code"):
                found[tuple(node["raw_code"].split())].append(key)
        return {code: keys[0] for code, keys in found.items() if len(keys) == 1}

    before = by_code(base)
    return same | {key: before[code] for code, key in by_code(head).items() if code in before}


def places(base: Artifacts, head: Artifacts, paired: Mapping[str, str]) -> dict[str, Place]:
    """Where the base has each of the head's tables. A source that now points elsewhere has no such place."""
    built = [
        (base.nodes[old], head.nodes[new])
        for new, old in paired.items()
        if base.nodes[old]["resource_type"] != "source"
    ]
    shifts = {(new.get(part), old.get(part)) for old, new in built for part in ("database", "schema")}
    shifts |= {_differing(str(new), str(old)) for new, old in shifts}

    def is_same_source(old: Node, new: Node) -> bool:
        def fits(part: str) -> bool:
            was, now, unrendered = str(old.get(part)), str(new.get(part)), f"unrendered_{part}"
            is_shifted = any(now.replace(str(head), str(base), 1) == was for head, base in shifts if head)
            return was == now or is_shifted or bool(old.get(unrendered) and old[unrendered] == new.get(unrendered))

        return Place.of(old).table == Place.of(new).table and fits("database") and fits("schema")

    return {
        new: Place.of(base.nodes[old])
        for new, old in paired.items()
        if base.nodes[old]["resource_type"] != "source" or is_same_source(base.nodes[old], head.nodes[new])
    }


def _differing(first: str, second: str) -> tuple[str, str]:
    """`pr_12_staging` and `prod_staging` differ in `pr_12` and `prod`."""
    ours, theirs = first.split("_"), second.split("_")
    while len(ours) > 1 and len(theirs) > 1 and ours[-1] == theirs[-1]:
        ours, theirs = ours[:-1], theirs[:-1]
    return "_".join(ours), "_".join(theirs)


def new_name(old: Node, new: Node) -> str:
    """If its author has moved or renamed the table. A macro that names CI's tables has not."""
    if old["resource_type"] == "source" or not (old.get("relation_name") and new.get("relation_name")):
        return ""
    was, now = ({**config(each), **(each.get("unrendered_config") or {})} for each in (old, new))
    placed = zip(("database", "schema"), assets.placement(old), assets.placement(new), strict=True)
    moved = [part for part, before, after in placed if before != after and old.get(part) != new.get(part)]
    is_renamed = Place.of(old).table != Place.of(new).table and (was.get("alias"), old["name"]) != (
        now.get("alias"),
        new["name"],
    )
    return ".".join([*(str(new.get(part)) for part in moved), str(Place.of(new).table)]) if moved or is_renamed else ""


def evened(base: Artifacts, head: Artifacts, paired: Mapping[str, str]) -> tuple[Artifacts, Artifacts]:
    """Gives both builds the same SQL where only the way that dbt was run made it differ."""
    before, after = dict(base.nodes), dict(head.nodes)
    for new, old in paired.items():
        was, now = before[old], after[new]
        if was.get("compiled_code") and was["compiled_code"] == now.get("compiled_code"):
            continue
        was, now = before[old], after[new] = unstamped(was, base), unstamped(now, head)
        if was.get("compiled_code") and now.get("compiled_code"):
            after[new] = built_like(now, head, was["compiled_code"], jinja.branches(was, base))
        elif (was.get("raw_code") or "").split() != (now.get("raw_code") or "").split():
            continue
        elif base.macros_of(was) != head.macros_of(now):
            if not now.get("compiled_code") and now.get("resource_type") in ("model", "snapshot"):
                after[new] = now | {"raw_code": f"{now.get('raw_code')}\n-- Its macros may have changed."}
        elif not was.get("compiled_code"):
            before[old] = was | {"compiled_code": now.get("compiled_code")}
        else:
            after[new] = now | {"compiled_code": was["compiled_code"]}
    return replace(base, nodes=before), replace(head, nodes=after)


def unstamped(node: Node, build: Artifacts) -> Node:
    sql = node.get("compiled_code")
    return node | {"compiled_code": mask_run_stamps(sql, node, build.metadata)} if sql else node


def built_like(node: Node, head: Artifacts, sql: str, branches: Mapping[str, str]) -> Node:
    """An incremental model's SQL has its extra filter only once its table exists."""
    if config(node).get("materialized") != "incremental" or not branches or branches != jinja.branches(node, head):
        return node
    if node["compiled_code"] == sql:
        return node
    evened = jinja.built_like(node, sql)
    return node | {"compiled_code": sql if evened.split() == sql.split() else evened}


def differing(base: Artifacts, head: Artifacts, paired: Mapping[str, str]) -> set[str]:
    """The ids of all nodes that may have changed, on either side."""
    found = (base.nodes.keys() - set(paired.values())) | (head.nodes.keys() - paired.keys())
    for new, old in paired.items():
        was, now = base.nodes[old], head.nodes[new]
        columns = [_catalogued(side, key) for side, key in ((base, old), (head, new))]
        is_loaded = was["resource_type"] in ("seed", "source") and all(columns)
        if old != new or _gist(was, base) != _gist(now, head) or (is_loaded and columns[0] != columns[1]):
            found |= {old, new}
    return found


def _catalogued(artifacts: Artifacts, key: str) -> list[tuple[str, str]]:
    columns = (artifacts.catalog or {}).get(key, {}).get("columns") or {}
    return [
        (each["name"], each.get("type")) for each in sorted(columns.values(), key=lambda each: each.get("index") or 0)
    ]


def _gist(node: Node, artifacts: Artifacts) -> Any:
    if node["resource_type"] in _SEMANTIC:
        return {name: value for name, value in node.items() if name not in _VOLATILE}
    columns = {name: {**each, "description": ""} for name, each in (node.get("columns") or {}).items()}
    settings = {name: value for name, value in config(node).items() if name not in ("schema", "database")}
    content = (
        node.get("checksum")
        if node["resource_type"] == "seed"
        else not node.get("compiled_code") and node.get("raw_code")
    )
    code = node.get("raw_code") if node.get("language") == "python" else None
    said = [node.get(name) for name in _COMPARED], meta(node), surroundings(node, artifacts)
    return said, columns, settings, sorted(parents(node)), content, code


def around(artifacts: Artifacts, changed: Collection[str], above: Iterable[str], with_readers: bool) -> Artifacts:
    """The changed nodes, all above them, and perhaps all below. Other tables that those read are kept without SQL."""
    nodes = artifacts.nodes
    upwards = {key: [each for each in parents(node) if each in nodes] for key, node in nodes.items()}
    kept = _closure(above, upwards) | (_below(nodes, changed) if with_readers else set())
    if any(nodes[key]["resource_type"] in _SEMANTIC for key in kept):
        kept |= {key for key, node in nodes.items() if node["resource_type"] in _SEMANTIC}
        # Metrics join these without depending on them.
        kept |= {
            key for key, node in nodes.items() if node.get("time_spine") or node["name"] == "metricflow_time_spine"
        }
    # Uniqueness tests give tables their keys.
    kept |= {
        key
        for key, node in nodes.items()
        if node["resource_type"] == "test" and set(upwards[key]) & kept and len(upwards[key]) == 1
    }
    listed = {key for key in nodes if _catalogued(artifacts, key) and not assets.is_ephemeral(nodes[key])} - kept
    kept = _closure(kept, {key: [] if key in listed else its for key, its in upwards.items()})
    bare: Node = {"resource_type": "seed", "depends_on": {}, "compiled_code": None}
    return replace(
        artifacts,
        nodes={
            key: nodes[key] | bare if key in listed and nodes[key]["resource_type"] != "source" else nodes[key]
            for key in kept
        },
    )


def ancestors(artifacts: Artifacts, keys: Iterable[str]) -> set[str]:
    return _closure(keys, {key: parents(node) for key, node in artifacts.nodes.items()})


def _below(nodes: Mapping[str, Node], changed: Collection[str]) -> set[str]:
    """Also what names a table without `ref`."""
    by_name = defaultdict(list)
    for key, node in nodes.items():
        if node.get("relation_name") and node["resource_type"] in assets.DATASET_TYPES:
            by_name[str(Place.of(node).table).lower()].append(key)
    readers: dict[str, list[str]] = {key: [] for key in nodes}
    for key, node in nodes.items():
        own = set(parents(node))
        words = by_name.keys() & (node.get("compiled_code") or "").lower().translate(_SEPARATORS).split()
        for source in own.union(*(by_name[word] for word in words if own.isdisjoint(by_name[word]))):
            readers.setdefault(source, []).append(key)
    return _closure(changed, readers) & nodes.keys()


def _closure(starts: Iterable[str], onward: Mapping[str, Iterable[str]]) -> set[str]:
    found = {key for key in starts if key in onward}
    pending = list(found)
    while pending:
        new = {key for key in onward[pending.pop()] if key in onward} - found
        found |= new
        pending += new
    return found
