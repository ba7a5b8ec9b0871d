"""Columns dropped, renamed, added, retyped or reordered."""

from collections.abc import Iterator, Mapping, Sequence

from impact.diff.accounting import change
from impact.diff.definitions import classes_of
from impact.diff.expression_hash import Value, digest
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.seeds import dialect_of
from lineage.batch import Asset
from lineage.sql import types
from lineage.vocabulary import AssetKind


def of_table(before: Asset, after: Asset) -> Iterator[Change]:
    """Where only names and types are known, a column that takes another's place and type is taken as renamed."""
    if not (before.complete and after.complete):
        return
    was, now = ([column.name for column in each.columns] for each in (before, after))
    renamed = {
        old.name: new.name
        for old, new in zip(before.columns, after.columns, strict=False)
        if len(was) == len(now)
        and old.name not in now
        and new.name not in was
        and types.same_type(old.type, new.type, dialect_of(before))
    }
    yield from _reshaped(before, after, was, now, renamed)
    for name in (name for name in was if name in now):
        yield from retyped(before, after, name)
    keys = [sorted(map(sorted, each.attributes.get("keys", ()))) for each in (before, after)]
    kept = [sorted(renamed.get(name, name) for name in key) for key in keys[0]]
    # A key that only a dbt test vouched for is still true of the data when the test goes.
    if any(key not in keys[1] for key in kept) and "dbt_id" not in before.attributes:
        grain = after.attributes.get("grain")
        yield change(ChangeKind.REGRAIN, before, to=f"one row for each {', '.join(grain)}" if grain else "")


def with_their_load(reshaped: Sequence[Change], loaded: Sequence[Change], is_only_load: bool) -> Iterator[Change]:
    """What DDL and an edited write say together. To fill a new column is part of adding it."""
    added = {each.column for each in reshaped if each.kind == ChangeKind.ADD}
    former = {each.to: each.column for each in reshaped if each.kind == ChangeKind.RENAME}
    logic = {each.column: each.logic for each in loaded if is_only_load}
    yield from (each._replace(logic=logic.get(each.column, "")) if each.column in added else each for each in reshaped)
    said_anew = {former[each.column] for each in loaded if each.column in former}
    for each in loaded:
        if each.column not in added | said_anew:
            yield each._replace(column=former.get(each.column or "", each.column))


def of_query(before: Asset, after: Asset, was: Mapping[str, Value], now: Mapping[str, Value]) -> Iterator[Change]:
    """A column that is computed exactly as a lost one was is that one, renamed."""
    fresh = {value.digest: name for name, value in reversed(list(now.items())) if name not in was}
    renamed = {
        name: fresh.pop(value.digest) for name, value in was.items() if name not in now and value.digest in fresh
    }
    for each in _reshaped(before, after, list(was), list(now), renamed):
        yield each._replace(logic=now[each.column].digest) if each.kind == ChangeKind.ADD and each.column else each


def shifted(before: Asset, after: Asset) -> Iterator[Change]:
    """Of a table that is filled by position: the columns that now get another's values."""
    was, now = ([column.name for column in each.columns] for each in (before, after))
    for position, name in enumerate(now):
        if name in was and was.index(name) != position:
            yield change(ChangeKind.REDEFINE, before, name, aspect=Aspect.EXPRESSION, logic=digest(position))


def retyped(before: Asset, after: Asset, name: str, cast_to: str = "") -> Iterator[Change]:
    """A cast in the code outranks a catalog, which may be older."""
    old, new = (next((each.type for each in asset.columns if each.name == name), "") for asset in (before, after))
    new = cast_to or new
    if old and new and not types.same_type(old, new, dialect_of(before)):
        yield change(ChangeKind.RETYPE, before, name, new)


def _reshaped(
    before: Asset, after: Asset, was: Sequence[str], now: Sequence[str], renamed: Mapping[str, str]
) -> Iterator[Change]:
    for name in (name for name in was if name not in now):
        yield (
            change(ChangeKind.RENAME, before, name, renamed[name])
            if name in renamed
            else change(ChangeKind.DROP, before, name)
        )
    typed = {column.name: column.type for column in after.columns}
    for name in (name for name in now if name not in was and name not in renamed.values()):
        yield change(ChangeKind.ADD, before, name, "; ".join(filter(None, (typed.get(name), classes_of(after, name)))))
    stayed = [each for name in was if (each := renamed.get(name, name)) in now]
    if stayed != [name for name in now if name in stayed] and before.key.kind == AssetKind.DATASET:
        yield change(ChangeKind.REDEFINE, before, aspect=Aspect.ORDER, logic=digest(now))
