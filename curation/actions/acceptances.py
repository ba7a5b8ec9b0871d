"""Stewards accept gaps and conflicts for a while, bound gaps, and take either back."""

from collections.abc import Collection, Sequence
from datetime import date

from django.db import transaction
from django.utils import timezone

from accounts.access import Actor, actor_name, audit, require
from accounts.errors import BadInput, Conflict
from accounts.roles import Right
from curation.queue.gaps import Entry, ranked
from curation.queue.outline import Outline
from lineage import names
from lineage.gap_list import as_gap, identified_gaps
from lineage.models import Acceptance
from lineage.store import ownership
from lineage.store.bulk import among
from lineage.store.conflicts import conflicts_in
from lineage.store.graph import StoredGraph
from lineage.wording import counted

LONGEST_REASON = 1000
MOST_TABLES = 500


@transaction.atomic
def accept(
    actor: Actor, environment: str, ids: Collection[str], reason: str, until: date, tables: Sequence[str] | None = None
) -> list[Acceptance]:
    """With `tables`, it bounds the gaps to those.

    An acceptance that still holds is replaced. Its bounds are kept unless `tables` is given, so that renewing many
    at once makes nothing safe that was unknown.
    """
    require(actor, Right.CURATE)
    reason, now = reason.strip(), timezone.now()
    if not ids:
        raise BadInput("Tick at least one gap or conflict.")
    if not 0 < len(reason) <= LONGEST_REASON:
        raise BadInput(f"Say why this may stand, in up to {LONGEST_REASON:,} characters.")
    if until < now.date():
        raise BadInput(f"{until} has passed. Give the last day on which this is to hold.")
    ownership.lock_graph()
    graph = StoredGraph(environment)
    entries = _standing(graph, set(ids))
    if tables and not all(each.can_be_bounded for each in entries):
        raise BadInput("Only a statement whose inputs cannot be guessed can be bounded. Leave out the tables.")
    bounds = _tables(tables or (), graph)
    graph.ids_of([each.asset.key for each in entries if each.asset])
    replaced = Acceptance.objects.filter(pk__in=among(each.acceptance.pk for each in entries if each.acceptance))
    replaced.update(withdrawn_by=actor_name(actor), withdrawn_at=now)
    accepted = Acceptance.objects.bulk_create(
        Acceptance(
            environment=environment,
            gap=each.id,
            asset_id=graph.ids[each.asset.key] if each.asset else None,
            gap_reason=each.gap.reason,
            detail=each.gap.detail,
            unbounded=each.gap.unbounded,
            tables=each.acceptance.tables if each.acceptance and tables is None else bounds,
            reason=reason,
            until=until,
            accepted_by=actor_name(actor),
            accepted_at=now,
        )
        for each in entries
    )
    subject = names.listing(list(dict.fromkeys(each.asset.label if each.asset else environment for each in entries)))
    said = {"reason": reason, "until": until.isoformat(), "tables": [each["name"] for each in bounds]}
    action = "bounded gaps" if bounds else "accepted gaps"
    audit(actor, action, subject, environment=environment, gaps=len(accepted), **said)
    _announce(environment, accepted)
    return accepted


@transaction.atomic
def withdraw(actor: Actor, environment: str, ids: Collection[str]) -> int:
    """Takes back what holds for these gaps, which returns them to the queue."""
    require(actor, Right.CURATE)
    if not ids:
        raise BadInput("Tick at least one gap or conflict.")
    ownership.lock_graph()
    wanted, holding = set(ids), Acceptance.objects.holding(environment).select_related("asset")
    if not (found := [each for each in holding if each.gap in wanted]):
        raise Conflict("There is no acceptance to withdraw: it was never given, has lapsed, or was withdrawn.")
    rows = Acceptance.objects.filter(pk__in=among(each.pk for each in found))
    rows.update(withdrawn_by=actor_name(actor), withdrawn_at=timezone.now())
    subject = names.listing(list(dict.fromkeys(str(each.asset or environment) for each in found)))
    audit(actor, "withdrew acceptances", subject, environment=environment, gaps=len(found))
    _announce(environment, found)
    return len(found)


@transaction.atomic
def withdraw_one(actor: Actor, acceptance: Acceptance) -> None:
    """Never the later one that has replaced it."""
    require(actor, Right.CURATE)
    ownership.lock_graph()
    acceptance.refresh_from_db()
    if acceptance.state != "holding":
        raise Conflict(f"This acceptance is already {acceptance.state}.")
    withdraw(actor, acceptance.environment, [acceptance.gap])


def announce_lapsed() -> None:
    """Has open requests looked at again once an unbounded gap is back. With nothing due it is one indexed read."""
    due = Acceptance.objects.filter(
        unbounded=True, lapse_announced=False, withdrawn_at=None, until__lt=timezone.now().date()
    )
    if not due.exists():
        return
    with transaction.atomic():
        ownership.lock_graph()
        for environment in set(due.values_list("environment", flat=True)):
            ownership.announce_change(environment)
        due.update(lapse_announced=True)


def _standing(graph: StoredGraph, ids: set[str]) -> list[Entry]:
    found = [each for each in identified_gaps(graph) if each.id in ids]
    if rest := ids - {each.id for each in found}:
        # A curated edge that is confirmed is no gap, but can be accepted like one.
        found += (as_gap(*each) for each in conflicts_in(graph).items() if each[0] in rest)
    if gone := ids - {each.id for each in found}:
        raise Conflict(
            f"Weir cannot find {counted(len(gone), 'gap')} in {graph.environment}: mended or changed meanwhile, "
            "perhaps. Nothing was accepted. Look at the list again."
        )
    return ranked(found, Outline(graph))


def _tables(typed: Sequence[str], graph: StoredGraph) -> list[dict[str, object]]:
    if len(typed) > MOST_TABLES:
        raise BadInput(f"Name at most {MOST_TABLES} tables.")
    keys = set()
    for text in typed:
        asset, column = names.find(text, graph)
        if column:
            raise BadInput(f"'{text}' names a column of {asset.key.reference}. A bound names whole tables.")
        keys.add(asset.key)
    return [{"id": graph.ids[key], "name": key.full_reference} for key in sorted(keys)]


def _announce(environment: str, acceptances: Collection[Acceptance]) -> None:
    # The others alter no assessment, so no request need be analysed again.
    if any(each.unbounded for each in acceptances):
        ownership.announce_change(environment)
