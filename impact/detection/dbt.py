"""The changes between two dbt builds, or between a build and its project's last import."""

from collections.abc import Mapping
from dataclasses import replace

from accounts.errors import BadInput
from impact.detection import dbt_builds
from impact.detection.comparing import Hints
from impact.detection.dbt_places import Place, moved
from impact.detection.definitions import change
from impact.detection.readings import Readings
from impact.rules.changes import ChangeKind
from lineage.batch import Asset, Batch
from lineage.names import leaf_of
from lineage.readers import dbt
from lineage.readers.collector import Context
from lineage.readers.dbt import assets
from lineage.readers.dbt.artifacts import Artifacts, parents, refusing_damage
from lineage.sql.dialects import Dialect, find_dialect


def read_both(base: Artifacts, head: Artifacts, context: Context, names: Mapping[str, str]) -> Readings:
    """`names` are those that the stored graph has for dbt's ids."""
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
        base, head = dbt_builds.evened(base, head, paired)
        changed = dbt_builds.differing(base, head, paired) | renamed.keys()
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
        # A source under another name is another table. A model under another name has been renamed.
        repointed = {key for key in other if tables[key]["resource_type"] == "source"}
        names = {key: asset.key.name for key, asset in was.items() if key not in repointed}
        head = moved(head, _stored_places(head, names, dialect), dialect)
    renamed = {
        key: leaf for key, leaf in other.items() if key not in repointed and tables[key]["resource_type"] != "test"
    }
    after = dbt.read(head, context)
    return Readings(stored, after, _hints(head, _by_id(after) | was, renamed, {}))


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
