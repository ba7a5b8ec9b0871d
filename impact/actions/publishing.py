"""Keeps one commit status and one comment on each pull request in step with its request."""

import hashlib
import json
import logging
import re
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import Exists, F, Func, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.functions import Cast, Coalesce
from django.utils import timezone

from accounts.address import absolute
from accounts.queue import backoff, claims
from impact.actions.logins import confirm_author
from impact.forges.clients import BUDGET_SECONDS, CLIENTS, Client, ForgeError, Status
from impact.gate.markdown import report
from impact.gate.standing import standing
from impact.models import ChangeRequest, Event
from impact.models.forges import Publication
from impact.models.gate import PullRequest
from impact.states import ABANDONED, CLEARED, UNDER_REVIEW, State

# Longer than a client goes on for, so that two workers never write at once.
_LEASE = timedelta(seconds=2 * BUDGET_SECONDS)
# A policy or a date can move a standing without touching the request.
_LOOK_EVERY = timedelta(minutes=1)
_LONGEST_WAIT = timedelta(minutes=5)
_ENDED = (*ABANDONED, State.DEPLOYED)
_TRIES_ONCE_ENDED = 20
_NOT_THE_HEAD = "The commit that Weir checked is not the head of the pull request. Run the check again."
logger = logging.getLogger(__name__)


class _News(NamedTuple):
    commit: str
    status: Status
    summary: str
    url: str
    comment: str


def publish_pending() -> None:
    forges = [name for name, forge in settings.WEIR_FORGES.items() if forge["token"]]
    if not forges:
        return
    new = PullRequest.objects.filter(forge__in=forges, publication=None, request__state__in=(*UNDER_REVIEW, *CLEARED))
    for pk in new.exclude(number="").values_list("pk", flat=True):
        Publication.objects.get_or_create(pull_request_id=pk)
    for row in claims(_due(forges), _LEASE):
        # Read first, so that whatever moves from here on brings the row back.
        seen = Publication.objects.values_list(_mark(), flat=True).get(pk=row.pk)
        try:
            _publish(row)
        except Exception as error:
            _failed(row, error, seen)
        else:
            row.seen, row.error, row.claimed_until = seen, "", None
        row.save()


def _mark() -> Func:
    """Text that moves when the request does. Each decision adds an event."""
    latest = Event.objects.filter(request=OuterRef("pull_request__request")).order_by("-pk").values("pk")[:1]
    names = ("state", "commit", "hold", "revision", "analysed_revision", "analysed_graph")
    parts: list[F | Func] = [*(F(f"pull_request__request__{name}") for name in names), Coalesce(Subquery(latest), 0)]
    # Concat nests its parts, which overflows SQLite's parser.
    texts = (Cast(part, TextField()) for part in parts)
    return Func(*texts, template="(%(expressions)s)", arg_joiner=" || ' ' || ", output_field=TextField())


def _due(forges: list[str]) -> QuerySet[Publication]:
    same = {name: OuterRef(f"pull_request__{name}") for name in ("forge", "repository", "number")}
    # The newest request of a pull request speaks for it.
    newer = PullRequest.objects.filter(**same, pk__gt=OuterRef("pull_request"))
    rows = Publication.objects.filter(pull_request__forge__in=forges)
    for state in _ENDED:
        rows = rows.exclude(seen__startswith=f"{state} ", pull_request__request__state=state)
    rows = rows.filter(~Q(seen=_mark()) | Q(look_at__lte=timezone.now())).filter(~Exists(newer))
    # With a join, the claim's own condition would go into a subquery, which PostgreSQL does not check again.
    return Publication.objects.filter(pk__in=rows.values("pk"))


def _publish(row: Publication) -> None:
    pull = row.pull_request
    request, awaits_head = pull.request, False
    if row.digest != _digest(_news(request, request.commit), request.hold):
        row.digest = ""
        client = CLIENTS[pull.forge](pull.repository, pull.number)
        with client.http:
            request, awaits_head = _send(row, client)
    if awaits_head:
        row.look_at = timezone.now() + min(backoff(row.attempts), _LONGEST_WAIT)
    else:
        may_move = request.state in UNDER_REVIEW or _of_other_projects(pull).exists()
        row.attempts, row.look_at = 0, timezone.now() + _LOOK_EVERY if may_move else None


def _send(row: Publication, client: Client) -> tuple[ChangeRequest, bool]:
    pull = client.pull()
    row.head = pull.head
    confirm_author(row, pull.author)
    request = ChangeRequest.objects.get(pk=row.pull_request.request_id)
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", request.commit):
        raise ForgeError("CI did not name the commit that it checked.")
    news, unqualified = _news(request, pull.head), _news(request, request.commit)
    placement = pull.placement if pull.head == news.commit else {}
    refusals = []
    # A refusal of one does not hold up the other. Each digest is cleared first, as a call that fails may have landed.
    if row.status_digest != (digest := _digest(news.commit, news.status, news.summary, news.url, placement)):
        _keep(row, status_digest="", digest="")
        try:
            client.set_status(news.commit, news.status, news.summary, news.url, placement)
            _keep(row, status=news.status, status_digest=digest)
        except ForgeError as error:
            if error.wait > 0:
                raise
            refusals.append(error)
    if row.comment_digest != (digest := _digest(news.comment)) and (pull.is_open or row.comment_id):
        _keep(row, comment_digest="", digest="")
        _keep(row, comment_id=client.keep_comment(row.comment_id, news.comment), comment_digest=digest)
    if refusals:
        raise refusals[0]
    # The forge may be behind, or the branch be reset to this commit, so a success that is held back stays owed.
    awaits_head = news != unqualified and pull.is_open
    row.digest = "" if awaits_head else _digest(unqualified, request.hold)
    return request, awaits_head


def _news(request: ChangeRequest, head: str) -> _News:
    passes, summary = standing(request)
    for other in _of_other_projects(request.pull_request) if passes else ():
        if not (its := standing(other)).passes:
            passes, summary = False, f"Request #{other.pk}: {its.summary}"
    if passes and head.lower() != request.commit.lower():
        status, summary = Status.PENDING, _NOT_THE_HEAD
    elif passes:
        status = Status.SUCCESS
    else:
        has_failed = request.state in (State.BLOCKED, *ABANDONED) or request.error
        status = Status.FAILURE if has_failed else Status.PENDING
    url, assessment = absolute(request.get_absolute_url()), request.shown_assessment
    reviews = [{"team": each.team.name, "state": each.state} for each in request.current_reviews()]
    comment = report(assessment, reviews, url, summary, commit=request.commit)
    return _News(request.commit, status, summary, url, comment)


def _of_other_projects(pull: PullRequest) -> QuerySet[ChangeRequest]:
    """They share its one status."""
    same = {f"pull_request__{name}": getattr(pull, name) for name in ("forge", "repository", "number")}
    return ChangeRequest.objects.filter(**same, state__in=UNDER_REVIEW).exclude(pk=pull.request_id).order_by("pk")


def _failed(row: Publication, error: Exception, seen: str) -> None:
    wait = min(backoff(row.attempts), _LONGEST_WAIT)
    if isinstance(error, ForgeError):
        logger.warning("%s was not updated: %s", row.pull_request, error)
        row.error, wait = str(error), max(wait, timedelta(seconds=error.wait))
    else:
        logger.exception("%s was not updated.", row.pull_request)
        row.error = "The update failed. The server's log has the details."
    row.seen, row.claimed_until = "", timezone.now() + wait
    if row.attempts >= _TRIES_ONCE_ENDED and seen.partition(" ")[0] in _ENDED:
        row.seen, row.claimed_until = seen, None


def _keep(row: Publication, **fields: object) -> None:
    for name, value in fields.items():
        setattr(row, name, value)
    row.save(update_fields=list(fields))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
