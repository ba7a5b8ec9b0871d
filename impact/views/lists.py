"""The inbox, and the list of all change requests."""

from datetime import date

from django.db.models import Prefetch, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from accounts.access import SignedIn
from accounts.pages import page_of
from accounts.roles import Right
from curation.edges.reviewers import waiting_for
from curation.metadata.reviews import due
from impact.deciders import Roster
from impact.followup import overrides
from impact.followup.deadlines import earliest_deadline
from impact.incidents.listing import concerning
from impact.models import ChangeRequest, Review
from impact.states import CLEARED, OPEN, UNDER_REVIEW, ReviewState, State
from lineage.models import Asset
from lineage.vocabulary import DEFAULT_ENVIRONMENT

_RECENT = 5


def _listed() -> QuerySet[ChangeRequest]:
    reviews = Review.objects.filter(is_current=True).select_related("team").order_by("team__key")
    found = ChangeRequest.objects.defer("assessment", "subgraph", "pinned").select_related("author")
    return found.prefetch_related(Prefetch("reviews", reviews)).order_by("-pk")


def inbox(request: SignedIn) -> HttpResponse:
    roster, user = Roster(), request.user
    under_review = _listed().filter(state__in=UNDER_REVIEW).prefetch_related("writers").order_by("deadline", "pk")

    def mine(change: ChangeRequest, state: ReviewState) -> list[Review]:
        return [r for r in change.reviews.all() if r.state == state and user in roster.awaited(r, change.writers.all())]

    waiting = [change for change in under_review if mine(change, ReviewState.PENDING)]
    blocking = [change for change in under_review if mine(change, ReviewState.BLOCKED)]
    for change in waiting:
        # The list shows the reader's own deadline.
        change.deadline = earliest_deadline(mine(change, ReviewState.PENDING))
    waiting.sort(key=lambda change: change.deadline or date.max)
    others = _listed().exclude(state=State.DRAFT).exclude(author=user)
    context = {
        "waiting": waiting,
        "blocking": blocking,
        "incidents": concerning(user),
        "overrides": overrides.waiting_for(user, roster),
        "edges": waiting_for(user),
        "open_values": due(DEFAULT_ENVIRONMENT).values("asset", "column").distinct().count()
        if user.may(Right.CURATE)
        else 0,
        "mine": _listed().filter(author=user, state__in=(*OPEN, *CLEARED))[: 4 * _RECENT],
        "recent": others.exclude(pk__in=[change.pk for change in (*waiting, *blocking)])[:_RECENT],
        "catalog_is_empty": not Asset.objects.exists(),
    }
    return render(request, "impact/inbox.html", context)


def changes(request: SignedIn) -> HttpResponse:
    found = _listed().filter(title__icontains=request.GET.get("q", "").strip())
    if state := request.GET.get("state"):
        found = found.filter(state=State.parse(state))
    return render(request, "impact/changes.html", {"page": page_of(request, found), "states": list(State)})


def touching_asset(request: SignedIn, pk: int) -> HttpResponse:
    """A fragment for the asset's page."""
    key = get_object_or_404(Asset, pk=pk).key
    reached = ChangeRequest.objects.filter(state__in=UNDER_REVIEW).values_list("pk", "subgraph__assets")
    ids = [pk for pk, assets in reached if key in ((a["namespace"], a["name"], a["kind"]) for a in assets or ())]
    return render(request, "impact/touching.html", {"changes": _listed().filter(pk__in=ids)})
