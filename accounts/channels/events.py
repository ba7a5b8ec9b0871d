"""How any app tells the channels of something."""

from collections.abc import Collection
from typing import Any

from django.db.models import Q

from accounts.address import absolute
from accounts.channels.models import Channel, Delivery
from accounts.models import Team
from accounts.queue import wake_workers


def emit(event_type: str, summary: str, path: str, teams: Collection[Team], **data: Any) -> None:
    """Call it inside the action's transaction. It reaches these teams' channels, and those for all teams."""
    channels = list(Channel.objects.filter(Q(team=None) | Q(team__in=teams)))
    if not channels:
        return
    data["teams"] = sorted({team.name for team in teams})
    Delivery.objects.bulk_create(
        Delivery(channel=channel, type=event_type, summary=summary, link=absolute(path), data=data)
        for channel in channels
    )
    wake_workers()
