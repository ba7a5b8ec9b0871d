"""The changes between two dbt builds, or between a build and its project's last import."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from accounts.errors import BadInput
from impact.diff import dbt_builds, dbt_doubts
from impact.diff.comparing import Hints
from impact.diff.dbt_doubts import Doubt, Earlier
from impact.diff.dbt_places import Place, moved
from impact.diff.definitions import change
from impact.diff.readings import Readings
from impact.rules.changes import Aspect, Change, ChangeKind
from lineage.batch import Asset, Batch
from lineage.names import leaf_of
from lineage.readers import dbt
from lineage.readers.collector import Context
from lineage.readers.dbt import assets, jinja, settings
from lineage.readers.dbt.artifacts import Artifacts, Node, parents, refusing_damage
from lineage.sql.dialects import Dialect, find_dialect
from lineage.vocabulary import AssetKind


def read_both(
    base: Artifacts,
    head: Artifacts,
    context: Context,
    names: Mapping[str, str],
    imported: Mapping[str, Mapping[str, Any]] | None = None,
) -> Readings:
    """By dbt's ids, the stored graph has these `names`, and these `imported` attributes."""
    if base.project_name != head.project_name:
        raise BadInput(f"The base is a build of {base.project_name}, and the head one of {head.project_name}.")
    with refusing_damage():
        dialect, paired = _dialect(head, context), dbt_builds.pairs(base, head)
        renamed = {
            old: name for new, old in paired.items() if (name := dbt_builds.new_name(base.nodes[old], head.nodes[new]))
        }
        paired_places = dbt_builds.places(base, head, paired)
        base = moved(base, _stored_places(base, names, dialect), dialect)
        head = moved(head, {new: Place.of(base.nodes[paired[new]]) for new in paired_places}, dialect)
        earlier = {new: _in_build(base.nodes[old], base) for new, old in paired.items()}
        for key, said in (imported or {}).items():
            if key in earlier:
                earlier[key] = dbt_doubts.vouched_for(earlier[key], said, head.nodes[key], head)
        unseen = _unseen(head, earlier)
        base, head = dbt_builds.evened(base, head, paired)
        changed = dbt_builds.differing(base, head, paired) | renamed.keys() | unseen.keys()
        if not changed:
            return Readings(Batch(()), Batch(()), Hints())
        above = dbt_builds.ancestors(base, changed) | dbt_builds.ancestors(head, changed)
        above |= {each for pair in paired.items() if above.intersection(pair) for each in pair}
        cut_base, cut_head = (dbt_builds.around(side, changed, above, side is base) for side in (base, head))
    before = dbt.read(cut_base, context) if cut_base.nodes else Batch(())
    after = dbt.read(cut_head, replace(context, memos=before.memos)) if cut_head.nodes else Batch(())
    was, now = _by_id(before), _by_id(after)
    hints = _hints(head, now | was, renamed, paired)
    hints.candidates = {asset.key for side in (was, now) for key, asset in side.items() if key in changed}
    # An export is a table, but no node.
    hints.candidates |= {a.key for side in (was, now) for key, a in side.items() if key.rpartition(".")[0] in changed}
    if any(side[key].key.kind == AssetKind.SEMANTIC_MODEL for side in (was, now) for key in changed & side.keys()):
        # A measure's aggregation is written in its semantic model, but shows in the metrics.
        hints.candidates |= {asset.key for asset in now.values() if asset.key.kind == AssetKind.METRIC}
    hints.changes += [each for each in _doubts(before, after, unseen) if each.asset in hints.candidates]
    hints.sources = {
        asset.key: (
            base.nodes.get(paired.get(key, key), {}).get("raw_code") or "",
            head.nodes.get(key, {}).get("raw_code") or "",
        )
        for key, asset in (*was.items(), *now.items())
        if key in changed
    }
    return Readings(before, after, hints)


def read_against(stored: Batch, head: Artifacts, context: Context) -> Readings:
    was = _by_id(stored)
    with refusing_damage():
        dialect = _dialect(head, context)
        tables = {key: node for key, node in head.nodes.items() if key in was and node.get("relation_name")}
        leaves = {key: assets.table_parts(node, dialect)[-1] for key, node in tables.items()}
        other = {key: leaf for key, leaf in leaves.items() if leaf.lower() != leaf_of(was[key].key.name)}
        # A source in another place is another table. A model in another place has been renamed.
        renamed = {key: leaf for key, leaf in other.items() if tables[key]["resource_type"] not in ("source", "test")}
        known = _by_any_id(stored, head)
        moves, repointed = _moves(known, head, dialect)
        names = {key: asset.key.name for key, asset in known.items() if key not in repointed}
        head = moved(head, _stored_places(head, names, dialect), dialect)
        branches = {key: _branches(was[key], node, head) for key, node in head.nodes.items() if key in was}
        code = {each.name: each.code for each in stored.processes if each.binding}
        unseen = _unseen(head, {key: _in_import(was[key], its, key in code) for key, its in branches.items()})
        head = replace(
            head,
            nodes={
                key: _as_imported(node, head, was[key], code[key], branches[key])
                if key in was and key in code
                else node
                for key, node in head.nodes.items()
            },
        )
    after = dbt.read(head, context)
    hints = _hints(head, _by_id(after) | was, renamed | moves, {})
    hints.changes += _doubts(stored, after, unseen)
    return Readings(stored, after, hints)


def _by_any_id(stored: Batch, head: Artifacts) -> dict[str, Asset]:
    """A source that is the same table as a seed or a model is only an alias of that."""
    return {name: asset for asset in stored.assets for name in asset.aliases if name in head.nodes} | _by_id(stored)


def _moves(known: Mapping[str, Asset], head: Artifacts, dialect: Dialect) -> tuple[dict[str, str], set[str]]:
    """The new names of the models that their authors moved, and the sources that now point elsewhere."""

    def outline(node: Node, parts: list[str], placement: list[str]) -> Node:
        *_, database, schema, table = None, None, *(part.lower() for part in parts)
        place: Node = {"database": database, "schema": schema, "identifier": table, "unrendered_config": {}}
        said = {"database": placement[0], "schema": placement[1]}
        return node | place | {"config": said} | {f"unrendered_{part}": text for part, text in said.items()}

    before, after = {}, {}
    for key, node in head.nodes.items():
        if key in known and node["resource_type"] in assets.DATASET_TYPES and not assets.is_ephemeral(node):
            old, new = known[key].key.name.split("."), list(assets.table_parts(node, dialect))
            now = assets.placement(node)
            was = known[key].attributes.get("placement") if known[key].attributes.get("dbt_id") == key else None
            # The graph may know a source under a shorter name, and an older import has no placements.
            old = [*new[: -len(old)], *old]
            before[key] = outline(node, old, was or (["", ""] if node["resource_type"] == "source" else now))
            after[key] = outline(node, new, now)
    staying = dbt_builds.places(replace(head, nodes=before), replace(head, nodes=after), {key: key for key in after})
    moves = {key: name for key in after if (name := dbt_builds.new_name(before[key], after[key]))}
    return moves, after.keys() - staying.keys()


def _branches(imported: Asset, node: Node, head: Artifacts) -> Mapping[str, str]:
    """An older import has only a digest of the whole file."""
    said = imported.attributes
    is_same_file = "written" not in said and said.get("template") == assets.template(node)
    return jinja.branches(node, head) if is_same_file else dict(said.get("branches", {}))


def _as_imported(node: Node, head: Artifacts, imported: Asset, sql: str, branches: Mapping[str, str]) -> Node:
    """Gives it the import's SQL where only the way that dbt was run made it differ."""
    if node.get("compiled_code"):
        return dbt_builds.built_like(dbt_builds.unstamped(node, head), head, sql, branches) if branches else node
    is_unedited = imported.attributes.get("written") == jinja.written(node, head)
    return node | {"compiled_code": sql} if is_unedited else node


def _in_build(node: Node, build: Artifacts) -> Earlier:
    is_compiled = bool(node.get("compiled_code"))
    return Earlier(
        jinja.branches(node, build), settings.variables(node, build), is_compiled, settings.traces(node, build)
    )


def _in_import(imported: Asset, branches: Mapping[str, str], is_compiled: bool) -> Earlier:
    said = imported.attributes
    return Earlier(branches, said.get("variables", ""), is_compiled, said.get("traces", {}))


def _unseen(head: Artifacts, earlier: Mapping[str, Earlier]) -> dict[str, Doubt]:
    return {key: found for key, was in earlier.items() if (found := dbt_doubts.doubt(was, head.nodes[key], head))}


def _doubts(before: Batch, after: Batch, unseen: Mapping[str, Doubt]) -> list[Change]:
    now = _by_id(after)
    edits = [
        change(ChangeKind.REDEFINE, now[key], to=why, aspect=Aspect.UNKNOWN, logic=logic)
        for key, (logic, why) in unseen.items()
        if key in now
    ]
    return [*edits, *dbt_doubts.refused(before, after)]


def _dialect(artifacts: Artifacts, context: Context) -> Dialect:
    return find_dialect(context.dialect or artifacts.metadata.get("adapter_type") or "ansi")


def _stored_places(artifacts: Artifacts, names: Mapping[str, str], dialect: Dialect) -> dict[str, Place]:
    tables = (
        node for key, node in artifacts.nodes.items() if key in names and node["resource_type"] in assets.DATASET_TYPES
    )
    return {node["unique_id"]: Place.called(names[node["unique_id"]], node, dialect) for node in tables}


def _by_id(batch: Batch) -> dict[str, Asset]:
    return {asset.attributes["dbt_id"]: asset for asset in batch.assets if "dbt_id" in asset.attributes}


def _hints(head: Artifacts, by_id: Mapping[str, Asset], renamed: Mapping[str, str], paired: Mapping[str, str]) -> Hints:
    """Whatever reaches a table through `ref` follows it to a new name, or into being ephemeral."""
    changes = [change(ChangeKind.RENAME, by_id[key], to=name) for key, name in renamed.items() if key in by_id]
    leaving = {new for new, node in head.nodes.items() if paired.get(new, new) in renamed or assets.is_ephemeral(node)}
    followers = {
        (source.key, by_id[reader].key)
        for new, node in head.nodes.items()
        if (reader := paired.get(new, new)) in by_id
        for parent in leaving.intersection((new, *parents(node)))
        if (source := by_id.get(paired.get(parent, parent))) and source.attributes.get("type") != "ephemeral"
    }
    return Hints(changes=changes, followers=followers)
