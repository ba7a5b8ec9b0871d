"""Changes to what is said of an asset beside its SQL: its contract, classes, units, settings or definition."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from curation.propagation import quality, scales
from impact.diff.query_hash import digest
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.seeds import dialect_of
from lineage import governance
from lineage.batch import Asset
from lineage.governance import PROTECTIVE, WHOLE, Field
from lineage.readers.dbt.settings import LARGE, can_alter_rows
from lineage.sql.types import same_type
from lineage.vocabulary import AssetKind

# What a metric's SQL does not show.
_DEFINING = (
    "metric_type",
    "time_dimension",
    "time_window",
    "offsets",
    "additivity",
    "conversion_entity",
    "nulls_filled_with",
    "entities",
    "formula",
    "filters",
    "options",
)
_WORD = re.compile(r"""'[^']*'|"[^"]*"|\w+|\S""")
_ACCUMULATING = ("incremental", "snapshot")
_DEFINED = (AssetKind.METRIC, AssetKind.SEMANTIC_MODEL)
_UNSET = {
    Field.PERSONAL_DATA: "none",
    Field.ALLOWED_USE: "any",
    Field.RETENTION: "indefinite",
    Field.SENSITIVITY: "public",
}


def change(
    kind: ChangeKind, asset: Asset, column: str | None = None, to: str = "", aspect: str = "", logic: str = ""
) -> Change:
    return Change(kind, asset.key, column, to, asset.label or asset.key.name, aspect, logic)


def changes(before: Asset, after: Asset) -> Iterator[Change]:
    was, now = before.attributes, after.attributes

    def differs(*names: str) -> str:
        return (
            digest([now.get(name) for name in names]) if any(was.get(name) != now.get(name) for name in names) else ""
        )

    if "contract" in was and (logic := _loosened_contract(before, after)):
        yield change(ChangeKind.REDEFINE, before, aspect=Aspect.CONTRACT, logic=logic)
    if before.key.kind in _DEFINED:
        old, new = ([_meant(each.get(name)) for name in _DEFINING] for each in (was, now))
        if old != new:
            yield change(ChangeKind.REDEFINE, before, aspect=Aspect.DEFINITION, logic=digest(new))
    kinds = (was.get("type"), now.get("type"))
    starts_or_stops = "dbt_id" in was and all(kinds) and len({kind in _ACCUMULATING for kind in kinds}) == 2
    if logic := differs("key_columns", "accumulation") or (digest(kinds[1]) if starts_or_stops else ""):
        yield change(ChangeKind.REGRAIN, before, aspect=Aspect.ACCUMULATION, logic=logic)
    if _is_comparable(was.get("content"), now.get("content")) and (logic := differs("content")):
        yield change(ChangeKind.REDEFINE, before, aspect=Aspect.CONTENT, logic=logic)
    # An earlier import may have kept hooks that are known to be harmless.
    had_hooks = [each for each in was.get("hooks", ()) if can_alter_rows(str(each))]
    if had_hooks != now.get("hooks", []) and (logic := differs("hooks")):
        yield change(ChangeKind.REDEFINE, before, aspect=Aspect.UNKNOWN, logic=logic)
    if now.get("type") == "ephemeral" and was.get("type") not in (None, "ephemeral"):
        yield change(ChangeKind.RENAME, before, aspect=Aspect.EPHEMERAL)
    yield from _of_column_settings(before, after)
    yield from _of_governance(before, after)


def said_once(found: Iterable[Change]) -> list[Change]:
    """A definition and the SQL that is drafted from it can show one edit. Both digests count."""
    merged: dict[Change, Change] = {}
    for each in found:
        is_whole = each.asset.kind == AssetKind.METRIC and each.aspect == Aspect.DEFINITION
        said = each._replace(logic="", column=None if is_whole else each.column)
        said = said._replace(to="") if each.aspect == Aspect.UNKNOWN else said
        first = merged.get(said)
        merged[said] = said._replace(to=first.to, logic=digest(first.logic, each.logic)) if first else each
    return list(merged.values())


def _is_comparable(first: str | None, second: str | None) -> bool:
    """A large seed whose file was not at hand is only known to differ from a small one."""
    if not (first and second):
        return False
    return LARGE not in (first, second) or first.startswith(LARGE) != second.startswith(LARGE)


def _meant(value: Any) -> Any:
    """Without layout, letter case outside quotes, or the order of a list."""
    if isinstance(value, list | tuple):
        return sorted(map(_meant, value))
    return [word if word[0] in "'\"" else word.lower() for word in _WORD.findall(str(value or ""))]


def _of_column_settings(before: Asset, after: Asset) -> Iterator[Change]:
    def differing(setting: str) -> Iterator[tuple[str, str, str]]:
        was, now = (each.attributes.get(setting, {}) for each in (before, after))
        return ((key, was.get(key, ""), now.get(key, "")) for key in sorted(was | now) if was.get(key) != now.get(key))

    for name, old, new in differing("granularities"):
        if old and new:
            yield change(ChangeKind.REDEFINE, before, name, aspect=Aspect.DEFINITION, logic=digest(new))
    for usual, old, new in differing("meta_columns"):
        if (old or usual) != (new or usual):
            yield change(ChangeKind.RENAME, before, old or usual, new or usual)
    had, has = ({column.name.lower(): column.type for column in each.columns} for each in (before, after))
    for name, old, new in differing("column_types"):
        real, dialect = had.get(name.lower(), ""), dialect_of(before)
        is_catalogued = before.complete and after.complete and real != has.get(name.lower(), "")
        is_added = before.complete and name.lower() not in had
        if not (is_catalogued or is_added or (new and (old or real) and same_type(old or real, new, dialect))):
            yield change(ChangeKind.RETYPE, before, name, new)


def classes_of(asset: Asset, column: str) -> str:
    said = _said(asset).get(column, {})
    return _in_words({field: said[field] for field in PROTECTIVE if field in said})


def _loosened_contract(before: Asset, after: Asset) -> str:
    """A contract that only gains columns or constraints still promises all that it did."""
    was, now = before.attributes["contract"], after.attributes.get("contract") or {}
    present = {column.name for column in after.columns}
    dialect, gone = dialect_of(before), {column.name for column in before.columns} - present
    lost = [name for name, kind in was.items() if name in present and not same_type(kind, now.get(name, ""), dialect)]
    dropped = set(before.attributes.get("constraints", ())) - set(after.attributes.get("constraints", ()))
    dropped = {each for each in dropped if each.partition(": ")[0] not in gone}
    return digest(sorted(now.items()), sorted(dropped)) if lost or dropped else ""


def _of_governance(before: Asset, after: Asset) -> Iterator[Change]:
    was, now = _said(before), _said(after)
    lasting = {column.name for column in before.columns} & {column.name for column in after.columns}
    for column in sorted((was.keys() | now.keys()) & {WHOLE, *lasting}):
        old, new = was.get(column, {}), now.get(column, {})
        moved = {
            field: new.get(field, _UNSET[field])
            for field in PROTECTIVE
            if _spelt(field, old.get(field)) != _spelt(field, new.get(field))
        }
        if moved:
            yield change(ChangeKind.RECLASSIFY, before, column or None, _in_words(moved))
        if Field.UNIT in old and Field.UNIT in new and old[Field.UNIT].lower() != new[Field.UNIT].lower():
            yield change(ChangeKind.REDEFINE, before, column or None, f"its unit becomes {new[Field.UNIT]}")
        codes = [quality.codes(quality.accepting(each[Field.CODES])) for each in (old, new) if Field.CODES in each]
        if column and len(set(codes)) == 2:
            yield change(ChangeKind.RECODE, before, column, codes[1])


def _said(asset: Asset) -> dict[str, dict[Field, str]]:
    spelt = {column.name.lower(): column.name for column in asset.columns}
    found: dict[str, dict[Field, str]] = {}
    for each in governance.declared(asset.tags, asset.attributes):
        found.setdefault(spelt.get(each.column.lower(), each.column), {}).setdefault(each.field, each.value)
    return found


def _spelt(field: Field, text: str | None) -> str | None:
    return scales.spelt(field, text) if text else None


def _in_words(classes: dict[Field, str]) -> str:
    return "; ".join(
        str(scales.spelt(field, value)) if field == Field.SENSITIVITY else f"{field.label}: {value.replace(';', ',')}"
        for field, value in classes.items()
    )
