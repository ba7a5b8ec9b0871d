"""The signals that a change sets off on the asset it is made to."""

from impact.rules.changes import Change, ChangeKind
from impact.rules.signals import Signal, Technical, What
from lineage.batch import Asset
from lineage.sql import types
from lineage.sql.dialects import find_dialect

_ON_A_COLUMN = {
    ChangeKind.DROP: (What.GONE, Technical.MISSING_FIELD),
    ChangeKind.DEPRECATE: (What.GONE, Technical.MISSING_FIELD),
    ChangeKind.RENAME: (What.GONE, Technical.MISSING_FIELD),
    ChangeKind.ADD: (What.ADDED, Technical.COMPILATION_FAILURE),
    ChangeKind.RETYPE: (What.RETYPED, Technical.CHANGED_TYPE),
    ChangeKind.RECODE: (What.RECODED, Technical.CHANGED_VALUES),
    ChangeKind.REDEFINE: (What.VALUES, Technical.CHANGED_VALUES),
    ChangeKind.RECLASSIFY: (What.RECLASSIFIED, Technical.POLICY_BINDING_FAILURE),
}
_ON_AN_ASSET = {
    ChangeKind.DROP: (What.DATASET_DROPPED, Technical.COMPILATION_FAILURE),
    ChangeKind.DEPRECATE: (What.DATASET_DROPPED, Technical.COMPILATION_FAILURE),
    ChangeKind.RENAME: (What.DATASET_RENAMED, Technical.COMPILATION_FAILURE),
    ChangeKind.REDEFINE: (What.ROWS, Technical.CHANGED_VALUES),
    ChangeKind.REGRAIN: (What.GRAIN, Technical.CHANGED_GRAIN),
    ChangeKind.RECLASSIFY: (What.RECLASSIFIED, Technical.POLICY_BINDING_FAILURE),
}


def dialect_of(asset: Asset) -> str:
    return str(asset.attributes.get("dialect", "ansi"))


def seed(change: Change, position: int, asset: Asset) -> Signal:
    what, technical = (_ON_A_COLUMN if change.column else _ON_AN_ASSET)[change.kind]
    signal = Signal(what, change.column, technical, position, frozenset((position,)))
    if change.kind == ChangeKind.ADD:
        return signal._replace(column=_as_stored(change.column or "", asset))
    if change.kind == ChangeKind.RENAME and change.column:
        return signal._replace(detail=_as_stored(change.to, asset))
    if change.kind == ChangeKind.RETYPE:
        old = next((column.type for column in asset.columns if column.name == change.column), "")
        widens = types.widens(old, change.to, dialect_of(asset))
        return signal._replace(what=What.WIDENED if widens else what, detail=change.to, was=old)
    if change.kind == ChangeKind.RECODE:
        return signal._replace(detail=",".join(change.codes))
    if change.column and not any(column.name == change.column for column in asset.columns):
        return signal._replace(column=_as_stored(change.column, asset))
    return signal


def _as_stored(name: str, asset: Asset) -> str:
    """A name that a person typed, as the database would fold it."""
    return find_dialect(dialect_of(asset)).fold(name.strip('"`'), quoted=name.startswith(('"', "`")))
