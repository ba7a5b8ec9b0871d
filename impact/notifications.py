"""The e-mail about a change request: to the accountable people only, and one for each of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

from django.utils import timezone

from accounts import outbox
from accounts.address import absolute
from accounts.models import Team, User
from impact.deciders import Roster
from impact.followup import notices, overrides, watchers
from impact.followup.deadlines import NOTICE, chase_of, earliest_deadline, is_near
from impact.models import ChangeRequest, Event, Record, Review
from impact.models.followup import Chase, OverrideReview
from impact.rules.assessment import consequence
from impact.rules.overview import overview, verdict_sentence
from impact.rules.routing import Share, shares
from impact.states import State
from lineage.wording import joined

_FINDINGS_SHOWN = 6


def ask(request: ChangeRequest, reviews: Iterable[Review], handed_by: User | None = None) -> None:
    roster, writers, reviews = Roster(), list(request.writers.all()), list(reviews)
    theirs = defaultdict(list)
    for review in reviews:
        chase = _begin_chase(review, is_handed_over=bool(handed_by))
        awaited = roster.awaited(review, writers)
        chase.asked.set(awaited)
        for user in awaited:
            theirs[user].append(review)
    mail_reviews(request, theirs, roster, handed_by)
    if reviews and not handed_by:
        teams, deadline = [review.team for review in reviews], earliest_deadline(reviews)
        by = f", by {deadline}" if deadline else ""
        news = f"Waiting for {joined([team.name for team in teams])}{by}. {request.summary}"
        notices.publish("review.requested", request, news, teams, deadline=deadline and str(deadline))


def mail_reviews(
    request: ChangeRequest, theirs: Mapping[User, list[Review]], roster: Roster, handed_by: User | None = None
) -> None:
    by_team = shares(request.shown_assessment or {}, roster.fallback.name) if theirs else {}
    for user, reviews in theirs.items():
        # The mail gives the deadline of this person's reviews, which can be later than the request's.
        shown = copy(request)
        shown.deadline = deadline = earliest_deadline(reviews)
        context = _about(shown, [review.team for review in reviews], by_team)
        context |= {"must_decide": True, "handed_by": handed_by}
        writers = list(request.writers.all())
        person = next(filter(None, (roster.in_place_of(user, review, writers) for review in reviews)), None)
        subject = f"Your decision{f', in place of {person}' if person else ''}: {context['opening']} (#{request.pk})"
        is_urgent = is_near(deadline and deadline - NOTICE)
        outbox.send(user, subject, "review", context, urgent=is_urgent, task=str(request.pk))


def chased(review: Review, roster: Roster, writers: list[User]) -> Chase:
    """For a review from before these were kept, whoever it waits for counts as asked."""
    chase = chase_of(review)
    if chase.pk is None:
        chase.save()
        chase.asked.set(roster.awaited(review, writers))
    return chase


def _begin_chase(review: Review, is_handed_over: bool) -> Chase:
    chase, today = chase_of(review), timezone.localdate()
    if is_handed_over:
        chase.handed_at = timezone.now()
    elif chase.deadline and chase.deadline < today:
        # A team that is asked only now is not late yet.
        chase.until = today + NOTICE
    if is_near(chase.deadline):
        chase.reminded_for = chase.deadline
    chase.save()
    return chase


def tell(request: ChangeRequest, by_team: Mapping[str, Share]) -> None:
    """Watchers, the author's own team and owners whose assets only stall hear of it once and are given no task."""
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
    for user, lines in watchers.newly_reached(request).items():
        if user not in asked and user not in writers:
            opening = f'{request.author} proposes "{request.title}", which reaches what you watch.'
            said = (opening, *lines[:_FINDINGS_SHOWN], request.summary, "Action required: none.")
            notices.mail([user], request, "For information", *said, once=f"told of {request.pk}")


def announce_outcome(request: ChangeRequest, record: Record | None, actor: User | None) -> None:
    """The author and watchers hear of every outcome. An override is a task for the teams that it passed over."""
    if not request.changes and request.state == State.APPROVED:
        # A pull request that only edits documentation is no news.
        return
    label, roster = State(request.state).label.capitalize(), Roster()
    watchers.newly_reached(request)
    people = {request.author, *watchers.watching(request)}
    if request.state == State.OVERRIDDEN:
        people -= ask_about_override(overrides.open_review(request), roster)
    # The owner of what is changed has no review if the request passed by itself.
    owners = [change["owner"] or roster.fallback.name for change in (request.shown_assessment or {}).get("changes", ())]
    teams = {*(review.team for review in request.current_reviews()), *Team.objects.filter(name__in=owners)}
    if record or teams:
        notices.publish("request.outcome", request, f"{label}.", teams, record=record.sequence if record else None)
    context = {
        "change": request,
        "events": [event for event in request.events.all() if "decision" in event.detail],
        "url": absolute(request.get_absolute_url()),
        "record_url": record and absolute(record.get_absolute_url()),
    }
    for user in people - {actor}:
        outbox.send(user, f"{label}: {request}", "outcome", context)


def ask_about_override(review: OverrideReview, roster: Roster) -> set[User]:
    """Writes to its reviewers who have not been asked yet, and gives those."""
    request, people = review.request, set(overrides.reviewers(review, roster)) - set(review.asked.all())
    review.asked.add(*people)
    passed_over = joined([each.team.name for each in review.passed_over.all()])
    lines = (
        f'{review.override.actor} overrode the review of "{request.title}", so the change goes ahead'
        + (f" without the approval of {passed_over}." if passed_over else "."),
        f"Their reason: {review.override.text}",
        request.summary,
        "Action required: uphold or dispute the override, with a comment. One answer settles it for everyone asked.",
    )
    notices.mail(people, request, "Overridden, for your review", *lines, urgent=True)
    return people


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
        "is_own_change": any(share.is_told_instead for share in theirs),
        "are_theirs": bool(findings),
        "findings": shown,
        "more": len(listed) - len(shown),
        "reviews": list(request.current_reviews()),
        "url": absolute(request.get_absolute_url()),
    }
