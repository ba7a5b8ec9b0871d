"""Holds what reached production against what was approved."""

import logging
from collections import defaultdict
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from django.db import OperationalError, transaction
from django.db.models import Exists, OuterRef, Q
from django.urls import reverse
from django.utils import timezone

from accounts import outbox
from accounts.actions.people import fallback_team
from accounts.address import absolute
from accounts.channels.events import emit
from accounts.errors import BadInput
from accounts.models import AuditEntry, Team
from accounts.queue import claims
from accounts.roles import UserRole
from impact.actions.classes import apply_classes
from impact.actions.outcomes import locked, move_to
from impact.deciders import Roster
from impact.drift.matching import digest_of, fulfilling, is_vague, needs_no_import
from impact.gate.standing import would_pass_if_safe
from impact.models import ChangeRequest, Event, Turn
from impact.models.drift import Fulfilment, ShippedChange
from impact.rules.assessment import Finding
from impact.rules.changes import Change
from impact.rules.signals import Effect
from impact.states import CLEARED, UNDER_REVIEW, Origin, State
from lineage.models import Job, Shipment
from lineage.store.turns import turn
from lineage.vocabulary import DEFAULT_ENVIRONMENT
from lineage.wording import counted

if TYPE_CHECKING:
    from impact.drift.judging import Shipped

Standing = ShippedChange.Standing
_LEASE = timedelta(minutes=5)
_MAX_ATTEMPTS = 3
_WAIT_FOR_JOBS = timedelta(seconds=60)
# An author may mark a request as deployed before the import that shows it.
_MARKED_AHEAD = timedelta(days=7)
_MOST_SHOWN = 20
_OF_A_FINDING = ("asset", "namespace", "kind", "label", "effect", "owner", "criticality", "why")
logger = logging.getLogger(__name__)


def reconcile_pending() -> None:
    """In order, as an approval goes to the first change that fits it."""
    waiting = Shipment.objects.filter(is_reconciled=False)
    # The job behind a schema is known only once its run has been worked out.
    is_early = Q(Exists(Job.objects.filter(is_outdated=True)), project=None)
    is_early &= Q(recorded_at__gt=timezone.now() - _WAIT_FOR_JOBS)
    for shipment in claims(waiting.exclude(Exists(waiting.filter(pk__lt=OuterRef("pk")))).exclude(is_early), _LEASE):
        try:
            if shipment.attempts > _MAX_ATTEMPTS:
                raise RuntimeError(f"The worker stopped {_MAX_ATTEMPTS} times.")
            _reconcile(shipment)
        except OperationalError:
            raise
        except BadInput as refusal:
            waiting.filter(pk=shipment.pk).update(is_reconciled=True, error=str(refusal))
        except Exception:
            logger.exception("Shipment %s could not be reconciled.", shipment.pk)
            error = "Weir failed to compare it. The server's log has the details."
            waiting.filter(pk=shipment.pk).update(is_reconciled=True, error=error)
    for request in ChangeRequest.objects.filter(state__in=CLEARED, after_the_fact__isnull=False):
        with turn(), transaction.atomic():
            if (request := locked(request)).state in CLEARED:
                _deploy(request, request.after_the_fact.get().shipment)


def _reconcile(shipment: Shipment) -> None:
    # Imported here, so that only a shipment pays for loading the SQL analyser.
    from impact.drift import judging, schemas

    if shipment.project_id is None and (run := schemas.last_writer(shipment)):
        shipment.job, shipment.revision = run.job, run.revision
    shipped = judging.Shipped(shipment)
    standings = dict.fromkeys(shipped.harmless(), Standing.HARMLESS)
    standings |= dict.fromkeys(shipped.repeated(), Standing.REPEATED)
    findings = shipped.findings([each for each in shipped.changes if each not in standings])
    with turn(), transaction.atomic():
        Turn.objects.select_for_update().get_or_create(pk=1)
        row = Shipment.objects.filter(pk=shipment.pk, is_reconciled=False)
        if not row.update(is_reconciled=True, job=shipment.job, revision=shipment.revision) or not shipped.by_table:
            return
        overtaken: dict[ChangeRequest, str] = {}
        pending: dict[Change, list[dict[str, Any]]] = defaultdict(list)
        repeats = {each for each, standing in standings.items() if standing == Standing.REPEATED}
        for request in _requests(shipment):
            state, is_approved = request.state, _was_approved(request, shipment)
            covered, is_safe, why_closed = _apply(request, shipped, is_approved, repeats)
            if why_closed:
                overtaken[request] = why_closed
            for change in covered:
                if is_approved:
                    standings[change] = Standing.APPROVED
                elif is_safe:
                    standings.setdefault(change, Standing.HARMLESS)
                else:
                    then = state if state in UNDER_REVIEW else State.IN_REVIEW
                    pending[change].append({"id": request.pk, "title": request.title, "state": then})
            if is_approved and shipped.is_drift:
                standings = dict.fromkeys(_passed_down(request, shipped), Standing.APPROVED) | standings
        teams = {team.name: team for team in Team.objects.all()}
        rows = [
            _row(shipped, each, standings.get(each), findings[each], pending[each], teams) for each in shipped.changes
        ]
        ShippedChange.objects.bulk_create(rows, batch_size=200)
        for request, why in overtaken.items():
            _close(request, shipment, why)
        _tell(shipment, [each for each in rows if each.standing == Standing.UNAPPROVED])


def _requests(shipment: Shipment) -> list[ChangeRequest]:
    lately = Event.objects.filter(request=OuterRef("pk"), at__gte=shipment.recorded_at - _MARKED_AHEAD)
    marked = Q(Exists(lately.filter(action__endswith="as deployed")), state=State.DEPLOYED)
    found = ChangeRequest.objects.filter(
        Q(state__in=(*CLEARED, *UNDER_REVIEW)) | marked,
        environment=DEFAULT_ENVIRONMENT,
        created_at__lte=shipment.recorded_at,
    )
    return list(found.defer("subgraph", "assessment", "codeowners").prefetch_related("fulfilments").order_by("pk"))


def _was_approved(request: ChangeRequest, shipment: Shipment) -> bool:
    """By the time that Weir learnt of the shipment."""
    first = request.records.filter(outcome__in=CLEARED).order_by("pk").values_list("frozen_at", flat=True).first()
    return request.state not in UNDER_REVIEW and (first is None or first <= shipment.recorded_at)


def _apply(
    request: ChangeRequest, shipped: "Shipped", is_approved: bool, repeats: set[Change]
) -> tuple[list[Change], bool, str]:
    """Uses up the request's changes that shipped, and moves it on.

    Returns what they cover, whether the gate let that pass as safe without an approval, and why its review is over,
    if it is.
    """
    shipment, asked = shipped.shipment, [Change.from_json(each) for each in request.changes]
    # A contract says in words what will change, as a person does.
    by_hand = request.patch is None or request.origin == Origin.CONTRACT_UPDATE
    used, covered, fresh = {each.digest for each in request.fulfilments.all()}, [], {}
    shipped.now.ids_of({each.asset for each in asked})
    for change in (each for each in asked if digest_of(each) not in used):
        there = [each for each in shipped.by_table.get(shipped.table(change.asset), ()) if each not in repeats]
        others = [each for each in asked if each.asset == change.asset] if there else []
        if there and (found := fulfilling(change, others, there, by_hand, shipped.dialect(there[0].asset))):
            covered += found
            # Other logic than it means may have shipped, so it is still to be decided.
            if is_approved or not is_vague(change, by_hand):
                fresh[digest_of(change)] = change
    covered = list(dict.fromkeys(covered))
    if not fresh:
        return covered, False, ""
    # Its own verdict may be from before a new consumer came, or from after the change shipped.
    is_safe = not is_approved and would_pass_if_safe(request) and shipped.are_safe(asked)
    Fulfilment.objects.bulk_create(Fulfilment(request=request, digest=each, shipment=shipment) for each in fresh)
    left = [each for each in asked if digest_of(each) not in {*used, *fresh} and not needs_no_import(each, by_hand)]
    is_stranded = any(not shipped.now.nodes([each.asset]) for each in fresh.values())
    if request.state in CLEARED and not left:
        _deploy(locked(request), shipment)
    else:
        how = "" if is_approved else ", which the gate let pass as safe" if is_safe else " before it was approved"
        what = f"saw {counted(len(fresh), 'change')} ship{how}"
        request.log(None, what, "\n".join([_where(shipment), *(each.clause for each in fresh.values())]))
    if request.state in UNDER_REVIEW and (is_stranded or not left):
        why = "Its changes have shipped." if not left else "An asset that it changes is gone. Propose the rest anew."
        return covered, is_safe, why
    return covered, is_safe, ""


def _close(request: ChangeRequest, shipment: Shipment, why: str) -> None:
    """It is only withdrawn if all that shipped of it was harmless, or was approved in another request."""
    rows = ShippedChange.objects.filter(
        shipment__in=Fulfilment.objects.filter(request=request).values("shipment"), standing=Standing.UNAPPROVED
    )
    if any(each["id"] == request.pk for named in rows.values_list("open_requests", flat=True) for each in named):
        request.log(None, "closed the request as shipped without approval", why)
        _audit("closed a change that shipped without approval", request, shipment)
        move_to(locked(request), State.SHIPPED_WITHOUT_APPROVAL)
    else:
        request.log(None, "withdrew the request", why)
        _audit("withdrew a change", request, shipment)
        move_to(locked(request), State.WITHDRAWN)


def _passed_down(request: ChangeRequest, shipped: "Shipped") -> list[Change]:
    """What its change does to a table further down that takes the column through `*`."""
    asked = {(each["kind"], (each["column"] or "").lower()) for each in request.changes}
    alike = [each for each in shipped.changes if (each.kind, (each.column or "").lower()) in asked]
    reached = {
        (finding["namespace"], finding["asset"], column.lower())
        for finding in ((request.assessment or {}).get("findings", ()) if alike else ())
        if finding["effect"] == Effect.CHANGES
        for column in finding["columns"]
    }
    return [each for each in alike if (*each.asset[:2], (each.column or "").lower()) in reached]


def _deploy(request: ChangeRequest, shipment: Shipment) -> None:
    request.log(None, "marked the change as deployed", _where(shipment), revision=shipment.revision)
    _audit("deployed a change", request, shipment)
    apply_classes(request.author, request)
    move_to(request, State.DEPLOYED)


def _where(shipment: Shipment) -> str:
    return f"Shipped with {shipment}{f', revision {shipment.revision}' if shipment.revision else ''}."


def _audit(action: str, subject: object, shipment: Shipment, **detail: Any) -> None:
    detail |= {"shipped_with": str(shipment), "revision": shipment.revision}
    AuditEntry.objects.create(actor="Weir", action=action, subject=str(subject), detail=detail)


def _row(
    shipped: "Shipped",
    change: Change,
    standing: Standing | None,
    findings: list[Finding],
    pending: list[dict[str, Any]],
    teams: dict[str, Team],
) -> ShippedChange:
    row = ShippedChange(shipment=shipped.shipment, asset_id=shipped.now.ids[change.asset], change=change.to_json())
    row.standing = standing or Standing.UNAPPROVED
    if standing is None:
        node = shipped.nodes.get(change.asset)
        row.owner = teams.get((node and node.owner) or "")
        row.diff, row.open_requests = shipped.diffs.get(change.asset.name, ""), pending
        row.affected_count = len(findings)
        row.affected = [{name: each[name] for name in _OF_A_FINDING} for each in findings[:_MOST_SHOWN]]
    return row


def _tell(shipment: Shipment, rows: list[ShippedChange]) -> None:
    if not rows:
        return
    _audit("found changes that shipped without approval", shipment, shipment, changes=len(rows))
    roster, by_team = Roster(), defaultdict(list)
    for row in rows:
        by_team[row.owner or fallback_team()].append(row)
    path = f"{reverse('shipped')}?shipment={shipment.pk}&state=all"
    for team, its in by_team.items():
        news = f"{counted(len(its), 'change')} to assets of {team} shipped without approval"
        lines = [f"{news}.", _where(shipment), *map(str, its[:_MOST_SHOWN])]
        lines += [f"… and {len(its) - _MOST_SHOWN:,} more."] if its[_MOST_SHOWN:] else []
        context = {"lines": lines, "url": absolute(path), "action": "See what shipped"}
        groups = (roster.members[team.pk], roster.with_role(UserRole.STEWARD), roster.with_role(UserRole.ADMIN))
        for user in next(filter(None, groups), []):
            outbox.send(user, news, "notice", context, once=f"shipped {shipment.pk} {team.pk}")
        changes = [{"id": each.pk, "summary": str(each)} for each in its[:_MOST_SHOWN]]
        data = {"revision": shipment.revision, "count": len(its), "changes": changes}
        emit("change.shipped_unapproved", f"{news}. {_where(shipment)}", path, [team], **data)
