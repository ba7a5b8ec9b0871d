"""The e-mail about a change request: to the accountable people only, and one for each of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from accounts import outbox
from accounts.address import absolute
from accounts.models import Team, User
from impact.deciders import Roster
from impact.models import ChangeRequest, Event, Record, Review
from impact.rules.assessment import consequence
from impact.rules.overview import overview, verdict_sentence
from impact.rules.routing import Share, shares
from impact.states import ReviewState, State
from lineage.wording import joined

_FINDINGS_SHOWN = 6


def ask(request: ChangeRequest, reviews: Iterable[Review], handed_by: User | None = None) -> None:
    roster, writers = Roster(), list(request.writers.all())
    teams = defaultdict(list)
    for review in reviews:
        for user in roster.awaited(review, writers):
            teams[user].append(review.team)
    by_team = shares(request.shown_assessment or {}, roster.fallback.name) if teams else {}
    for user, theirs in teams.items():
        context = _about(request, theirs, by_team) | {"must_decide": True, "handed_by": handed_by}
        outbox.send(user, f"Your decision: {context['opening']} (#{request.pk})", "review", context)


def tell(request: ChangeRequest, by_team: Mapping[str, Share]) -> None:
    """Owners whose assets only stall hear of it once, and are given no task."""
    roster, writers = Roster(), list(request.writers.all())
    asked = {user for review in request.current_reviews() for user in roster.deciders(review, writers)}
    teams = defaultdict(list)
    told = Team.objects.filter(name__in=[name for name, share in by_team.items() if not share.is_asked])
    for team in told.prefetch_related("members"):
        for user in set(team.members.all()) - asked - set(writers):
            teams[user].append(team)
    for user, theirs in teams.items():
        context = _about(request, theirs, by_team)
        subject = f"For information: {context['opening']} (#{request.pk})"
        outbox.send(user, subject, "review", context, once=f"told of {request.pk}")


def announce_outcome(request: ChangeRequest, record: Record | None, actor: User | None) -> None:
    """The author hears of every outcome. An override is also news to the teams that it passed over."""
    roster, writers = Roster(), list(request.writers.all())
    people = {request.author}
    if request.state == State.OVERRIDDEN:
        passed_over = request.current_reviews().filter(state__in=(ReviewState.PENDING, ReviewState.BLOCKED))
        people.update(user for review in passed_over for user in roster.awaited(review, writers))
    context = {
        "change": request,
        "events": [event for event in request.events.all() if "decision" in event.detail],
        "url": absolute(request.get_absolute_url()),
        "record_url": record and absolute(record.get_absolute_url()),
    }
    for user in people - {actor}:
        outbox.send(user, f"{State(request.state).label.capitalize()}: {request}", "outcome", context)


def announce_comment(request: ChangeRequest, comment: Event) -> None:
    """To the author, and to those who have joined the discussion or hold a block."""
    earlier = request.events.exclude(user=None).select_related("user")
    talking = {e.user for e in earlier if e.user and (e.detail.get("comment") or e.detail.get("decision") == "block")}
    context = {"change": request, "comment": comment, "url": absolute(request.get_absolute_url())}
    for user in (talking | {request.author}) - {comment.user}:
        outbox.send(user, f"{comment.actor} commented on {request}", "comment", context)


def _about(request: ChangeRequest, teams: list[Team], by_team: Mapping[str, Share]) -> dict[str, Any]:
    assessment = request.shown_assessment
    assert assessment
    theirs = [by_team[team.name] for team in teams if team.name in by_team]
    findings = sorted((finding for share in theirs for finding in share.findings), key=consequence)
    changes = list({at: change for share in theirs for at, change in share.changes.items()}.values())
    changes = changes or assessment["changes"]
    # The owner of what is changed may have no finding of their own, and then decides on everyone else's.
    listed = findings or assessment["findings"]
    shown = (overview(listed).shown or listed)[:_FINDINGS_SHOWN]
    return {
        "change": request,
        "opening": findings[0]["outcome"] if findings else changes[0]["summary"],
        "verdict": verdict_sentence(assessment),
        "teams": joined([team.name for team in teams]),
        "changes": changes,
        "are_theirs": bool(findings),
        "findings": shown,
        "more": len(listed) - len(shown),
        "reviews": list(request.current_reviews()),
        "url": absolute(request.get_absolute_url()),
    }
