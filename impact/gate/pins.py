"""Owners and ratings that a request takes over, so that filing again does not get round a review."""

from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from impact.models import ChangeRequest
from impact.states import UNDER_REVIEW, State

REMEMBERED = timedelta(days=30)


def inherited_pins(request: ChangeRequest) -> dict[str, list[str | None]]:
    """From its writers' earlier requests on the same assets that are undecided or were lately withdrawn."""
    undecided = Q(state__in=UNDER_REVIEW) | Q(state=State.WITHDRAWN, events__at__gte=timezone.now() - REMEMBERED)
    theirs = ChangeRequest.objects.filter(undecided, writers__in=request.writers.all(), pk__lt=request.pk)
    earlier = ChangeRequest.objects.filter(pk__in=theirs.values("pk"), environment=request.environment)
    assets, pins = _assets(request.changes), {}
    # The oldest comes last, and wins.
    for changes, pinned in earlier.order_by("-pk").values_list("changes", "pinned"):
        if assets & _assets(changes):
            pins.update(pinned)
    return pins


def _assets(changes: list[dict[str, Any]]) -> set[tuple[str, str]]:
    return {(change["namespace"], change["asset"]) for change in changes}
