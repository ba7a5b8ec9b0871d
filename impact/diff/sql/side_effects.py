"""The changes that an edit makes beyond its own table, where no edge carries it to what its writes set off."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from impact.diff.accounting import change
from impact.diff.snapshot import Snapshot
from impact.diff.sql import auto_updated_columns, trigger_rows
from impact.diff.sql.reactions import PARTITION, STREAM, Reactions
from impact.diff.sql.table_facts import said
from impact.rules.changes import Aspect, Change, ChangeKind
from lineage import reactions
from lineage.closure import closure
from lineage.reactions import INHERITANCE, PARTITIONING, Write
from lineage.sql.surroundings.events import UPDATE, events_in
from lineage.sql.surroundings.notes import Topic
from lineage.vocabulary import AssetKey

# MySQL finds an unqualified column in any of the tables.
_OF_SEVERAL = re.compile(r"UPDATE\b(?:(?!\bSET\b).)*?(?:,|\bJOIN\b)(?:(?!\bSET\b).)*+SET\s+[`\w]+\s*=", re.I | re.S)
_ALTER_DATA = (ChangeKind.REDEFINE, ChangeKind.REGRAIN, ChangeKind.RECODE)
# An heir keeps a dropped column that it defines itself, and edges say when it does not.
_FOLLOWED_BY = {
    ChangeKind.RETYPE: (INHERITANCE, PARTITIONING),
    ChangeKind.RENAME: (INHERITANCE, PARTITIONING),
    ChangeKind.DROP: (PARTITIONING,),
}
_READ = "a trigger uses {}"
_INHERITED = (Aspect.REFILLED, Aspect.DEFAULT, Aspect.COLLATION, Aspect.UNKNOWN)
_OF_CONSTRAINTS = (Aspect.LOOSENED, Aspect.TIGHTENED)


def of(changes: Iterable[Change], base: Snapshot, head: Snapshot) -> Iterator[Change]:
    effects, lasting = _Effects(base, head), base.assets.keys() & head.assets.keys()
    for key in sorted(lasting):
        for other in sorted(effects.emptied_otherwise(key) & lasting):
            yield change(ChangeKind.REDEFINE, base.assets[other], aspect=Aspect.LOGIC)
    for each in changes:
        aspect = Aspect.UNKNOWN if each.aspect == Aspect.UNKNOWN else Aspect.LOGIC
        for key in sorted(effects.also_written(each) & lasting):
            yield change(
                ChangeKind.REDEFINE,
                base.assets[key],
                None,
                each.to if aspect == Aspect.UNKNOWN else "",
                aspect,
                each.logic,
            )
        for key in sorted(trigger_rows.at_risk(each, head.assets.get(each.asset)) & lasting):
            yield change(ChangeKind.REDEFINE, base.assets[key], to=_READ.format(each.subject), aspect=Aspect.UNKNOWN)
        for key in sorted(effects.also_altered(each) & lasting):
            yield change(each.kind, base.assets[key], each.column, each.to)


def restamped(key: AssetKey, base: Snapshot, head: Snapshot, sets: Collection[str] = ()) -> set[str] | None:
    """The other columns that an UPDATE of these alters. None if that may not be all that it does."""
    asset = head.assets[key]
    if not asset.built or asset.attributes.get("type") != "table":
        return None
    if any(Reactions(side).has_kin(key) for side in (base, head)):
        return None
    processes = (*base.batch.processes, *head.batch.processes)
    watchers = (each.target for each in processes if PARTITION.search(each.code) or STREAM.match(each.code))
    is_watched = any(key in (each, *base.read_by(each), *head.read_by(each)) for each in watchers)
    return None if is_watched else auto_updated_columns.of(asset, sets)


class _Effects:
    def __init__(self, base: Snapshot, head: Snapshot) -> None:
        self._base, self._head = base, head
        self._before, self._after = Reactions(base), Reactions(head)
        self._carried: dict[AssetKey, set[AssetKey]] = {}
        for edge in (each for side in (base, head) for each in side.batch.edges if each.meaning.set_off):
            self._carried.setdefault(edge.source, set()).add(edge.target)

    def also_written(self, change: Change) -> set[AssetKey]:
        key = change.asset
        if change.kind == ChangeKind.DROP and not change.column:
            # A partition takes its rows with it.
            return self._base.read_by(key) - {key} if any(map(PARTITION.search, self._base.code(key))) else set()
        if change.kind not in _ALTER_DATA or key not in self._head.assets:
            return set()
        if change.aspect in _OF_CONSTRAINTS:
            return self._under_other_actions(key)
        if key in self._through and self._base.writing(key) == self._head.writing(key):
            # A view decides in which table, rows and columns an unedited write lands.
            return self._written(self._through[key]) - {key}
        # TRUNCATE has no edges.
        return self._written(self._edited(change)) - closure([key], lambda each: self._carried.get(each, ()))

    def also_altered(self, change: Change) -> set[AssetKey]:
        """The heirs and attached partitions whose column follows their parent's."""
        if not change.column or change.kind not in _FOLLOWED_BY:
            return set()
        kin = self._before.kin_of(change.asset, _FOLLOWED_BY[change.kind])
        return {each for each in kin if change.asset not in self._base.read_by(each)} - {change.asset}

    def emptied_otherwise(self, key: AssetKey) -> set[AssetKey]:
        """What a DELETE sets off and the TRUNCATE in its place does not, or the other way round."""
        was, now = (
            {(key, each) for each in said(side.assets[key], Topic.EMPTYING)} for side in (self._base, self._head)
        )
        return self._written(was ^ now) - {key} if was and now else set()

    def _written(self, writes: set[Write]) -> set[AssetKey]:
        return {each for side in (self._before, self._after) for each, _ in side.set_off_by(writes)}

    def _edited(self, change: Change) -> set[Write]:
        key = change.asset
        statements = self._base.writing(key) ^ self._head.writing(key)
        # A change to single columns leaves the same rows to be written, but a view does not keep their values.
        writes = {(key, event) for event in events_in(statements) if not change.column or key in self._through}
        if change.aspect in (Aspect.ACCUMULATION, Aspect.UNKNOWN):
            writes |= self._before.writes_to(key) | self._after.writes_to(key)
        if any(map(_OF_SEVERAL.match, statements)):
            read = self._base.read_by(key) | self._head.read_by(key)
            writes |= {(each, event) for each in read for _, event in writes}
        elif key not in self._through and reactions.of(self._base.assets.get(key)):
            # Edges know which columns it sets, and so which keys it meets.
            writes.discard((key, UPDATE))
        if change.aspect in _INHERITED and self._after.has_kin(key):
            writes.add((key, UPDATE))
        return writes

    def _under_other_actions(self, key: AssetKey) -> set[AssetKey]:
        """If a foreign key of it now does something else about the project's writes: it."""
        was, now = ({each for each in side.foreign_keys(key) if each.actions} for side in (self._before, self._after))
        if was == now:
            return set()
        return {key} & self._written({write for write in self._all_writes if write[0] != key})

    @cached_property
    def _all_writes(self) -> set[Write]:
        return {write for key in self._head.assets for write in self._after.writes_to(key)}

    @cached_property
    def _through(self) -> dict[AssetKey, set[Write]]:
        """For each view, the writes to it and to the views on it."""
        found: dict[AssetKey, set[Write]] = {}
        for write in self._all_writes:
            for view in self._after.views_under(write[0]):
                found.setdefault(view, set()).add(write)
        return found
