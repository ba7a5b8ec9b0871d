"""What dbt refuses when it runs a model in production, although CI, which builds from nothing, may be green."""

from collections.abc import Iterator, Mapping

from impact.diff.accounting import change
from impact.diff.failures import fails, types_differ
from impact.diff.snapshot import Snapshot
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.seeds import dialect_of
from lineage.batch import Asset
from lineage.closure import closure
from lineage.readers.dbt.artifacts import Node, as_list, config
from lineage.sql.types import same_type
from lineage.vocabulary import AssetKey
from lineage.wording import joined

Column = tuple[AssetKey, str]


def failures(base: Snapshot, head: Snapshot, nodes: Mapping[str, Node]) -> Iterator[Change]:
    """`nodes` are the head's."""
    never_added = set[Column]()
    for key, after in head.assets.items():
        before, settings = base.assets.get(key), config(nodes.get(after.attributes.get("dbt_id", ""), {}))
        yield from _against_its_settings(before, after, is_rewritten=base.code(key) != head.code(key))
        if settings.get("materialized") != "incremental" or settings.get("full_refresh") is True:
            continue
        if before and before.attributes.get("type") in ("table", "incremental") and before.complete and after.complete:
            yield from _with_another_key(before, after, settings)
            added, removed = (
                _selected(after) - {each.name for each in before.columns},
                _selected(before) - _selected(after),
            )
            policy = settings.get("on_schema_change") or "ignore"
            if refused := sorted({"ignore": removed, "fail": added | removed}.get(policy, ())):
                reason = (
                    f"its query and its table would differ in {', '.join(refused)}, and on_schema_change is {policy}"
                )
                yield fails(before, reason)
            never_added |= {(key, name) for name in added if policy == "ignore"}
            if policy == "sync_all_columns":
                yield from (change(ChangeKind.DROP, before, name) for name in before.attributes.get("unselected", ()))
    yield from _readers_of(never_added, base, head)


def _selected(model: Asset) -> set[str]:
    return {column.name for column in model.columns}.difference(model.attributes.get("unselected", ()))


def _with_another_key(before: Asset, after: Asset, settings: Node) -> Iterator[Change]:
    """Yield a change if a table starts to merge its rows on columns that its known keys say are not unique."""
    merges_on = {part.strip().lower() for name in as_list(settings.get("unique_key")) for part in name.split(",")}
    keys = [{name.lower() for name in key} for key in before.attributes.get("keys", ())]
    merges = before.attributes["type"] == "table" and settings.get("incremental_strategy") in (None, "merge")
    if merges and merges_on and keys and not any(key <= merges_on for key in keys):
        yield change(ChangeKind.REGRAIN, before, aspect=Aspect.ACCUMULATION)


def _readers_of(never_added: set[Column], base: Snapshot, head: Snapshot) -> Iterator[Change]:
    """Yield a failure for each model that names a column which an incremental table ignores, also behind a `*`."""
    edges = (
        [edge for edge in head.batch.edges if edge.source_column and edge.source != edge.target] if never_added else []
    )

    def named_by(reader: AssetKey) -> set[tuple[str, str]]:
        bindings = filter(None, (process.binding for process in head.processes[reader]))
        return {column for binding in bindings for name in binding.names for column in name.providers[:1]}

    def passed_on(column: Column) -> Iterator[Column]:
        leaving = (edge for edge in edges if (edge.source, edge.source_column) == column and edge.target_column)
        return (
            (e.target, e.target_column or "") for e in leaving if (e.source.name, column[1]) not in named_by(e.target)
        )

    for table, name in sorted(never_added):
        missing = closure([(table, name)], passed_on)
        for edge in (edge for edge in edges if (edge.source, edge.source_column) in missing):
            if (edge.source.name, edge.source_column) in named_by(edge.target):
                reason = f"it uses {name}, which the incremental table {head.assets[table].label} never gets"
                reader = base.assets.get(edge.target) or head.assets[edge.target]
                yield fails(reader, f"{reason}, as on_schema_change is ignore")


def _against_its_settings(before: Asset | None, after: Asset, is_rewritten: bool) -> Iterator[Change]:
    """Yield a failure if a model no longer fits its contract or key. What it loses through a * is left to the rules."""
    was, now = before.attributes if before else {}, after.attributes
    if not is_rewritten and all(was.get(name) == now.get(name) for name in ("contract", "key_columns")):
        return
    misfits = {*now.get("misfits", ())} - {*was.get("misfits", ())}
    old, new = was.get("contract", {}), now.get("contract", {})
    for name, kind, _ in after.columns if not is_rewritten else ():
        if types_differ(old.get(name, ""), new.get(name, ""), after) and types_differ(kind, new[name], after):
            misfits.add(name)
    for name, kind, _ in before.columns if before else ():
        # dbt lets another length or scale pass, and makes the table with it.
        is_cast = old.get(name) != new.get(name) and kind and new.get(name) and not types_differ(kind, new[name], after)
        if is_cast and not same_type(kind, new[name], dialect_of(after)):
            yield change(ChangeKind.RETYPE, before or after, name, new[name])
    if misfits:
        needs = "its contract" if new else "its settings"
        yield fails(before or after, f"its query and {needs} disagree on {joined(sorted(misfits))}")
