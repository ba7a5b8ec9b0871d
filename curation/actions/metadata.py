"""What stewards decide about metadata: a value, an open review, a stricter rule."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction

from accounts.access import Actor, audit, require
from accounts.errors import BadInput, Conflict
from accounts.models import User
from accounts.roles import Right
from curation.metadata.lookup import Lookup
from curation.models.metadata import OpenValue
from curation.propagation import descriptive, scales, table
from curation.propagation.values import Port, State, Value
from lineage import governance, names
from lineage.actions.owners import set_values
from lineage.governance import PROTECTIVE, WHOLE, Field
from lineage.models import Ruling, Tightening
from lineage.readers.metadata import Entry
from lineage.store import ownership
from lineage.store.graph import StoredGraph
from lineage.vocabulary import Sensitivity
from lineage.wording import joined

MAX_VALUE = 10_000
MAX_AT_ONCE = 200


class Verdict(NamedTuple):
    port: Port
    field: Field
    value: str | None = None
    """None accepts the value that stands. An empty one withdraws what a steward set."""
    reason: str = ""
    basis: str | None = None
    """What the steward was shown, if they were shown anything."""

    @classmethod
    def named(
        cls, graph: StoredGraph, asset: str, field: str, value: str | None, reason: str, basis: str | None = None
    ) -> "Verdict":
        found, column = names.find(asset, graph)
        return cls(Port(found.key, column or WHOLE), Field.parse(field), value, reason, basis)

    @property
    def subject(self) -> str:
        return ".".join(filter(None, (self.port.asset.reference, self.port.column)))


@transaction.atomic
def decide(steward: User, environment: str, verdicts: Sequence[Verdict]) -> None:
    """Takes a person, as only a named steward lowers a sensitivity."""
    require(steward, Right.CURATE)
    if not 1 <= len(verdicts) <= MAX_AT_ONCE:
        raise BadInput(f"Choose 1 to {MAX_AT_ONCE} values.")
    ownership.lock_graph()
    before = Lookup(StoredGraph(environment))
    before.load({each.port.asset for each in verdicts})
    standing = {each: before.fields(each.port).get(each.field) for each in verdicts}
    settings = {each: _to_set(each, standing[each]) for each in verdicts}
    entries = [Entry(*each.port, each.field, value) for each, value in settings.items() if value is not None]
    if entries:
        set_values(steward, entries)
    after = Lookup(StoredGraph(environment), is_fresh=True) if entries else before
    after.load({each.port.asset for each in verdicts})
    for verdict in verdicts:
        _record(steward, verdict, standing[verdict], after)
    ownership.announce_change(environment)


def _to_set(verdict: Verdict, standing: Value | None) -> str | None:
    """Accepting an inherited value sets nothing, so that it goes on following its source."""
    field, value = verdict.field, verdict.value and verdict.value.strip()
    if field not in governance.SETTABLE or (field in governance.OF_AN_ASSET and verdict.port.column != WHOLE):
        raise BadInput(f"{field.label.capitalize()} cannot be set on {verdict.subject}.")
    if max(len(value or ""), len(verdict.reason)) > MAX_VALUE:
        raise BadInput(f"A value or a reason may be {MAX_VALUE:,} characters at most.")
    if verdict.basis is not None and verdict.basis != (standing.basis if standing else ""):
        raise Conflict(f"What reaches {verdict.subject} has changed since you looked. Read it again, then decide.")
    if value and field == Field.SENSITIVITY:
        value = Sensitivity.parse(value).value
    if value is None and not (standing and standing.is_open):
        raise Conflict(f"The {field.label} of {verdict.subject} is not waiting for a decision.")
    if standing is None or value == "":
        return value
    if standing.rule.startswith(descriptive.HASH_RULE) and (missing := descriptive.unstated(value or "")):
        raise BadInput(f"{verdict.subject} is a hash, so its description must state {joined(missing)}.")
    if value is None and standing.state == State.CONFLICT and standing.value is None:
        raise BadInput(f"Weir has no {field.label} to offer for {verdict.subject}. Write one, or '{scales.NONE}'.")
    lowers = value and field in PROTECTIVE and not scales.covers(field, scales.spelt(field, value), standing.value)
    if lowers and not verdict.reason.strip():
        raise BadInput(f"Say why {verdict.subject} needs less protection than '{standing.value}'.")
    if value in (None, standing.value):
        return None if standing.state == State.NEEDS_REVIEW else standing.value
    return value


def _record(steward: User, verdict: Verdict, before: Value | None, lookup: Lookup) -> None:
    graph, (key, column) = lookup.graph, verdict.port
    now = lookup.fields(verdict.port).get(verdict.field)
    place = {"environment": graph.environment, "column": column, "field": verdict.field}
    Ruling.objects.filter(**place, asset__in=graph.under_any_name(graph.ids_of([key]))).delete()
    if verdict.value != "" and now and now.basis:
        said = {"basis": now.basis, "reason": verdict.reason.strip(), "decided_by": steward.email}
        Ruling.objects.create(**place, **said, asset_id=graph.ids[key], is_confirmed=True)
        # The list must not offer it again before the task has run.
        OpenValue.objects.filter(**place, asset=graph.ids[key]).delete()
    detail = {"before": before and before.value, "state": before and before.state, "after": verdict.value}
    audit(steward, f"decided {verdict.field}", verdict.subject, reason=verdict.reason.strip(), **detail)


@transaction.atomic
def tighten(actor: Actor, cells: Sequence[tuple[str, str, str]]) -> int:
    """Each is a transformation, a field and an outcome; the usual outcome ends a tightening. Returns how many moved."""
    require(actor, Right.CURATE)
    ownership.lock_graph()
    rules, changed = table.Rules(StoredGraph().tightenings()), 0
    for step, field, outcome in {cell[:2]: cell for cell in (table.checked_cell(*each) for each in cells)}.values():
        if outcome != rules.outcome(step, field):
            Tightening.objects.filter(transformation=step, field=field).delete()
            if outcome != table.usual(step, field):
                Tightening.objects.create(transformation=step, field=field, outcome=outcome)
            audit(
                actor,
                "changed a propagation rule",
                f"{step}: {field}",
                before=rules.outcome(step, field),
                after=outcome,
            )
            changed += 1
    if changed:
        ownership.announce_change()
    return changed
