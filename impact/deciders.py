"""Who may decide a review. Never someone who wrote or edited the request."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

from accounts.actions.people import fallback_team
from accounts.models import Team, User
from accounts.roles import HOLDERS, Right, UserRole
from impact.models import Review


class Roster:
    """Everyone who can take part, read once."""

    @cached_property
    def fallback(self) -> Team:
        return fallback_team()

    @cached_property
    def people(self) -> list[User]:
        return list(User.objects.filter(is_active=True, role__in=HOLDERS[Right.TAKE_PART]))

    @cached_property
    def _members(self) -> dict[int, list[User]]:
        by_id = {user.pk: user for user in self.people}
        members: dict[int, list[User]] = defaultdict(list)
        for team, user in User.teams.through.objects.order_by("user_id").values_list("team_id", "user_id"):
            members[team] += [by_id[user]] if user in by_id else []
        return members

    def standing_for(self, review: Review, writers: Collection[User]) -> list[User]:
        """The first of these groups that has someone eligible."""
        groups = (
            self._members[review.team_id],
            self._members[self.fallback.pk],
            [user for user in self.people if user.role == UserRole.STEWARD],
            [user for user in self.people if user.role == UserRole.ADMIN],
        )
        return next(filter(None, (_eligible(group, review, writers) for group in groups)), [])

    def awaited(self, review: Review, writers: Collection[User]) -> list[User]:
        """Whose inbox it is in: the colleague it was handed to, or else the team."""
        handed_to = _eligible([user for user in self.people if user.pk == review.assignee_id], review, writers)
        return handed_to or self.standing_for(review, writers)

    def deciders(self, review: Review, writers: Collection[User]) -> list[User]:
        return list(dict.fromkeys((*self.awaited(review, writers), *self.standing_for(review, writers))))

    def stands_in(self, team: Team, writers: Collection[User]) -> bool:
        return all(user in writers for user in self._members[team.pk])


def _eligible(people: list[User], review: Review, writers: Collection[User]) -> list[User]:
    return [user for user in people if user not in writers and (user.may(Right.CURATE) or not review.needs_steward)]
