"""What a request still waits for, and what has moved since a team decided."""

from typing import Any

from accounts.actions.people import fallback_team
from impact.models import ChangeRequest, Review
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
    last = review.bases.select_related("decision").defer("content").order_by("-pk").first()
    if last is None or not request.shown_assessment:
        return None
    team, items = review.team.name, []
    if review.state == ReviewState.PENDING:
        items += moved_figures(Ledger(request), last.decision, team, fallback_team().name)
    if last.digest != review.digest:
        share = shares(request.shown_assessment, fallback_team().name).get(team, Share())
        items += moved(last.content, basis_of(share))
    elif not items:
        return None
    return {
        "team": team,
        "decision": last.decision.detail["decision"],
        "by": last.decision.actor,
        "at": last.decision.at,
        "items": items,
    }
