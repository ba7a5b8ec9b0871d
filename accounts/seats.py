"""A seat is what lets someone decide: a team or a right. Who gave or took it matters to reviews that are pending."""

from collections.abc import Iterable

from django.db import models
from django.utils import timezone

from accounts.models import User
from accounts.roles import Right

FALLBACK_SEAT = "fallback"


class SeatChange(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    seat = models.CharField(max_length=40)
    is_gain = models.BooleanField()
    # None is the command line.
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)


def team_seat(team_id: int) -> str:
    return f"team {team_id}"


def seats_of(user: User) -> set[str]:
    rights = (Right.TAKE_PART, Right.CURATE, Right.ADMINISTER)
    return {*(team_seat(team.pk) for team in user.teams.all()), *(right.name for right in rights if user.may(right))}


def note_seats(by: User | None, user: User, gained: Iterable[str] = (), lost: Iterable[str] = ()) -> None:
    SeatChange.objects.bulk_create(
        SeatChange(user=user, seat=seat, is_gain=is_gain, by=by)
        for seats, is_gain in ((gained, True), (lost, False))
        for seat in seats
    )
