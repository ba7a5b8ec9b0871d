"""What differs between two versions of the statement that builds an asset."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from impact.diff import columns
from impact.diff.accounting import change
from impact.diff.expression_hash import Value, digest
from impact.diff.relations import ClauseKind
from impact.diff.statement_hash import Fingerprint
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.seeds import dialect_of
from lineage.batch import Asset, Edge
from lineage.sql import types
from lineage.vocabulary import AssetKind, Role, Transformation


class Rewrite(NamedTuple):
    before: Sequence[Fingerprint]
    """Without the statements that both versions have."""
    after: Sequence[Fingerprint]
    edges_before: Sequence[Edge]
    edges_after: Sequence[Edge]
    logic: str
    only_updates: bool = False
    """They are all UPDATEs, which set off nothing but new values in `restamped`."""
    restamped: Collection[str] = ()

    def changes(self, before: Asset, after: Asset, with_shape: bool) -> Iterator[Change]:
        """`with_shape`: the statement also decides which columns the asset has."""
        if not (len(self.before) == len(self.after) == 1 and self.before[0].rows and self.after[0].rows):
            yield from columns.of_table(before, after) if with_shape else ()
            if updated := self._updated(before, after):
                yield from (
                    change(ChangeKind.REDEFINE, before, name, aspect=Aspect.EXPRESSION, logic=self.logic)
                    for name in updated
                    if not before.complete or name in {each.name for each in before.columns}
                )
                return
            is_repeated = len(self.after) > len(self.before) and not all(each.adds_no_rows for each in self.after)
            aspect = Aspect.LOGIC if before.key.kind == AssetKind.DATASET else Aspect.DEFINITION
            yield change(
                ChangeKind.REGRAIN if is_repeated else ChangeKind.REDEFINE, before, aspect=aspect, logic=self.logic
            )
            return
        [old], [new] = self.before, self.after
        same_rows = old.rows == new.rows
        was, now = (
            _by_column(each.exact if same_rows else each.loose, its) for each, its in ((old, before), (new, after))
        )
        if not same_rows:
            yield self._of_rows(before, after, old, new)
        if with_shape:
            yield from columns.of_query(before, after, was, now)
        for name in was if with_shape else {**was, **now}:
            if (name in now or not with_shape) and was.get(name) != now.get(name):
                yield from self._of_column(before, after, name, was.get(name), now.get(name))

    def _updated(self, before: Asset, after: Asset) -> list[str]:
        """The columns that are set. None if one is in a key, as that decides which rows an upsert adds."""
        keys = {name for key in after.attributes.get("keys", ()) for name in key}
        listed = {each.name.lower(): each.name for each in (*before.columns, *after.columns) if each.name not in keys}
        names = {name for each in (*self.before, *self.after) for name in (*each.sets, *self.restamped)}
        return sorted(listed[name] for name in names) if self.only_updates and names <= listed.keys() else []

    def _of_rows(self, before: Asset, after: Asset, old: Fingerprint, new: Fingerprint) -> Change:
        moved = {kind for kind, _ in old.clauses ^ new.clauses} - {ClauseKind.LOOKUP, ClauseKind.UNGROUPED}
        if before.key.kind != AssetKind.DATASET:
            return change(ChangeKind.REDEFINE, before, aspect=Aspect.DEFINITION, logic=new.rows)
        grain, joined = after.attributes.get("grain"), self._joins(self.edges_after) - self._joins(self.edges_before)
        keeps_its_key = grain is not None and grain == before.attributes.get("grain")
        may_fan_out = ClauseKind.JOIN in moved and any(matches != "one" for _, matches, _ in joined)
        loses_its_key = (
            "grain" in before.attributes and grain != before.attributes["grain"] and ClauseKind.FILTER in moved
        )
        aspect = (
            Aspect.JOIN if ClauseKind.JOIN in moved else Aspect.FILTER if moved == {ClauseKind.FILTER} else Aspect.LOGIC
        )
        if may_fan_out or ((ClauseKind.GRAIN in moved or loses_its_key) and not keeps_its_key):
            to = f"one row for each {', '.join(grain)}" if grain and not keeps_its_key else ""
            return change(ChangeKind.REGRAIN, before, to=to, aspect=Aspect.JOIN if may_fan_out else "", logic=new.rows)
        return change(ChangeKind.REDEFINE, before, aspect=aspect, logic=new.rows)

    def _joins(self, edges: Sequence[Edge]) -> set[tuple[object, str, frozenset[str | None]]]:
        """Each table that is joined in, how many of its rows match, and on which of its columns."""
        keys = [edge for edge in edges if edge.role == Role.ROWS and Transformation.JOINS in edge.transformations]
        return {
            (
                edge.source,
                edge.meaning.matches,
                frozenset(key.source_column for key in keys if key.source == edge.source),
            )
            for edge in edges
            if edge.meaning.matches
        }

    def _of_column(
        self, before: Asset, after: Asset, name: str, old: Value | None, new: Value | None
    ) -> Iterator[Change]:
        logic = digest(new and new.digest)
        retyped = list(columns.retyped(before, after, name, new.cast_to if new else ""))
        yield from retyped
        is_only_cast = old and new and retyped and old.uncast == new.uncast
        if old and is_only_cast and not _may_have_cut(old.cast_to, retyped[0].to, dialect_of(before)):
            return
        if new and new.codes and old and old.codes and not any("," in code for code in new.codes):
            yield change(ChangeKind.RECODE, before, name, ", ".join(new.codes), Aspect.MAPPING, logic)
        else:
            aspect = Aspect.EXPRESSION if before.key.kind == AssetKind.DATASET else Aspect.DEFINITION
            yield change(ChangeKind.REDEFINE, before, name, aspect=aspect, logic=logic)


def _may_have_cut(old: str, new: str, dialect: str) -> bool:
    """A wider type keeps every stored value, but a wider cast lets through what the old one rounded or cut off."""
    return types.widens(old, new, dialect) and not types.same_decimals(old, new, dialect)


def _by_column(values: dict[str, Value], asset: Asset) -> dict[str, Value]:
    """Under the names that the catalog gives them. Columns without a name of their own are matched by position."""
    listed = [column.name for column in asset.columns]
    spelt = {name.lower(): name for name in listed} | {name: name for name in listed}
    by_position = dict(zip(values, listed, strict=True)) if len(listed) == len(values) else {}
    return {
        spelt.get(name) or spelt.get(name.lower()) or by_position.get(name, name): value
        for name, value in values.items()
    }
