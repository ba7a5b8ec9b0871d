"""Follows up what is pending: reassigns, reminds and escalates. It never decides anything."""

import logging
from collections import defaultdict
from datetime import date

from django.db import transaction
from django.utils import timezone

from accounts.actions import digests
from accounts.models import User
from accounts.roles import UserRole
from accounts.seats import SeatChange
from impact import notifications
from impact.actions.outcomes import locked
from impact.deciders import Roster
from impact.followup import notices
from impact.followup.deadlines import is_near
from impact.models import ChangeRequest, Review
from impact.models.followup import Chase, Delegation, OverrideReview, Sweep
from impact.states import UNDER_REVIEW, ReviewState
from lineage.wording import joined

logger = logging.getLogger(__name__)


def follow_up() -> None:
    """Looks at the requests once an hour, and whenever people or stand-ins have changed."""
    # Counts, as rows of two transactions need not appear in the order of their ids.
    marker = f"{timezone.now():%Y-%m-%d %H} {SeatChange.objects.count()} {Delegation.objects.count()}"
    if not Sweep.objects.filter(marker=marker).exists():
        sweep()
        Sweep.objects.update_or_create(pk=1, defaults={"marker": marker})
    digests.send_due(_is_still_asked)


def sweep() -> None:
    under_review = ChangeRequest.objects.filter(state__in=UNDER_REVIEW).values_list("pk", flat=True)
    overridden = OverrideReview.objects.filter(state=OverrideReview.OPEN).values_list("request", flat=True)
    for pk in sorted({*under_review, *overridden}):
        try:
            with transaction.atomic():
                _Round(locked(ChangeRequest(pk=pk))).run()
        except Exception:
            logger.exception("Request %s could not be followed up. The next sweep tries again.", pk)


def _is_still_asked(user: User, task: str) -> bool:
    request, roster = ChangeRequest.objects.only("state", "created_at").get(pk=int(task)), Roster()
    writers = list(request.writers.all())
    pending = request.current_reviews().filter(state=ReviewState.PENDING)
    return request.state in UNDER_REVIEW and any(user in roster.awaited(review, writers) for review in pending)


class _Round:
    """One look at one request, while holding the turn."""

    def __init__(self, request: ChangeRequest) -> None:
        self.request, self.roster, self.writers = request, Roster(), list(request.writers.all())

    def run(self) -> None:
        for override in self.request.override_reviews.filter(state=OverrideReview.OPEN):
            notifications.ask_about_override(override, self.roster)
        if self.request.state not in UNDER_REVIEW or not self.request.is_analysed:
            return
        reviews = list(self.request.current_reviews())
        pending = [each for each in reviews if each.state == ReviewState.PENDING]
        chases = [notifications.chased(review, self.roster, self.writers) for review in pending]
        for review in reviews:
            self._take_back(review)
        just_asked = self._ask_newcomers(chases)
        today, dated = timezone.localdate(), [(each, deadline) for each in chases if (deadline := each.deadline)]
        near = [(each, day) for each, day in dated if today <= day and is_near(day) and _is_new(day, each.reminded_for)]
        self._remind(near, just_asked)
        self._escalate([(each, day) for each, day in dated if day < today and _is_new(day, each.escalated_for)])

    def _take_back(self, review: Review) -> None:
        if (colleague := review.assignee) and not self.roster.handed_to(review, self.writers):
            review.assignee = None
            review.save(update_fields=["assignee"])
            self.request.log(None, f"returned the review of {review.team} to the team, as {colleague} cannot decide it")
            # The team had passed it on, so it is asked afresh.
            for chase in Chase.objects.filter(review=review):
                chase.asked.clear()

    def _ask_newcomers(self, chases: list[Chase]) -> set[User]:
        theirs = defaultdict(list)
        for chase in chases:
            asked = set(chase.asked.all())
            for user in self._silent(chase.review):
                if user not in asked:
                    chase.asked.add(user)
                    theirs[user].append(chase.review)
        if theirs:
            self.request.log(None, f"asked {joined([str(user) for user in theirs])}")
            notifications.mail_reviews(self.request, theirs, self.roster)
        return set(theirs)

    def _remind(self, due: list[tuple[Chase, date]], just_asked: set[User]) -> None:
        request, theirs = self.request, defaultdict(list)
        for chase, deadline in due:
            chase.reminded_for = deadline
            chase.save(update_fields=["reminded_for"])
            news = f"The decision of {chase.review.team} is due by {deadline}."
            request.log(None, f"reminded {chase.review.team}")
            notices.publish("review.reminder", request, news, [chase.review.team], deadline=str(deadline))
            for user in set(self._silent(chase.review)) - just_asked:
                theirs[user].append(news)
        for user, lines in theirs.items():
            about = f'{request.author} proposes "{request.title}". {request.summary}'
            advice = "If you need longer, say until when on the page. Silence never approves."
            notices.mail([user], request, "Reminder", *lines, about, advice, urgent=True)

    def _escalate(self, late: list[tuple[Chase, date]]) -> None:
        request, roster, theirs = self.request, self.roster, defaultdict(list)
        for chase, deadline in late:
            chase.escalated_for = deadline
            chase.save(update_fields=["escalated_for"])
            team, silent = chase.review.team, self._silent(chase.review)
            groups = (roster.members[roster.fallback.pk], roster.with_role(UserRole.ADMIN))
            others = ([user for user in group if user not in (*silent, *self.writers)] for group in groups)
            told = dict.fromkeys([*next(filter(None, others), []), request.author])
            news = f"{team} has not decided, and the deadline was {deadline}."
            waiting = f"It waits for {joined([str(user) for user in silent])}." if silent else "Nobody is eligible."
            request.log(None, f"escalated the review of {team} to {joined([str(user) for user in told])}")
            notices.publish("review.escalated", request, news, {team, roster.fallback}, deadline=str(deadline))
            for user in told:
                theirs[user].append(f"{news} {waiting}")
        for user, lines in theirs.items():
            advice = (
                "Nothing has been decided: silence never approves. Ask them, or an admin can override with a reason."
            )
            notices.mail([user], request, "Overdue", *lines, request.summary, advice, urgent=True)

    def _silent(self, review: Review) -> list[User]:
        return self.roster.awaited(review, self.writers)


def _is_new(deadline: date, dealt_with: date | None) -> bool:
    return dealt_with is None or dealt_with < deadline
