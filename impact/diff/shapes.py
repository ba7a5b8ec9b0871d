"""Lists of columns and contracts, evened out so that only what both sides state can differ."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from impact.diff.accounting import ABSENT, Edit, Rule, change, differences
from impact.diff.expression_hash import digest
from impact.diff.snapshot import SnapshotPair
from impact.rules.changes import Change, ChangeKind
from impact.rules.seeds import dialect_of
from lineage import governance
from lineage.batch import Asset, Batch, Column
from lineage.graph import Graph
from lineage.readers.shapes import UNREAD
from lineage.sql import types

_FAMILIES = {
    "string": types.TEXT,
    "boolean": types.BOOLEAN,
    **dict.fromkeys(("number", "integer"), types.NUMBER),
    **dict.fromkeys(("date", "time", "timestamp"), types.TIME),
}
# The database reports what these stand for.
_SERIALS = {"smallserial": "smallint", "serial": "int", "bigserial": "bigint"}
# What no reader takes from a contract or a list of columns is left over, unless its path is one of these.
_HARMLESS = {
    r"(.*\.)?(description(\..*)?|businessName|examples|tags|authoritativeDefinitions|transformDescription|id|name)"
    r"|contract\.(version|team.*|support|price.*|contractCreatedTs|domain|tenant|dataProduct|apiVersion)"
    r"|(\w+_)?(comments?|remarks)": Rule.DOCUMENTATION,
    r"num_(distinct|nulls|buckets)|(low|high)_value|density|last_analyzed|sample_size|avg_col_len|histogram|\w+_stats"
    r"|clustering_ordinal_position|(.*\.)?partition(ed|KeyPosition)": Rule.STORAGE,
    r"character_octet_length|numeric_precision_radix|dtd_identifier|(udt|collation|character_set)_catalog"
    r"|data_type_alias": Rule.LAYOUT,
}


def read_both(base: Batch, head: Batch) -> SnapshotPair:
    before = {each.key: each for each in base.assets}
    after = [_in_order_of(before[each.key], each) if each.key in before else each for each in head.assets]
    pair = SnapshotPair.of(base, Batch(tuple(after)))
    for old, new in ((before[each.key], each) for each in after if each.key in before):
        pair.edits += (Edit(each.subject, changes=[each]) for each in _of_contract(old, new))
        pair.edits += _unread(old, new)
    sheets = differences(base.memos.get(UNREAD), head.memos.get(UNREAD))
    pair.edits += (Edit(f"the sheet {name}", content=content) for (name,), _, content in sheets)
    return pair


def _unread(before: Asset, after: Asset) -> Iterator[Edit]:
    """Yield an edit for each thing that differs and that the reader has no meaning for, in the columns that stay."""
    was, now = (each.attributes.get(UNREAD, {}) for each in (before, after))
    for column in sorted(was.keys() & now.keys()):
        for path, old, new in differences(was[column], now[column]):
            name = ".".join(path)
            rule = next((rule for pattern, rule in _HARMLESS.items() if re.fullmatch(pattern, name, re.S)), None)
            if ABSENT in (old, new) and "contract" not in after.attributes:
                rule = Rule.ONE_SIDED
            elif old is ABSENT and {"quality", "slaProperties"}.intersection(path):
                rule = Rule.GRANT
            subject = ".".join(filter(None, (before.label or before.key.name, column)))
            # An item of a list goes by its content, which is too long for a sentence.
            name = name.removeprefix("contract.").partition(".{")[0]
            yield Edit(f"the {name} of {subject}", [before.key], new, rule=rule)


def read_against(graph: Graph, head: Batch) -> SnapshotPair:
    nodes = graph.nodes([each.key for each in head.assets])
    pairs = [_shared(nodes[each.key].asset, each) for each in head.assets if each.key in nodes]
    new = (each for each in head.assets if each.key not in nodes)
    return read_both(Batch(tuple(old for old, _ in pairs)), Batch((*(each for _, each in pairs), *new)))


def _shared(stored: Asset, head: Asset) -> tuple[Asset, Asset]:
    typed = {each.name: each.type for each in head.columns}
    columns = [each._replace(type=_as_listed(each.type, typed.get(each.name, ""))) for each in stored.columns]
    if not stored.complete:
        # The columns that are known to be read can still be missed.
        listed = {each.name for each in columns}
        columns += [each for each in head.columns if each.name not in listed]
    was, now = _stated(stored), _stated(head)
    # Keys that Weir worked out from a query are no promise that a file takes back by its silence.
    has_keys = "keys" in head.attributes and stored.attributes.get("type") == "table"
    is_ordered = stored.complete and "contract" not in head.attributes

    def cut(asset: Asset, said: Mapping[tuple[str, str], str], *kept: str) -> dict[str, Any]:
        values: dict[str, dict[str, str]] = {}
        for column, field in was.keys() & now.keys():
            values.setdefault(column, {})[field] = said[column, field]
        own = {name: value for name, value in asset.attributes.items() if name in ("dialect", *kept)}
        return own | {"governance": values}

    attributes = cut(stored, was, *(["keys"] if has_keys else [])) | {"is_ordered": is_ordered}
    return (
        replace(
            stored, key=head.key, columns=tuple(columns), complete=True, defined=True, tags=(), attributes=attributes
        ),
        replace(head, attributes=cut(head, now, "keys", "grain", "is_ordered", "logical_types")),
    )


def _as_listed(stored: str, listed: str) -> str:
    """A list names a user's own type without its schema."""
    return listed if stored.lower().endswith(f".{listed.lower()}") else _SERIALS.get(stored.lower(), stored)


def _stated(asset: Asset) -> dict[tuple[str, str], str]:
    return {(each.column, each.field): each.value for each in governance.declared(asset.tags, asset.attributes)}


def _in_order_of(before: Asset, after: Asset) -> Asset:
    if before.attributes["is_ordered"] and after.attributes["is_ordered"]:
        return after
    now = {each.name: each for each in after.columns}
    kept = [now.pop(each.name) for each in before.columns if each.name in now]
    return replace(after, columns=(*kept, *now.values()))


def _of_contract(before: Asset, after: Asset) -> Iterator[Change]:
    was, now = before.attributes, after.attributes
    grains = [each.get("granularity", "").lower().rstrip(".") for each in (was, now)]
    if all(grains) and grains[0] != grains[1]:
        yield change(ChangeKind.REGRAIN, before, to=now["granularity"])
    columns = {each.name: each for each in after.columns}
    lasting = [each for each in before.columns if each.name in columns]
    for name in (governance.WHOLE, *(each.name for each in lasting)):
        if name in now.get("deprecated", ()) and name not in was.get("deprecated", ()):
            yield change(ChangeKind.DEPRECATE, before, name or None)
    for old in lasting:
        yield from _of_logical_type(before, after, old, columns[old.name])
        had, has = (each.get("nested", {}).get(old.name, {}) for each in (was, now))
        lost = [f"{old.name}{path}" for path, its in had.items() if path not in has or set(its) - set(has[path])]
        if lost:
            words = f"{', '.join(lost[:5])}{' and more' if lost[5:] else ''} dropped or altered"
            yield change(ChangeKind.REDEFINE, before, old.name, words, logic=digest(sorted(has.items())))


def _of_logical_type(before: Asset, after: Asset, old: Column, new: Column) -> Iterator[Change]:
    """Where a side has no physical type."""
    was, now = (each.attributes.get("logical_types", {}).get(old.name, "") for each in (before, after))
    families = {
        _FAMILIES.get(logical) or types.family(column.type, dialect_of(before))
        for logical, column in ((was, old), (now, new))
    }
    differs = was != now if was and now else len(families & {*_FAMILIES.values()}) > 1
    if differs and not (old.type and new.type):
        yield change(ChangeKind.RETYPE, before, old.name, new.type or now)
