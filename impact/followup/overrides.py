"""Who reviews an override after the fact."""

from django.db.models import QuerySet

from accounts.models import User
from impact.deciders import Roster
from impact.models import ChangeRequest, Review
from impact.models.followup import OverrideReview
from impact.states import ReviewState


def listed() -> QuerySet[OverrideReview]:
    found = OverrideReview.objects.select_related("request", "override__user", "finding")
    found = found.defer("request__assessment", "request__subgraph", "request__pinned", "request__patch")
    return found.prefetch_related("passed_over__team", "request__writers").order_by("-pk")


def open_review(request: ChangeRequest) -> OverrideReview:
    """Of the request's latest override."""
    override = request.events.filter(detail__decision="override").latest("pk")
    review, is_new = OverrideReview.objects.get_or_create(request=request, override=override)
    if is_new:
        review.passed_over.set(request.current_reviews().filter(state__in=(ReviewState.PENDING, ReviewState.BLOCKED)))
    return review


def reviewers(review: OverrideReview, roster: Roster) -> dict[User, User | None]:
    """The teams passed over, or else the stewards. Each comes with whom they stand in for, if anyone."""
    involved = [*review.request.writers.all(), *filter(None, [review.override.user])]
    found: dict[User, User | None] = {}
    for seat in list(review.passed_over.all()) or [Review(team=roster.fallback)]:
        seat.request = review.request
        for user in roster.deciders(seat, involved):
            person = roster.in_place_of(user, seat, involved)
            if user not in found or person is None:
                found[user] = person
    return found


def waiting_for(user: User, roster: Roster) -> list[OverrideReview]:
    return [each for each in listed().filter(state=OverrideReview.OPEN) if user in reviewers(each, roster)]
