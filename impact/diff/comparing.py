"""Compares two snapshots of a project asset by asset, and returns the changes between them."""

import difflib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from impact.diff import columns, definitions, failures
from impact.diff.accounting import change, settle
from impact.diff.queries import QueryComparison
from impact.diff.rewrites import Rewrite
from impact.diff.snapshot import Snapshot, SnapshotPair
from impact.diff.sql import side_effects, table_facts
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.patch import Patch
from lineage.batch import Asset
from lineage.binding import Binding, Name
from lineage.vocabulary import DEFAULT_NAMESPACE, AssetKey, AssetKind

_LONGEST_DIFF = 2000


@dataclass
class Difference:
    changes: list[Change]
    patch: Patch
    refiled: list[tuple[Asset, Asset]] = field(default_factory=list)
    """Before and after: the assets with another path, other tags, or another declared owner or criticality."""


def compare(pair: SnapshotPair, namespace: str = DEFAULT_NAMESPACE) -> Difference:
    return _Comparison(pair).run(namespace)


class _Comparison:
    def __init__(self, pair: SnapshotPair) -> None:
        self.pair, self.base, self.head = pair, pair.base, pair.head
        # As the readers gave them, before either side is filled in from the other.
        self.in_base, self.in_head = dict(self.base.assets), dict(self.head.assets)
        self.patch, self.queries = Patch(followers=set(pair.followers)), QueryComparison(pair)

    def run(self, namespace: str) -> Difference:
        base, head, patch = self.base, self.head, self.patch
        keys = sorted({*base.assets, *head.assets} if self.pair.candidates is None else self.pair.candidates)
        for key in keys:
            if key.kind == AssetKind.DATASET and base.makes(key) and not base.assets[key].built:
                # A table that the project only wrote into is still there when it stops.
                head.assets.setdefault(key, base.assets[key])
        gone = [key for key in keys if key in base.assets and base.assets[key].built and not head.makes(key)]
        for key in keys:
            if head.makes(key) and not head.assets[key].built:
                base.assets.setdefault(key, head.assets[key])
        new = [key for key in keys if head.makes(key) and key not in base.assets]
        typed = list(self._typed_changes(keys, gone, new))
        proofs = {key: self.queries.keys_relied_on.get(key, ()) for key in keys}
        changes, patch.ignored, projects = settle(self.pair.edits, typed, proofs, head.assets | base.assets, namespace)
        changes += list(side_effects.of(changes, base, head))
        changes = definitions.said_once(each for each in changes if each.asset.kind != AssetKind.TEST)
        patch.added += projects
        patch.gaps += [gap for gap in head.gaps[None] if gap not in base.gaps[None]]
        known = {(edge.ends, edge.process) for edge in (*base.batch.edges, *patch.edges) if edge.meaning.set_off}
        patch.edges += [e for e in head.batch.edges if e.meaning.set_off and (e.ends, e.process) not in known]
        patch.unaffected = self.queries.unaffected(
            each.asset for each in changes if not self._is_of_a_query(each, typed)
        )
        for key in dict.fromkeys(each.asset for each in changes):
            self._note_diff(key)
            if key not in self.in_base and key in self.in_head and key not in new:
                # The head is the first to write to it, and no other project may know it either.
                patch.added.append(self.in_head[key])
        lasting = [
            (self.in_base[key], self.in_head[key]) for key in keys if key in self.in_base and key in self.in_head
        ]
        return Difference(changes, patch, [(old, now) for old, now in lasting if _filing(old) != _filing(now)])

    def _typed_changes(self, keys: list[AssetKey], gone: list[AssetKey], new: list[AssetKey]) -> Iterator[Change]:
        renamed = self._renamed(gone, new)
        self.queries.inline({*gone, *new} - {*renamed, *renamed.values()})
        for key in keys:
            if key in gone:
                yield from self._removed(key, renamed.get(key))
                yield from self._facts(key, renamed[key]) if key in renamed else ()
            elif key in new:
                yield from self._added(key, key in renamed.values())
            else:
                edits = list(self._edited(key)) if key in self.base.assets and key in self.head.assets else []
                yield from (*edits, *self._facts(key, key, edits))

    def _is_of_a_query(self, found: Change, typed: Sequence[Change]) -> bool:
        """Return whether it says no more than how the results of an asset's two queries differ."""
        is_rewritten = found in typed and found.asset in self.patch.replaced
        return is_rewritten and found.aspect not in (Aspect.UNKNOWN, Aspect.FAILS)

    def _renamed(self, gone: list[AssetKey], new: list[AssetKey]) -> dict[AssetKey, AssetKey]:
        """Return the new name of each table that goes while one with the same columns and query comes."""

        def by_content(side: Snapshot, keys: list[AssetKey]) -> dict[object, AssetKey]:
            found = defaultdict(list)
            for key in (key for key in keys if side.assets[key].columns):
                shape = (column[:2] for column in side.assets[key].columns)
                found[key.kind, self.queries.digest_of(key, side), *shape].append(key)
            return {content: its[0] for content, its in found.items() if len(its) == 1}

        before, after = (by_content(self.base, gone), by_content(self.head, new)) if gone and new else ({}, {})
        return {key: after[content] for content, key in before.items() if content in after}

    def _removed(self, key: AssetKey, new_name: AssetKey | None) -> Iterator[Change]:
        self._replace(key)
        asset = self.base.assets[key]
        # An ephemeral model was never a table, and a query or script is only named after its file.
        if not new_name and asset.attributes.get("type") != "ephemeral":
            yield change(ChangeKind.DROP, asset)
        elif new_name and asset.attributes.get("type") not in ("query", "script", "ephemeral"):
            yield change(ChangeKind.RENAME, asset, to=new_name.name)

    def _added(self, key: AssetKey, is_renamed: bool) -> Iterator[Change]:
        asset = self.head.assets[key]
        self.patch.added.append(asset)
        self._replace(key)
        if any(gap.unbounded or key.kind == AssetKind.PROCESS for gap in self.head.gaps[key]):
            yield self._unreadable(asset)
        elif not is_renamed:
            yield change(ChangeKind.ADD, asset)
            yield from failures.of_new_code(key, self.base, self.head)

    def _edited(self, key: AssetKey) -> Iterator[Change]:
        before, after = self.base.assets[key], self.head.assets[key]
        yield from definitions.changes(before, after)
        if before.attributes.get("contract") != after.attributes.get("contract"):
            self.patch.contracts[key] = after.attributes.get("contract")
        is_derived = bool(self.base.processes[key] or self.head.processes[key])
        # What an unedited query gains or loses through a * is a consequence, and no change.
        has_own_columns = not is_derived or bool(self.base.writes(key)) or table_facts.is_reshaped(before, after)
        if self.base.code(key) != self.head.code(key):
            yield from failures.of_new_code(key, self.base, self.head)
        if rewrite := self.queries.rewrite(key):
            self._replace(key)
            for name in self.queries.newly_ungrouped(key):
                yield change(ChangeKind.REDEFINE, before, None, f"{name} is not in its GROUP BY", Aspect.UNKNOWN)
            rewritten = list(self._rewritten(before, after, rewrite, has_own_columns))
            yield from (*rewritten, *failures.against_contract(rewritten, after))
        elif has_own_columns:
            yield from columns.of_table(before, after)
            if any(each.binding and each.binding.positional for each in self.head.processes[key]):
                yield from columns.shifted(before, after)

    def _facts(self, key: AssetKey, new_key: AssetKey, edits: Sequence[Change] = ()) -> Iterator[Change]:
        """A table that a script only empties or alters is on one side alone when it starts or stops doing so."""
        bare = Asset(key, defined=False)
        is_written = any(each.binding is None or each.binding.modifies for each in self.head.processes[new_key])
        return table_facts.changes(self.in_base.get(key, bare), self.in_head.get(new_key, bare), edits, is_written)

    def _rewritten(self, before: Asset, after: Asset, rewrite: Rewrite, has_own_columns: bool) -> Iterator[Change]:
        key, sides = before.key, (self.base, self.head)
        is_unreadable = any(each.binding is None and each.code for side in sides for each in side.processes[key])
        is_equal = not (rewrite.before or rewrite.after)
        if is_unreadable:
            yield self._unreadable(before)
        reshaped = list(columns.of_table(before, after)) if has_own_columns or is_unreadable else []
        found = [] if is_unreadable or is_equal else list(rewrite.changes(before, after, not has_own_columns))
        yield from columns.with_their_load(reshaped, found, is_only_load=len(self.head.processes[key]) == 1)
        if is_equal and len(self.base.writes(key)) != len(self.head.writes(key)):
            # One more file has the same statement, or one fewer.
            yield change(ChangeKind.REGRAIN, before, aspect=Aspect.ACCUMULATION)

    def _unreadable(self, asset: Asset) -> Change:
        gaps = [*self.head.gaps[asset.key], *self.base.gaps[asset.key]]
        why = f"Weir cannot read it: {gaps[0].reason.headline}" if gaps else ""
        return change(
            ChangeKind.REDEFINE, asset, None, why, Aspect.UNKNOWN, self.queries.digest_of(asset.key, self.head)
        )

    def _replace(self, key: AssetKey) -> None:
        """Put the head's statements in the patch. All that can still break them is a lost name that they kept."""
        self.patch.replaced[key] = sorted({process.name for process in self.base.processes[key]})
        self.patch.edges += self.head.edges[key]
        self.patch.gaps += self.head.gaps[key]
        for process in self.head.processes[key]:
            kept = failures.lost_columns(process, self.base, self.head)
            binding = Binding(tuple(Name(column, ((table, column),)) for table, column in kept))
            self.patch.processes.append(process._replace(code="", clauses=(), binding=binding))

    def _note_diff(self, key: AssetKey) -> None:
        asset = self.head.assets.get(key) or self.base.assets.get(key) or Asset(key, path=key.name)
        written = self.pair.sources.get(key) or ("", "")
        if written[0] == written[1]:
            written = (self.base.shown(key), self.head.shown(key))
        lines = list(difflib.unified_diff(written[0].splitlines(), written[1].splitlines(), lineterm=""))[2:]
        if lines:
            cut = [f"… and {len(lines) - _LONGEST_DIFF:,} more lines"] if len(lines) > _LONGEST_DIFF else []
            text = "\n".join([*lines[:_LONGEST_DIFF], *cut])
            self.patch.diffs.append(
                {"asset": key.name, "label": asset.label or key.name, "path": asset.path, "diff": text}
            )


def _filing(asset: Asset) -> tuple[object, ...]:
    """Return all that can decide the asset's owner and criticality, apart from its name."""
    return asset.path, asset.tags, asset.owner, asset.criticality
