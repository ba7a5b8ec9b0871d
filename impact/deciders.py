"""Who may decide a review. Never someone who wrote or edited the request, nor anyone who owes their say to them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from django.utils import timezone

from accounts.actions.people import fallback_team
from accounts.models import Team, User
from accounts.roles import HOLDERS, Right, UserRole
from accounts.seats import FALLBACK_SEAT, SeatChange, team_seat
from impact.models import Event, Review
from impact.models.followup import Chase, Delegation


class Roster:
    """Everyone who can take part, read once."""

    @cached_property
    def fallback(self) -> Team:
        return fallback_team()

    @cached_property
    def people(self) -> list[User]:
        return list(User.objects.filter(is_active=True, role__in=HOLDERS[Right.TAKE_PART]))

    @cached_property
    def _by_id(self) -> dict[int, User]:
        return {user.pk: user for user in self.people}

    @cached_property
    def members(self) -> dict[int, list[User]]:
        members: dict[int, list[User]] = defaultdict(list)
        for team, user in User.teams.through.objects.order_by("user_id").values_list("team_id", "user_id"):
            members[team] += [self._by_id[user]] if user in self._by_id else []
        return members

    @cached_property
    def _stand_ins(self) -> dict[int, User]:
        """Today's, by whom they stand in for."""
        today = Delegation.unexpired().filter(first_day__lte=timezone.localdate()).values_list("person", "stand_in")
        return {person: self._by_id[stand_in] for person, stand_in in today if stand_in in self._by_id}

    @cached_property
    def _seat_changes(self) -> dict[tuple[int, str, bool], SeatChange]:
        """The latest gain and the latest loss of each person's seats."""
        return {(each.user_id, each.seat, each.is_gain): each for each in SeatChange.objects.order_by("pk")}

    def with_role(self, role: UserRole) -> list[User]:
        return [user for user in self.people if user.role == role]

    def standing_for(self, review: Review, writers: Collection[User]) -> list[User]:
        """The first of these groups that has someone eligible."""
        fallback = (team_seat(self.fallback.pk), FALLBACK_SEAT)
        own = fallback if review.team_id == self.fallback.pk else (team_seat(review.team_id),)
        groups = [
            (_eligible(group, review, writers), seats)
            for group, seats in (
                (self.members[review.team_id], own),
                (self.members[self.fallback.pk], fallback),
                (self.with_role(UserRole.STEWARD), (Right.CURATE.name,)),
                (self.with_role(UserRole.ADMIN), (Right.ADMINISTER.name,)),
            )
        ]
        for group, seats in groups:
            if independent := [user for user in group if not self._owes_seat(user, seats, review, writers)]:
                return independent
        # Someone working alone can add a colleague: there is no reviewer to get round, unless they removed one.
        if any(_by_writer(each, review, writers) for each in self._seat_changes.values() if not each.is_gain):
            return []
        return next((group for group, _ in groups if group), [])

    def handed_to(self, review: Review, writers: Collection[User]) -> list[User]:
        """The colleague it was handed to, unless they have left since."""
        colleague = self._by_id.get(review.assignee_id or 0)
        if colleague is None:
            return []
        left = self._seat_changes.get((colleague.pk, team_seat(review.team_id), False))
        is_gone = left and left.at > review.request.created_at and colleague not in self.members[review.team_id]
        if left and is_gone and not Chase.objects.filter(review=review, handed_at__gt=left.at).exists():
            return []
        return _eligible([colleague], review, writers)

    def awaited(self, review: Review, writers: Collection[User]) -> list[User]:
        """Whose inbox it is in: the colleague it was handed to, or else the team; and whoever stands in for them."""
        for group in (self.handed_to(review, writers), self.standing_for(review, writers)):
            silent = [user for user in group if not review.has_heard_from(user)]
            if people := [u for u in self._with_stand_ins(silent, review, writers) if not review.has_heard_from(u)]:
                return people
        return []

    def principals(self, review: Review, writers: Collection[User]) -> list[User]:
        """Those who decide in their own right. Count these for distinct approvers: a stand-in is no further voice."""
        return list(dict.fromkeys((*self.handed_to(review, writers), *self.standing_for(review, writers))))

    def deciders(self, review: Review, writers: Collection[User]) -> list[User]:
        return list(self._with_stand_ins(self.principals(review, writers), review, writers))

    def in_place_of(self, user: User, review: Review, writers: Collection[User]) -> User | None:
        """Whom this decider stands in for. None if they decide in their own right."""
        return self._with_stand_ins(self.principals(review, writers), review, writers).get(user)

    def stands_in(self, team: Team, writers: Collection[User]) -> bool:
        return all(user in writers for user in self.members[team.pk])

    def is_kept_out(self, user: User, review: Review, writers: Collection[User]) -> bool:
        """They would decide for the team, had a writer not given them their place in it."""
        is_member = user in _eligible(self.members[review.team_id], review, writers)
        return is_member and user not in self.deciders(review, writers)

    def _with_stand_ins(self, people: list[User], review: Review, writers: Collection[User]) -> dict[User, User | None]:
        """Each with whom they stand in for. A stand-in's own stand-in gets nothing."""
        found: dict[User, User | None] = dict.fromkeys(people)
        for person in people:
            named = self._stand_ins.get(person.pk)
            if named and _eligible([named], review, writers) and not self._owes_seat(named, (), review, writers):
                found.setdefault(named, person)
        return found

    def _owes_seat(self, user: User, seats: Iterable[str], review: Review, writers: Collection[User]) -> bool:
        needed = (*seats, Right.TAKE_PART.name, *([Right.CURATE.name] if review.needs_steward else []))
        gains = filter(None, (self._seat_changes.get((user.pk, seat, True)) for seat in needed))
        return any(_by_writer(gain, review, writers) for gain in gains)


def people_behind(decision: Event) -> set[int]:
    """The ids of whoever gave it and of the person in whose place they did. Together they are one approver."""
    email = decision.detail.get("on_behalf_of")
    person = User.objects.filter(email=email).values_list("pk", flat=True).first() if email else None
    return set(filter(None, (decision.user_id, person)))


def _by_writer(change: SeatChange, review: Review, writers: Collection[User]) -> bool:
    return any(change.by_id == writer.pk for writer in writers) and change.at > review.request.created_at


def _eligible(people: list[User], review: Review, writers: Collection[User]) -> list[User]:
    return [user for user in people if user not in writers and (user.may(Right.CURATE) or not review.needs_steward)]
