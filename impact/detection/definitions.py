"""Changes to what is said of an asset beside its SQL: its contract, classes, units, settings or definition."""

from collections.abc import Iterator

from curation.propagation import quality, scales
from impact.detection.logic import digest
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.seeds import dialect_of
from lineage import governance
from lineage.batch import Asset
from lineage.governance import PROTECTIVE, WHOLE, Field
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
)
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
    if before.key.kind in _DEFINED and (logic := differs(*_DEFINING)):
        yield change(ChangeKind.REDEFINE, before, aspect=Aspect.DEFINITION, logic=logic)
    if logic := differs("key_columns", "accumulation"):
        yield change(ChangeKind.REGRAIN, before, aspect=Aspect.ACCUMULATION, logic=logic)
    if "content" in was and "content" in now and (logic := differs("content")):
        yield change(ChangeKind.REDEFINE, before, aspect=Aspect.CONTENT, logic=logic)
    if logic := differs("hooks"):
        yield change(ChangeKind.REDEFINE, before, aspect=Aspect.UNKNOWN, logic=logic)
    if now.get("type") == "ephemeral" and was.get("type") not in (None, "ephemeral"):
        yield change(ChangeKind.RENAME, before, aspect=Aspect.EPHEMERAL)
    yield from _of_governance(before, after)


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
