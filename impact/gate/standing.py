"""Whether a request lets its pull request merge."""

from copy import copy
from typing import NamedTuple

from impact.models import ChangeRequest, Review
from impact.policy.progress import waiting_for
from impact.rules.assessment import SAFE
from impact.states import ABANDONED, CLEARED, ReviewState, State
from impact.testing.ledger import Ledger, in_phrases
from lineage.store.graph import graph_version
from lineage.wording import joined


class Standing(NamedTuple):
    passes: bool | None
    """None while that is not known yet."""
    summary: str


def standing(request: ChangeRequest) -> Standing:
    told = (request.shown_assessment or {}).get("told_instead") if request.state == State.APPROVED else None
    if told:
        return Standing(True, f"Approved. The author is in {joined(told)}, so no decision was needed there.")
    if request.state in (*CLEARED, State.DEPLOYED):
        return Standing(True, f"{State(request.state).label.capitalize()}.")
    if request.state in ABANDONED:
        return Standing(False, f"{State(request.state).label.capitalize()}.")
    if (assessment := request.shown_assessment) is None:
        return Standing(False, request.error) if request.error else Standing(None, "Working out what this affects.")
    reviews, ledger = list(request.current_reviews()), Ledger(request)
    blocked = [each for each in reviews if each.state == ReviewState.BLOCKED]
    pending = [each for each in reviews if each.state == ReviewState.PENDING]
    if blocking := [each.team.name for each in blocked if not each.is_advisory]:
        return Standing(False, f"Blocked by {joined(blocking)}.")
    is_advisory = _is_advisory(reviews, ledger)
    if request.hold and not is_advisory:
        return Standing(False, request.hold)
    tests = in_phrases(each for each in ledger.holding() if not each.terms.is_advisory)
    if assessment["verdict"] == SAFE and _only_owners_are_left(request, reviews, ledger):
        return Standing(True, request.summary)
    if awaited := [*(each.team.name for each in pending if not each.is_advisory), *tests]:
        return Standing(False, f"Waiting for {joined(awaited)}.")
    advice = waiting_for(request, reviews, ledger)
    # Approvals count only on the graph as it is now, but a policy that enforces nothing here needs none.
    is_current = request.analysed_graph == graph_version(request.environment)
    if (advice or request.hold) and (is_advisory or is_current):
        return Standing(
            True, f"Advisory: it may merge. {f'It waits for {joined(advice)}.' if advice else request.hold}"
        )
    return Standing(False, "Waiting for the analysis.")


def would_pass_if_safe(request: ChangeRequest) -> bool:
    """For a change that has shipped, whose analysis may since have failed or found nothing left to change."""
    last = copy(request)
    last.error = ""
    if last.patch is None or not last.is_analysed:
        return False
    return _only_owners_are_left(last, list(last.current_reviews()), Ledger(last))


def _only_owners_are_left(request: ChangeRequest, reviews: list[Review], ledger: Ledger) -> bool:
    """A safe change, such as a new constraint or another column order, may merge before its owner decides."""
    return not (
        (request.hold and not _is_advisory(reviews, ledger))
        or any(each.state == ReviewState.BLOCKED for each in reviews)
        or any(not each.terms.is_advisory for each in ledger.holding())
    )


def _is_advisory(reviews: list[Review], ledger: Ledger) -> bool:
    levels = (each.criticality for each in ledger.subjects.values())
    return ledger.policy.strictest(levels).is_advisory and all(each.is_advisory for each in reviews)
