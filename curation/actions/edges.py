"""Proposing, editing, reviewing and retiring curated edges."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from accounts.access import require
from accounts.errors import BadInput, Conflict, Forbidden
from accounts.models import User
from accounts.roles import Right
from curation.actions.edge_assets import Additions, NewAsset
from curation.actions.edge_desk import Desk, desk_of
from curation.actions.edge_upkeep import restored
from curation.edges.claims import Category, Claim, Line, checked_text
from curation.edges.ends import Missing, find_end, with_known_columns
from curation.edges.notifications import Notice
from curation.edges.projection import expired_rows, forget_expired
from curation.edges.reviewers import may_withdraw
from curation.edges.states import UNREVIEWED, Decision, State
from curation.models.edges import CuratedEdge, EdgeVersion
from lineage.batch import Asset
from lineage.store.bulk import among
from lineage.store.graph import StoredGraph, known_environment


class Proposal(NamedTuple):
    source: str
    target: str
    claim: Claim
    new_source: NewAsset | None = None
    """Describes the asset, should there be none of that name."""
    new_target: NewAsset | None = None


def propose(author: User, proposal: Proposal, environment: str = "", draft: bool = False) -> CuratedEdge:
    """Ends that name columns add a line for them."""
    with desk_of(author) as desk:
        environment, claim = known_environment(environment), proposal.claim
        additions = Additions(author, environment)
        ends = []
        for name, new in ((proposal.source, proposal.new_source), (proposal.target, proposal.new_target)):
            try:
                find_end(name, StoredGraph(environment))
            except Missing:
                if new is None:
                    raise
                key = additions.add(name, new, claim.starts)
                name = f"{key.namespace}::{key.kind}:{key.name}"
            ends.append(name)
        additions.finish()
        graph = StoredGraph(environment)
        source, target = (find_end(name, graph) for name in ends)
        if (source.column or target.column) and not claim.lines:
            claim = replace(claim, lines=(Line(source.column or "", target.column or "", claim.transformation),))
        edge = desk.between(graph, source.asset.key, target.asset.key)
        if edge.approved or edge.pending:
            raise Conflict(f"There is already a curated edge {edge} (#{edge.pk}). Edit that one.")
        desk.add_version(edge, _checked(claim, source.asset, target.asset), draft)
    return desk.fresh(edge)


def edit(editor: User, edge: CuratedEdge, claim: Claim, seen: int | None = None, draft: bool = False) -> CuratedEdge:
    """`seen` is the last version that the editor knew of."""
    with desk_of(editor) as desk:
        edge = desk.fresh(edge)
        if seen not in (None, edge.last_number):
            raise Conflict(f"{edge} is now at version {edge.last_number}. Read that, then save again.")
        graph, ends = StoredGraph(edge.environment), []
        for row in (edge.source, edge.target):
            if not (nodes := graph.nodes_by_id([row.pk])):
                raise BadInput(f"{row} is no longer in the catalog.")
            ends.append(nodes[0].asset)
        claim, current = _checked(claim, *ends), edge.shown
        is_standing = current.state in (State.PROPOSED, State.APPROVED) and not current.retires
        if is_standing and claim.repeats(current.claim) and (claim.review_date or not current.is_due_for_review):
            raise BadInput(f"Nothing differs from version {current.number}.")
        # An owner who only adds a column that they forgot is not asked about the others again.
        adds = current.closes_gaps and claim.exhaustive and set(current.claim.lines) <= set(claim.lines)
        desk.add_version(edge, claim, draft, ticked=adds and current.ticked and current.author == editor and not draft)
    return desk.fresh(edge)


def submit(author: User, edge: CuratedEdge) -> CuratedEdge:
    with desk_of(author) as desk:
        edge = desk.fresh(edge)
        if edge.state != State.DRAFT:
            raise Conflict(f"{edge} has no draft to propose.")
        _require_writer(author, edge)
        desk.submit(edge)
    return desk.fresh(edge)


def withdraw(author: User, edge: CuratedEdge) -> CuratedEdge:
    """Takes back the pending version. An approved one stays."""
    with desk_of(author) as desk:
        edge = desk.fresh(edge)
        _withdraw(desk, edge)
    return desk.fresh(edge)


def retire(author: User, edge: CuratedEdge, reason: str) -> CuratedEdge:
    """An approved edge counts until someone else agrees. Any other ends at once; an expired one takes a steward."""
    with desk_of(author) as desk:
        edge = desk.fresh(edge)
        if not (reason := checked_text(reason, "reason")):
            raise BadInput("Say why the edge no longer holds.")
        if edge.approved:
            desk.add_version(edge, edge.approved.claim, retires=reason)
        elif not edge.pending and expired_rows(edge).exists():
            require(author, Right.CURATE)
            edge.state = State.RETIRED
            forget_expired(edge)
            desk.save(edge, "retired lapsed edges", edge.shown, reason=reason)
        else:
            _withdraw(desk, edge, reason=reason)
    return desk.fresh(edge)


def review(reviewer: User, seen: Mapping[int, int], decision: str, comment: str = "") -> list[CuratedEdge]:
    """`seen` holds the version that the reviewer read of each edge. All are decided, or none."""
    with desk_of(reviewer, Right.CURATE) as desk:
        verdict, comment = Decision.parse(decision), checked_text(comment, "comment")
        if not seen:
            raise BadInput("Tick at least one edge.")
        if verdict != Decision.APPROVE and not comment:
            raise BadInput("Say in the comment what is wrong, so that its author can mend it.")
        edges = CuratedEdge.objects.filter(pk__in=among(seen)).loaded().order_by("pk")
        if unknown := seen.keys() - {edge.pk for edge in edges}:
            raise BadInput(f"There is no curated edge #{min(unknown)}.")
        for edge in edges:
            _decide(desk, edge, _under_review(reviewer, edge, seen[edge.pk]), verdict, comment)
    return list(edges.all())


def record_ticks(
    owner: User, graph: StoredGraph, target: Asset, ticks: Iterable[tuple[Asset, Iterable[str]]], reason: str, link: str
) -> list[CuratedEdge]:
    """All the columns that an asset uses of each source. The caller has checked that the owner speaks for it."""
    edges = []
    with desk_of(owner) as desk:
        for source, columns in ticks:
            edge = desk.between(graph, source.key, target.key)
            # What others have mapped stays: a ticking only adds to it.
            lines = {line for version in edge.live for line in version.claim.lines}
            ticked = {with_known_columns(Line(column), source, target) for column in columns}
            lines |= {line for line in ticked if all(line.source_column != each.source_column for each in lines)}
            earlier = edge.live[-1].claim if edge.live else Claim("", Category.BUSINESS_MAPPING, evidence_link=link)
            claim = replace(
                earlier,
                reason=f"{earlier.reason[:5000]}\n{reason}",
                lines=tuple(lines),
                exhaustive=True,
                uses_others=False,
                valid_from=None,
                review_date=None,
            )
            desk.add_version(edge, claim.checked(), ticked=True)
            edges.append(edge)
    return [desk.fresh(edge) for edge in edges]


def _checked(claim: Claim, source: Asset, target: Asset) -> Claim:
    return replace(claim, lines=tuple(with_known_columns(line, source, target) for line in claim.lines)).checked()


def _require_writer(user: User, edge: CuratedEdge) -> None:
    if not may_withdraw(user, edge):
        raise Forbidden(f"That version of {edge} is by {edge.shown.author}. Only they or a steward can do that.")


def _withdraw(desk: Desk, edge: CuratedEdge, **detail: str) -> None:
    version = edge.pending
    if version is None:
        raise Conflict(f"{edge} is {State(edge.state).label}, so there is nothing to take back.")
    _require_writer(desk.actor, edge)
    version.state = State.WITHDRAWN
    version.save(update_fields=["state"])
    edge.pending, edge.state = version.displaced and restored(version.displaced), State.RETIRED
    desk.save(edge, "withdrew a curated edge", version, **detail)
    notice = Notice("Withdrawn", f"{desk.actor} took back what you proposed.")
    desk.letters.add({version.author} - {desk.actor}, notice, edge, detail.get("reason", f"Version {version.number}."))


def _under_review(reviewer: User, edge: CuratedEdge, seen: int) -> EdgeVersion:
    version = edge.pending
    if version and reviewer.pk in version.writers:
        raise Forbidden(f"You wrote or edited this version of {edge}, so another steward has to review it.")
    if version is None or version.state not in UNREVIEWED:
        raise Conflict(f"{edge} is {State(edge.state).label}, so there is nothing to review.")
    if version.number != seen:
        raise Conflict(f"{edge} has changed since you looked. Read version {version.number}, then decide.")
    return version


def _decide(desk: Desk, edge: CuratedEdge, version: EdgeVersion, decision: Decision, comment: str) -> None:
    version.state, version.decision, version.comment = decision.leads_to, decision, comment
    version.reviewer, version.reviewed_at = desk.actor, desk.now
    if decision == Decision.APPROVE:
        if edge.approved:
            edge.approved.state = State.SUPERSEDED
            edge.approved.save(update_fields=["state"])
        version.state = edge.state = State.RETIRED if version.retires else State.APPROVED
        edge.approved, edge.pending = None if version.retires else version, None
        forget_expired(edge)
    elif decision == Decision.REJECT:
        edge.pending, edge.state = version.displaced and restored(version.displaced), State.REJECTED
    version.save()
    desk.save(edge, "reviewed a curated edge", version, decision=decision, comment=comment)
    opening = f"{desk.actor} reviewed what you proposed." + (f" Their comment: {comment}" if comment else "")
    note = f"Version {version.number}" + (", which asked to retire it." if version.retires else ".")
    desk.letters.add([version.author], Notice(decision.leads_to.label.capitalize(), opening), edge, note)
