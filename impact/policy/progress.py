"""What a request still waits for, and what has moved since a team decided."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from accounts.actions.people import fallback_team
from impact.models import ChangeRequest, Review
from impact.models.policy import DecisionBasis
from impact.rules.movement import basis_of, moved
from impact.rules.routing import Share, shares
from impact.states import UNDER_REVIEW, ReviewState
from impact.testing.figures import moved_figures
from impact.testing.ledger import Ledger, in_phrases
from lineage.wording import joined


def waiting_for(request: ChangeRequest, reviews: list[Review], ledger: Ledger) -> list[str]:
    """Each completes "It waits for"."""
    if request.state not in UNDER_REVIEW:
        return []
    if not request.is_analysed:
        return ["the analysis"]
    pending = [each for each in reviews if each.state == ReviewState.PENDING]
    single = [each.team.name for each in pending if each.approvals_needed == 1]
    return [
        *(f"{each.team} to lift its block" for each in reviews if each.state == ReviewState.BLOCKED),
        *([f"a decision from {joined(single)}"] if single else []),
        *(_approvals(each) for each in pending if each.approvals_needed > 1),
        *in_phrases(ledger.holding()),
    ]


def _approvals(review: Review) -> str:
    return f"{review.approvals_needed} approvals from {review.team} ({len(review.approvals)} given)"


def moved_since_deciding(request: ChangeRequest, review: Review) -> dict[str, Any] | None:
    return Movements(request).of(review)


class Movements:
    """What all the reviews of a request have in common is read once, as it may have many."""

    def __init__(self, request: ChangeRequest) -> None:
        self._request = request
        bases = DecisionBasis.objects.filter(review__request=request).select_related("decision").defer("content")
        self._last = {each.review_id: each for each in bases.order_by("pk")}

    def of(self, review: Review) -> dict[str, Any] | None:
        last = self._last.get(review.pk)
        if last is None or not self._request.shown_assessment:
            return None
        team, items = review.team.name, []
        if review.state == ReviewState.PENDING:
            items += moved_figures(self._ledger, last.decision, team, self._fallback)
        if last.digest != review.digest:
            items += moved(last.content, basis_of(self._shares.get(team, Share())))
        elif not items:
            return None
        return {
            "team": team,
            "decision": last.decision.detail["decision"],
            "by": last.decision.actor,
            "at": last.decision.at,
            "items": items,
        }

    @cached_property
    def _fallback(self) -> str:
        return fallback_team().name

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._request)

    @cached_property
    def _shares(self) -> Mapping[str, Share]:
        return shares(self._request.assessment, self._fallback)
