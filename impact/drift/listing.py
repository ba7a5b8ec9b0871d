"""The changes that shipped without approval."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from accounts.access import actor_name
from accounts.errors import BadInput
from impact.models.drift import ShippedChange
from lineage.models import Shipment

STATES = ("open", "acknowledged", "all")


def listed(state: str = "all", shipment: str = "") -> QuerySet[ShippedChange]:
    """Newest first."""
    if state not in STATES:
        raise BadInput(f"The state is one of: {', '.join(STATES)}.")
    if shipment and not (shipment.isascii() and shipment.isdecimal() and len(shipment) < 10):
        raise BadInput("A shipment is given by its number.")
    rows = ShippedChange.objects.filter(standing=ShippedChange.Standing.UNAPPROVED).order_by("-shipment", "pk")
    rows = rows if state == "all" else rows.filter(acknowledged_at__isnull=state == "open")
    rows = rows.filter(shipment=int(shipment)) if shipment else rows
    related = (f"shipment__{name}" for name in ("project", "upload__user", "job", "asset"))
    rows = rows.select_related("owner", "acknowledged_by", *related)
    return rows.defer("shipment__project__memos", "shipment__upload__report", "shipment__job__facets")


def uncompared() -> dict[str, Any]:
    """What the list does not speak for."""
    failed = Shipment.objects.exclude(error="").order_by("-pk")[:20]
    return {
        "waiting": Shipment.objects.filter(is_reconciled=False).count(),
        "failed": [f"{each}: {each.error}" for each in failed],
    }


def shipped_without_approval(since: datetime | None, until: datetime | None) -> Iterable[dict[str, Any]]:
    """Oldest first, by when Weir learnt of them: from `since` up to, and without, `until`."""
    ends = {"shipment__recorded_at__gte": since, "shipment__recorded_at__lt": until}
    rows = listed().filter(**{lookup: moment for lookup, moment in ends.items() if moment})
    return map(as_json, rows.order_by("pk").iterator())


def as_json(row: ShippedChange) -> dict[str, Any]:
    shipment = row.shipment
    return {
        "id": row.pk,
        **{name: row.change[name] for name in ("summary", "kind", "namespace", "asset", "column", "to")},
        "owner": row.owner and row.owner.name,
        "shipment": shipment.pk,
        "shipped_with": str(shipment),
        "shipped_at": shipment.valid_from.isoformat(),
        "recorded_at": shipment.recorded_at.isoformat(),
        "import": shipment.upload_id,
        "project": shipment.project and shipment.project.name,
        "imported_by": shipment.upload and actor_name(shipment.upload.user),
        "job": shipment.job and shipment.job.name,
        "revision": shipment.revision,
        "diff": row.diff,
        "affected_count": row.affected_count,
        "affected": row.affected,
        "open_requests": row.open_requests,
        "acknowledged_by": row.acknowledged_by and row.acknowledged_by.email,
        "acknowledged_at": row.acknowledged_at and row.acknowledged_at.isoformat(),
        "comment": row.comment,
        "proposal": row.proposal_id,
    }
