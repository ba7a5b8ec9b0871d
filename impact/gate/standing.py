"""Whether a request lets its pull request merge."""

from typing import NamedTuple

from impact.models import ChangeRequest
from impact.rules.assessment import SAFE
from impact.states import CLEARED, ReviewState, State
from lineage.wording import joined


class Standing(NamedTuple):
    passes: bool | None
    """None while that is not known yet."""
    summary: str


def standing(request: ChangeRequest) -> Standing:
    if request.state in (*CLEARED, State.DEPLOYED):
        return Standing(True, f"{State(request.state).label.capitalize()}.")
    if request.state == State.WITHDRAWN:
        return Standing(False, "Withdrawn.")
    if (assessment := request.shown_assessment) is None:
        return Standing(False, request.error) if request.error else Standing(None, "Working out what this affects.")
    reviews = list(request.current_reviews())
    if blocking := [each.team.name for each in reviews if each.state == ReviewState.BLOCKED]:
        return Standing(False, f"Blocked by {joined(blocking)}.")
    if request.hold:
        return Standing(False, request.hold)
    pending = [each for each in reviews if each.state == ReviewState.PENDING]
    if assessment["verdict"] == SAFE and not any(each.needs_steward for each in pending):
        return Standing(True, request.summary)
    return Standing(False, f"Waiting for {joined([each.team.name for each in pending]) or 'the analysis'}.")
