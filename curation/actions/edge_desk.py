"""What every action on curated edges shares: the lock, new versions, and then their rows and mail."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.access import audit, require
from accounts.errors import BadInput, Forbidden
from accounts.models import User
from accounts.roles import Right
from curation.actions.edge_upkeep import advance
from curation.edges import notifications
from curation.edges.claims import Claim
from curation.edges.reviewers import Stewards, may_edit
from curation.edges.states import UNREVIEWED, State
from curation.edges.trail import described
from curation.models.edges import CuratedEdge, EdgeCheck, EdgeVersion
from lineage.store import ownership
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey

_REVIEWED_AFTER = timedelta(days=365)


class Desk:
    def __init__(self, actor: User) -> None:
        self.actor, self.now = actor, timezone.now()
        self.letters, self._stewards = notifications.Letters(), Stewards()
        self._environments: set[str] = set()

    def fresh(self, edge: CuratedEdge) -> CuratedEdge:
        return CuratedEdge.objects.loaded().get(pk=edge.pk)

    def between(self, graph: StoredGraph, source: AssetKey, target: AssetKey) -> CuratedEdge:
        """Two assets have one edge, under whichever of their names it was recorded. A new one is not yet saved."""
        if source == target:
            raise BadInput(f"{source.reference} cannot depend on itself.")
        [source_id], [target_id] = graph.ids_of([source]), graph.ids_of([target])
        return existing(graph, source, target) or CuratedEdge(
            environment=graph.environment, source_id=source_id, target_id=target_id
        )

    def add_version(self, edge: CuratedEdge, claim: Claim, draft: bool = False, **marks: Any) -> EdgeVersion:
        """The claim has been checked. `marks` are `retires` or `ticked`."""
        before = edge.pending
        is_replacing = before is not None and before.state in UNREVIEWED
        if before and not (marks.get("ticked") or may_edit(self.actor, edge)):
            raise Forbidden(f"A version of {edge} by {before.author} is under review. They or a steward can edit it.")
        if draft and is_replacing:
            raise BadInput("A draft cannot take the place of a version under review. Propose it.")
        if edge.approved and claim.expires and claim.expires <= self.now:
            raise BadInput(f"{claim.valid_until} has passed. To end an approved edge, retire it.")
        if edge.pk is None:
            edge.state = State.DRAFT
            edge.save()
        unapproved = before or (edge.latest if edge.state == State.REJECTED else None)
        # A ticking must not be a way to remove what someone else has claimed.
        displaced = before and (before.displaced or (before if is_replacing and marks.get("ticked") else None))
        review_date = claim.review_date or self.now.date() + _REVIEWED_AFTER
        edge.pending = edge.latest = version = EdgeVersion.objects.create(
            edge=edge,
            number=edge.last_number + 1,
            state=State.DRAFT,
            author=self.actor,
            writers=sorted({self.actor.pk, *(unapproved.writers if unapproved else ())}),
            created_at=self.now,
            displaced=displaced,
            **asdict(claim) | {"review_date": review_date},
            **marks,
        )
        was_waiting = before is not None and before.state == State.PROPOSED
        if before:
            before.state = State.SUPERSEDED
            before.save(update_fields=["state"])
        if draft:
            self.save(edge, "drafted a curated edge", version)
        else:
            self.submit(edge, ask=not was_waiting)
        return version

    def submit(self, edge: CuratedEdge, ask: bool = True) -> None:
        version = edge.shown
        version.state, version.writers = State.PROPOSED, sorted({self.actor.pk, *version.writers})
        version.save(update_fields=["state", "writers"])
        # Its first rows may reach into the past. After that, history is not rewritten.
        since = None if edge.was_proposed else version.claim.starts
        edge.was_proposed = True
        edge.due_at = min(since or self.now, self.now)
        self.save(edge, "asked to retire a curated edge" if version.retires else "proposed a curated edge", version)
        if ask and not (version.claim.expires and version.claim.expires <= self.now):
            what = f"asks to retire it: {version.retires}" if version.retires else f"proposes it: {version.reason}"
            self.letters.add(self._stewards.awaited(version), notifications.TO_REVIEW, edge, f"{self.actor} {what}")

    def save(self, edge: CuratedEdge, action: str, version: EdgeVersion, **detail: Any) -> None:
        stored = CuratedEdge.objects.select_related("approved", "pending").get(pk=edge.pk)
        detail |= {"before": described(stored), "after": described(edge)}
        edge.due_at = min(edge.due_at or self.now, self.now)
        edge.save()
        if edge.environment not in self._environments:
            EdgeCheck.objects.get_or_create(environment=edge.environment)
            self._environments.add(edge.environment)
        audit(self.actor, action, edge, id=edge.pk, version=version.number, environment=edge.environment, **detail)


def existing(graph: StoredGraph, source: AssetKey, target: AssetKey) -> CuratedEdge | None:
    sources, targets = (graph.groups.widened(graph.ids_of([key])) for key in (source, target))
    found = CuratedEdge.objects.filter(environment=graph.environment, source__in=sources, target__in=targets)
    pk = found.order_by("pk").values_list("pk", flat=True).first()
    return CuratedEdge.objects.loaded().get(pk=pk) if pk else None


@contextmanager
def desk_of(actor: User, right: Right = Right.TAKE_PART) -> Iterator[Desk]:
    """One transaction. What was due comes first, so nobody acts on a version that has expired."""
    require(actor, right)
    with transaction.atomic():
        ownership.lock_graph()
        desk = Desk(actor)
        advance(desk.now)
        yield desk
        desk.letters.send()
        advance(desk.now)
