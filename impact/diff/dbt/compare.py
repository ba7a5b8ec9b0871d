"""Reads two dbt builds into a pair of snapshots, with the edits between them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from accounts.errors import BadInput
from impact.diff.accounting import Edit, Rule
from impact.diff.dbt import runtime, schema_remap, selection
from impact.diff.dbt.development import AS_WRITTEN, without_development_branches
from impact.diff.dbt.edits import Edits, can_alter_rows, hooks_of, setting_code
from impact.diff.dbt.fields import node_key
from impact.diff.dbt.project import is_one_run
from impact.diff.dbt.schema_remap import Place
from impact.diff.dbt.templates import UNSEEN
from impact.diff.snapshot import SnapshotPair
from impact.rules.changes import Aspect, Change, ChangeKind
from lineage.batch import Asset, Batch
from lineage.readers import dbt
from lineage.readers.collector import Context
from lineage.readers.dbt import assets, jinja
from lineage.readers.dbt.artifacts import Artifacts, Node, config, parents, refusing_damage
from lineage.readers.dbt.run_stamps import mask_run_stamps
from lineage.readers.dbt.snapshot import lacks_sql
from lineage.sql.dialects import Dialect, find_dialect
from lineage.vocabulary import AssetKey


def read_both(base: Artifacts, head: Artifacts, context: Context, stored_names: Mapping[str, str]) -> SnapshotPair:
    """`stored_names` are the stored graph's names for the tables, by dbt's ids."""
    if base.project_name != head.project_name:
        raise BadInput(f"The base is a build of {base.project_name}, and the head one of {head.project_name}.")
    with refusing_damage():
        dialect = find_dialect(context.dialect or head.metadata.get("adapter_type") or "ansi")
        edits = _edits(_prepared(base, head), _with_ids_of(base, _prepared(head, base)), dialect, stored_names)
        base, head = edits.base, edits.head
        changed = {key.name for edit in edits.found if edit.rule in (None, Rule.TEST) for key in edit.assets}
        cut_base, cut_head = selection.cut_down(base, head, changed)
    before = dbt.read(cut_base, context) if cut_base.nodes else Batch(())
    after = dbt.read(cut_head, replace(context, memos=before.memos)) if cut_head.nodes else Batch(())
    pair, was, now = SnapshotPair.of(before, after), _by_id(before), _by_id(after)
    pair.edits = [_with_assets(edit, was, now) for edit in edits.found]
    pair.edits += (Edit(each.label, changes=[each]) for each in runtime.failures(pair.base, pair.head, head.nodes))
    # An export is a table, but no node.
    is_changed = {key for side in (was, now) for key in side if key in changed or key.rpartition(".")[0] in changed}
    pair.candidates = {side[key].key for side in (was, now) for key in is_changed & side.keys()}
    pair.followers = set(_followers(pair.edits, head, now | was))
    pair.not_inlined = {
        side[key].key
        for build, other, side in ((base, head, was), (head, base, now))
        for key in side.keys() & build.nodes.keys()
        if not _is_only_its_query(build.nodes[key], build, is_one_sided=key not in other.nodes)
    }
    pair.sources = {
        asset.key: (_as_written(base.nodes.get(key, {})), _as_written(head.nodes.get(key, {})))
        for key, asset in (*was.items(), *now.items())
        if key in changed and asset.attributes.get("dbt_id") == key
    }
    return pair


def _edits(base: Artifacts, head: Artifacts, dialect: Dialect, stored_names: Mapping[str, str]) -> Edits:
    """Return the edits, with both builds in the stored graph's places and each filled in from the other."""
    edits = Edits(base, head, dialect)
    edits.even_settings()
    renamed = {
        key: name
        for key in base.nodes.keys() & head.nodes
        if (name := schema_remap.new_name(base.nodes[key], head.nodes[key]))
    }
    lasting = schema_remap.places_in(base, head)
    stored = {
        key: Place.called(name, base.nodes[key], dialect)
        for key, name in stored_names.items()
        if key in base.nodes and base.nodes[key]["resource_type"] in assets.DATASET_TYPES
    }
    base, _ = schema_remap.moved(base, stored, dialect)
    head, shifts = schema_remap.moved(head, {key: Place.of(base.nodes[key]) for key in lasting}, dialect, renamed)
    uncompiled = {key for build in (base, head) for key, node in build.nodes.items() if lacks_sql(node)}
    edits.base, edits.head = dbt.completed(base, head), dbt.completed(head, base)
    edits.base, edits.head, limited = without_development_branches(edits.base, edits.head)
    edits.list_all(uncompiled)
    edits.found += (Edit(f"a branch of {key.rpartition('.')[2]}", rule=Rule.DEVELOPMENT) for key in sorted(limited))
    for key, name in sorted(renamed.items()):
        *around, table = name.split(".")
        name = ".".join([*(str(schema_remap.shifted(part, shifts)) for part in around), table])
        old = Place.of(base.nodes[key])
        if around and name in (f"{old.schema}.{old.table}", f"{old.database}.{old.schema}.{old.table}"):
            # It is written otherwise, and comes to the same place.
            continue
        edits.found.append(Edit(name, [node_key(key)], changes=[Change(ChangeKind.RENAME, node_key(key), to=name)]))
    if any(old != new for old, new in shifts.items()):
        edits.found.append(Edit("the database or schema that the head was built in", rule=Rule.ENVIRONMENT))
    return edits


def _prepared(build: Artifacts, other: Artifacts) -> Artifacts:
    """Return the build without the time of its run, and with the nodes that only its target switched off."""
    nodes = dict(build.nodes)
    for key, node in nodes.items():
        if (sql := node.get("compiled_code")) and sql != other.nodes.get(key, {}).get("compiled_code"):
            nodes[key] = node | {"compiled_code": mask_run_stamps(sql, node, build.metadata)}
    for key, node in build.disabled.items():
        if node["resource_type"] in assets.DATASET_TYPES and setting_code(node, build, "enabled").reads & UNSEEN:
            # dbt does not look up what a disabled node refers to.
            nodes[key] = node | {"depends_on": other.nodes.get(key, node).get("depends_on")}
    if is_one_run(build, other) and not (build.beside and other.beside):
        # One run of dbt agrees with itself on every variable.
        return replace(build, nodes=nodes, beside=build.beside | {"variables": {}})
    return replace(build, nodes=nodes)


def _with_ids_of(base: Artifacts, head: Artifacts) -> Artifacts:
    """Return the head with the base's id for each model that has only a new name."""

    def by_code(build: Artifacts, other: Artifacts) -> dict[tuple[str, ...], str]:
        found = defaultdict(list)
        for key in build.nodes.keys() - other.nodes.keys():
            if build.nodes[key]["resource_type"] == "model" and (code := build.nodes[key].get("raw_code")):
                found[tuple(jinja.words(code))].append(key)
        return {code: keys[0] for code, keys in found.items() if len(keys) == 1}

    gone = by_code(base, head)
    ids = {key: gone[code] for code, key in by_code(head, base).items() if code in gone}

    def with_ids(key: str, node: Node) -> Node:
        depends_on = (node.get("depends_on") or {}) | {"nodes": [ids.get(each, each) for each in parents(node)]}
        return node | {"unique_id": ids.get(key, key), "depends_on": depends_on}

    nodes = {ids.get(key, key): with_ids(key, node) for key, node in head.nodes.items()} if ids else head.nodes
    return replace(head, nodes=nodes, catalog=head.catalog and {ids.get(k, k): v for k, v in head.catalog.items()})


def _as_written(node: Node) -> str:
    return node.get(AS_WRITTEN) or node.get("raw_code") or ""


def _by_id(batch: Batch) -> dict[str, Asset]:
    """A source that is the same table as a seed or a model is only an alias of that."""
    sources = {name: asset for asset in batch.assets for name in asset.aliases if name.startswith("source.")}
    return sources | {asset.attributes["dbt_id"]: asset for asset in batch.assets if "dbt_id" in asset.attributes}


def _with_assets(edit: Edit, was: Mapping[str, Asset], now: Mapping[str, Asset]) -> Edit:
    """Return the edit with assets in place of dbt's ids."""
    keys = {side[key.name].key for side in (was, now) for key in edit.assets if key.name in side}
    known = [(each, was.get(each.asset.name)) for each in edit.changes]
    changes = [each._replace(asset=asset.key, label=asset.label) for each, asset in known if asset]
    return edit._replace(assets=keys, changes=changes)


def _followers(edits: list[Edit], head: Artifacts, by_id: Mapping[str, Asset]) -> Iterator[tuple[AssetKey, AssetKey]]:
    """Yield each table that moves or is closed off, with those that still reach it through `ref`.

    The dashboard behind an exposure names the table, and reads it with a role of its own. Only `access`, which is
    dbt's own, does not concern it.
    """
    leaving, closed_to_ref = set[AssetKey](), set[AssetKey]()
    for edit in edits:
        moves = (each for each in edit.changes if each.kind == ChangeKind.RENAME or each.aspect == Aspect.ACCESS)
        is_access = edit.unit.startswith(("access ", "config.access "))
        (closed_to_ref if is_access else leaving).update(each.asset for each in moves if not each.column)
    for key, node in head.nodes.items() if leaving or closed_to_ref else ():
        followed = closed_to_ref - leaving if node["resource_type"] == "exposure" else closed_to_ref | leaving
        for source in (by_id[each].key for each in (key, *parents(node)) if each in by_id and key in by_id):
            if source in followed:
                yield source, by_id[key].key


def _is_only_its_query(node: Node, build: Artifacts, is_one_sided: bool) -> bool:
    """Return whether a model's compiled SQL says all about its data. What both versions do besides cancels out."""
    is_cast = (config(node).get("contract") or {}).get("enforced")
    has_more = is_one_sided and (is_cast or jinja.source_of(node, build).reads & UNSEEN)
    return not (has_more or any(map(can_alter_rows, hooks_of(node))))
