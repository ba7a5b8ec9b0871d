"""Changes to what is said of an asset beside its SQL: its contract, classes, units and codes."""

from collections.abc import Iterable, Iterator

from curation.propagation import quality, scales
from impact.diff.accounting import change
from impact.diff.expression_hash import digest
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.seeds import dialect_of
from lineage import governance
from lineage.batch import Asset
from lineage.governance import PROTECTIVE, WHOLE, Field
from lineage.sql.types import same_type
from lineage.vocabulary import AssetKind

_UNSET = {
    Field.PERSONAL_DATA: "none",
    Field.ALLOWED_USE: "any",
    Field.RETENTION: "indefinite",
    Field.SENSITIVITY: "public",
}


def changes(before: Asset, after: Asset) -> Iterator[Change]:
    if "contract" in before.attributes and (logic := _loosened_contract(before, after)):
        yield change(ChangeKind.REDEFINE, before, aspect=Aspect.CONTRACT, logic=logic)
    yield from _of_governance(before, after)


def said_once(found: Iterable[Change]) -> list[Change]:
    """Merge the changes that differ only in their digests or in why they are unknown. All the digests count."""
    merged: dict[Change, Change] = {}
    for each in dict.fromkeys(found):
        is_whole = each.asset.kind == AssetKind.METRIC and each.aspect == Aspect.DEFINITION
        said = each._replace(logic="", column=None if is_whole else each.column)
        said = said._replace(to="") if each.aspect == Aspect.UNKNOWN else said
        first = merged.get(said)
        merged[said] = said._replace(to=first.to, logic=digest(first.logic, each.logic)) if first else each
    return list(merged.values())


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
