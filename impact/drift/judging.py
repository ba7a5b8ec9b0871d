"""What one shipment changed, and what each change affects on the graph as it was just before."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from itertools import starmap
from typing import Any

from accounts.errors import BadInput
from impact.diff.ownership import ownership_changes, refiling
from impact.drift import imports, schemas
from impact.drift.matching import is_same
from impact.gate.ownership import StoredOwnership
from impact.models.drift import ShippedChange
from impact.rules.assessment import SAFE, Finding, assess
from impact.rules.changes import Change, ChangeKind
from impact.rules.patch import MergedGraph
from impact.rules.routing import passes_by_itself
from impact.rules.seeds import dialect_of
from lineage.graph import Node
from lineage.models import Shipment
from lineage.sql import types
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey


class Shipped:
    def __init__(self, shipment: Shipment) -> None:
        self.shipment, self.is_drift = shipment, shipment.project_id is None
        source: Any = schemas if self.is_drift else imports
        difference = source.difference(shipment)
        before = source.graph_before(shipment)
        ownership_of = StoredOwnership(before)
        handed_over = ownership_changes(difference.refiled, ownership_of)
        self.changes: list[Change] = [*difference.changes, *handed_over]
        # An import comes without CODEOWNERS, so a move that is no change here may still be one that was approved.
        moves = {each.asset: each for each in (*starmap(refiling, difference.refiled), *handed_over)}
        self._happened = [*difference.changes, *moves.values()]
        self.diffs: dict[str, str] = {each["asset"]: each["diff"] for each in difference.patch.diffs}
        if self.is_drift:
            self._table = schemas.table_before(shipment)
            difference.patch.unimported.append(self._table)
        self._before, self.now = MergedGraph(before, difference.patch), StoredGraph()
        self.nodes: dict[AssetKey, Node] = dict(self._before.nodes({each.asset for each in self.changes}))
        self.now.ids_of({each.asset for each in self._happened})
        # The catalog has the new owner by now, but it is the former one who was not asked.
        for old, _ in difference.refiled:
            if old.key in self.nodes and moves[old.key].to:
                self.nodes[old.key] = self.nodes[old.key]._replace(owner=ownership_of(old).owner)

    def table(self, key: AssetKey) -> int | None:
        """The same under any of its names."""
        return next(iter(self.now.ids_of([key])), None)

    def dialect(self, key: AssetKey) -> str:
        return dialect_of(self.nodes[key].asset) if key in self.nodes else "ansi"

    @cached_property
    def by_table(self) -> dict[int | None, list[Change]]:
        found = defaultdict(list)
        for each in self._happened:
            found[self.table(each.asset)].append(each)
        return dict(found)

    def harmless(self) -> set[Change]:
        """Additions and widenings that would have passed by themselves."""
        if self.is_drift:
            was, dialect = {each.name: each.type for each in self._table.columns}, dialect_of(self._table)
            return {
                each
                for each in self.changes
                if each.kind == ChangeKind.ADD
                or (each.kind == ChangeKind.RETYPE and types.widens(was[each.column or ""], each.to, dialect))
            }
        mild = [each for each in self.changes if each.kind in (ChangeKind.ADD, ChangeKind.RETYPE)]
        return set(mild) if self._pass(mild) else {each for each in mild if self._pass([each])}

    def are_safe(self, changes: list[Change]) -> bool:
        with suppress(BadInput):
            return bool(assess(changes, self._before)["verdict"] == SAFE)
        return False

    def findings(self, changes: list[Change]) -> dict[Change, list[Finding]]:
        known = [each for each in changes if each.asset in self.nodes]
        found: dict[Change, list[Finding]] = defaultdict(list)
        for finding in assess(known, self._before)["findings"] if known else ():
            for position in finding["changes"]:
                if position < len(known):
                    found[known[position]].append(finding)
        return found

    def repeated(self) -> set[Change]:
        """Those that an import or events have reported already."""
        rows = ShippedChange.objects.filter(asset__in=self.now.under_any_name([pk for pk in self.by_table if pk]))
        latest, listed = {}, defaultdict(list)
        for row in rows.select_related("shipment").defer("diff", "affected").order_by("pk"):
            earlier = Change.from_json(row.change)
            place = self.now.groups.first(row.asset_id), (earlier.column or "").lower()
            latest[place] = [earlier] if self.is_drift or row.shipment.project_id is None else []
            # Two jobs that write different columns of one table would be listed with every run.
            if self.is_drift and row.standing == ShippedChange.Standing.UNAPPROVED and not row.acknowledged_at:
                listed[place].append(earlier)
        found = {
            each
            for each in self.changes
            for place in [(self.table(each.asset) or 0, (each.column or "").lower())]
            for earlier in (*latest.get(place, ()), *listed[place])
            if is_same(earlier, each, self.dialect(each.asset), by_hand=True)
        }
        if self.is_drift:
            found |= schemas.follows_an_import(self.shipment, self.changes, dialect_of(self._table))
        return found

    def _pass(self, changes: list[Change]) -> bool:
        with suppress(BadInput):
            return not changes or passes_by_itself(assess(changes, self._before))
        return False
