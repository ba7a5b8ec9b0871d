"""The changes between two readings of one project."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from impact.diff import columns, definitions, side_effects, surroundings
from impact.diff.query_hash import digest
from impact.diff.rewrites import Rewrite
from impact.diff.sides import Side
from impact.diff.statement_hash import FormerNames, Logic, logic_of
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.patch import Patch
from lineage.batch import Asset, Batch
from lineage.binding import Binding, Name
from lineage.gap_reasons import GapReason
from lineage.vocabulary import AssetKey, AssetKind

_LONGEST_DIFF = 2000
_WOULD_FAIL = (GapReason.UNKNOWN_COLUMN, GapReason.AMBIGUOUS_COLUMN)


@dataclass
class Hints:
    """What only the files' own format can tell."""

    candidates: Collection[AssetKey] | None = None
    """If given, no other asset has changed."""
    changes: list[Change] = field(default_factory=list)
    followers: set[tuple[AssetKey, AssetKey]] = field(default_factory=set)
    """Each a source and a reader that finds it under any name, as dbt's `ref` does."""
    sources: Mapping[AssetKey, tuple[str, str]] = field(default_factory=dict)
    """The code as people wrote it, before and after."""
    altered: Mapping[str, str] = field(default_factory=dict)
    """The functions and other objects that are edited or gone, each with a digest. Other projects may use them."""
    cascading: Collection[AssetKey] = ()
    """Dropped with all the views on them, and made again."""


@dataclass
class Difference:
    changes: list[Change]
    patch: Patch
    refiled: list[tuple[Asset, Asset]] = field(default_factory=list)
    """Before and after: the assets with another path, other tags, or another declared owner or criticality."""


def compare(base: Batch, head: Batch, hints: Hints | None = None) -> Difference:
    """A reader that follows a column to its new name has not changed, and may pass that name on in turn."""
    former: dict[str, dict[str, str]] = defaultdict(dict)
    while True:
        comparison = _Comparison(Side(base), Side(head), hints or Hints(), former)
        difference = comparison.run()
        renames = [each for each in comparison.proven_renames if each.to not in former.get(each.asset.name, ())]
        if not renames:
            return difference
        for each in renames:
            former[each.asset.name][each.to] = each.column or ""


class _Comparison:
    def __init__(self, base: Side, head: Side, hints: Hints, former: FormerNames) -> None:
        self.base, self.head, self.hints, self.former = base, head, hints, former
        # In DDL a rename is only a guess, so its readers may get other data.
        self.proven_renames: list[Change] = []
        # As the readers gave them, before either side is filled in from the other.
        self.in_base, self.in_head = dict(base.assets), dict(head.assets)
        self.patch = Patch(followers=set(hints.followers))

    def run(self) -> Difference:
        base, head = self.base, self.head
        keys = sorted({*base.assets, *head.assets} if self.hints.candidates is None else self.hints.candidates)
        for key in keys:
            if key.kind == AssetKind.DATASET and base.makes(key) and not base.assets[key].built:
                # A table that the project only wrote into is still there when it stops.
                head.assets.setdefault(key, base.assets[key])
        gone = [key for key in keys if key in base.assets and base.assets[key].built and not head.makes(key)]
        for key in keys:
            if head.makes(key) and not head.assets[key].built:
                base.assets.setdefault(key, head.assets[key])
        new = [key for key in keys if head.makes(key) and key not in base.assets]
        renamed = self._renamed(gone, new)
        changes = list(self.hints.changes)
        for key in keys:
            if key in gone:
                changes += self._removed(key, renamed.get(key))
                changes += self._surrounded(key, renamed[key]) if key in renamed else ()
            elif key in new:
                changes += self._added(key, key in renamed.values())
            else:
                edits = list(self._edited(key)) if key in base.assets and key in head.assets else []
                changes += [*edits, *self._surrounded(key, key, edits)]
        self.patch.gaps += [gap for gap in head.gaps[None] if gap not in base.gaps[None]]
        known = {edge[:8] for edge in (*base.batch.edges, *self.patch.edges) if edge.meaning.set_off}
        self.patch.edges += [edge for edge in head.batch.edges if edge.meaning.set_off and edge[:8] not in known]
        changes += list(side_effects.of(changes, base, head))
        changes = [change for change in dict.fromkeys(changes) if change.asset.kind != AssetKind.TEST]
        for key in dict.fromkeys(change.asset for change in changes):
            self._note_diff(key)
            if key not in self.in_base and key in self.in_head and key not in new:
                # The head is the first to write to it, and no other project may know it either.
                self.patch.added.append(self.in_head[key])
        lasting = (
            (self.in_base[key], self.in_head[key]) for key in keys if key in self.in_base and key in self.in_head
        )
        return Difference(changes, self.patch, [(old, new) for old, new in lasting if _filing(old) != _filing(new)])

    def _renamed(self, gone: list[AssetKey], new: list[AssetKey]) -> dict[AssetKey, AssetKey]:
        def by_content(side: Side, keys: list[AssetKey]) -> dict[object, AssetKey]:
            found = defaultdict(list)
            for key in keys:
                if side.assets[key].columns:
                    logic = [each.whole for each in self._logic(side, key, side)]
                    found[key.kind, *logic, *(each[:2] for each in side.assets[key].columns)].append(key)
            return {content: its[0] for content, its in found.items() if len(its) == 1}

        before, after = (by_content(self.base, gone), by_content(self.head, new)) if gone and new else ({}, {})
        return {key: after[content] for content, key in before.items() if content in after}

    def _removed(self, key: AssetKey, new_name: AssetKey | None) -> Iterator[Change]:
        self._replace(key)
        asset = self.base.assets[key]
        if not new_name:
            yield definitions.change(ChangeKind.DROP, asset)
        elif asset.attributes.get("type") not in ("query", "script"):
            # Such an asset is only named after its file.
            yield definitions.change(ChangeKind.RENAME, asset, to=new_name.name)

    def _added(self, key: AssetKey, is_renamed: bool) -> Iterator[Change]:
        asset = self.head.assets[key]
        self.patch.added.append(asset)
        self._replace(key)
        is_hidden = any(gap.unbounded or key.kind == AssetKind.PROCESS for gap in self.head.gaps[key])
        if is_hidden or (not is_renamed and self._would_fail(key)):
            yield self._unknown(asset)
        elif not is_renamed:
            yield definitions.change(ChangeKind.ADD, asset)

    def _edited(self, key: AssetKey) -> Iterator[Change]:
        before, after = self.base.assets[key], self.head.assets[key]
        known = {name: each for name, each in after.attributes.items() if name in before.attributes}
        yield from definitions.changes(before, replace(after, attributes=known) if self.base.lacks_settings else after)
        if before.attributes.get("contract") != after.attributes.get("contract"):
            self.patch.contracts[key] = after.attributes.get("contract")
        is_derived = bool(self.base.processes[key] or self.head.processes[key])
        rewrite = self._rewrite(key) if is_derived else None
        # What an unedited query gains or loses through a * is a consequence, and no change.
        has_own_columns = not is_derived or bool(self.base.writes(key))
        has_own_columns |= surroundings.is_reshaped(before, after)
        if rewrite:
            self._replace(key)
            yield from self._rewritten(before, after, rewrite, has_own_columns)
        elif has_own_columns:
            yield from columns.of_table(before, after)
            if any(each.binding and each.binding.positional for each in self.head.processes[key]):
                yield from columns.shifted(before, after)

    def _surrounded(self, key: AssetKey, new_key: AssetKey, edits: Sequence[Change] = ()) -> list[Change]:
        """A table that a script only empties or alters is on one side alone when it starts or stops doing so."""
        if not (self.base.has_surroundings and self.head.has_surroundings):
            return []
        bare = Asset(key, defined=False)
        is_written = any(each.binding is None or each.binding.modifies for each in self.head.processes[new_key])
        before, after = self.in_base.get(key, bare), self.in_head.get(new_key, bare)
        return list(surroundings.changes(before, after, edits, is_written))

    def _rewrite(self, key: AssetKey) -> Rewrite | None:
        base, head = self.base, self.head
        if key in head.batch.unchanged:
            return None
        reads_the_same = base.read_by(key) == head.read_by(key)
        if reads_the_same and base.code(key) == head.code(key):
            return None
        before = self._logic(base, key, base)
        if reads_the_same and _wholes(before) == _wholes(self._logic(head, key, base)):
            return None
        after = self._logic(head, key, head)
        only_before, only_after = (
            [each for each in own if each.whole not in _wholes(other)]
            for own, other in ((before, after), (after, before))
        )
        logic = digest(_wholes(after), sorted(head.read_by(key)))
        rewrite = Rewrite(only_before, only_after, base.edges[key], head.edges[key], logic)
        edited = only_before + only_after
        if not all(each.sets for each in edited):
            return rewrite
        restamped = side_effects.restamped(key, base, head, {name for each in edited for name in each.sets})
        return rewrite if restamped is None else rewrite._replace(only_updates=True, restamped=restamped)

    def _rewritten(self, before: Asset, after: Asset, rewrite: Rewrite, has_own_columns: bool) -> Iterator[Change]:
        key = before.key
        is_unreadable = any(
            each.binding is None and each.code for side in (self.base, self.head) for each in side.processes[key]
        )
        if is_unreadable or self._would_fail(key):
            yield self._unknown(before)
        reshaped = list(columns.of_table(before, after)) if has_own_columns or is_unreadable else []
        only_follows = not (rewrite.before or rewrite.after) and self.base.read_by(key) == self.head.read_by(key)
        found = [] if is_unreadable or only_follows else list(rewrite.changes(before, after, not has_own_columns))
        yield from columns.with_their_load(reshaped, found, is_only_load=len(self.head.processes[key]) == 1)
        is_exact = len(rewrite.before) == len(rewrite.after) == 1 and rewrite.before[0].rows
        self.proven_renames += [each for each in found if each.kind == ChangeKind.RENAME and is_exact]
        if only_follows and self.base.writes(key) != self.head.writes(key):
            # One more file has the same statement, or one fewer.
            yield definitions.change(ChangeKind.REGRAIN, before, aspect=Aspect.ACCUMULATION)

    def _would_fail(self, key: AssetKey) -> bool:
        """For another reason than a name that the change itself takes away, which the rules explain better."""
        failures = {gap.detail for gap in self.head.gaps[key] if gap.reason in _WOULD_FAIL} - {
            gap.detail for gap in self.base.gaps[key]
        }
        dangling = {
            name.name
            for process in self.patch.processes
            if process.target == key and process.binding
            for name in process.binding.names
        }
        return any(detail.split()[0] not in dangling for detail in failures)

    def _unknown(self, asset: Asset) -> Change:
        logic = digest([each.whole for each in self._logic(self.head, asset.key, self.head)])
        return definitions.change(ChangeKind.REDEFINE, asset, aspect=Aspect.UNKNOWN, logic=logic)

    def _logic(self, side: Side, key: AssetKey, shapes: Side) -> list[Logic]:
        """`shapes` gives the columns of its sources."""
        read = {edge.source for edge in side.edges[key]}
        sources = [found for each in sorted(read) if (found := shapes.assets.get(each) or side.assets.get(each))]
        former = self.former if shapes is self.head else {}
        return [logic_of(process, side.assets[key], sources, former) for process in side.processes[key]]

    def _replace(self, key: AssetKey) -> None:
        """Its head statements were written for the head's tables. All that can still break them is a name they kept."""
        self.patch.replaced[key] = sorted({process.name for process in self.base.processes[key]})
        self.patch.edges += self.head.edges[key]
        self.patch.gaps += self.head.gaps[key]
        for process in self.head.processes[key]:
            kept = {
                (edge.source.name, edge.source_column): None
                for edge in self.head.edges[key]
                if edge.process == process.name
                and edge.source_column
                and self._is_lost(edge.source, edge.source_column)
            }
            binding = Binding(tuple(Name(column, ((table, column),)) for table, column in kept))
            self.patch.processes.append(process._replace(code="", clauses=(), binding=binding))

    def _is_lost(self, key: AssetKey, column: str) -> bool:
        before, after = self.base.assets.get(key), self.head.assets.get(key)
        had = before is not None and any(each.name == column for each in before.columns)
        return had and after is not None and after.complete and all(each.name != column for each in after.columns)

    def _note_diff(self, key: AssetKey) -> None:
        asset = self.head.assets.get(key) or self.base.assets.get(key)
        written = self.hints.sources.get(key) or ("", "")
        if written[0] == written[1]:
            written = (self.base.shown(key), self.head.shown(key))
        lines = list(difflib.unified_diff(written[0].splitlines(), written[1].splitlines(), lineterm=""))[2:]
        if asset and lines:
            cut = [f"… and {len(lines) - _LONGEST_DIFF:,} more lines"] if len(lines) > _LONGEST_DIFF else []
            text = "\n".join([*lines[:_LONGEST_DIFF], *cut])
            self.patch.diffs.append(
                {"asset": key.name, "label": asset.label or key.name, "path": asset.path, "diff": text}
            )


def _wholes(logic: list[Logic]) -> list[str]:
    return sorted(each.whole for each in logic)


def _filing(asset: Asset) -> tuple[object, ...]:
    """Return all that can decide the asset's owner and criticality, apart from its name."""
    return asset.path, asset.tags, asset.owner, asset.criticality
