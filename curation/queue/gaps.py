"""The steward's queue: every gap, the gravest first."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from accounts.errors import BadInput
from curation.queue.outline import Brief, Outline, stake_rank
from lineage.batch import Gap
from lineage.gap_list import blind_sources, evidence_gaps, unclaimed_gaps
from lineage.gap_reasons import GapReason
from lineage.keeping import kept
from lineage.models import Acceptance
from lineage.store.acceptances import Identified, gap_id
from lineage.store.graph import StoredGraph
from lineage.vocabulary import criticality_rank

_ORDER = {reason: position for position, reason in enumerate(GapReason)}
_ACCEPTED = {"": None, "any": None, "yes": True, "true": True, "no": False, "false": False}


class Entry(NamedTuple):
    id: str
    gap: Gap
    """As it was found: an acceptance does not alter it here."""
    asset: Brief | None
    owner: str
    hides: Brief | None
    acceptance: Acceptance | None

    @property
    def rank(self) -> float:
        if self.asset and not self.gap.unbounded:
            return stake_rank(self.asset, self.hides)
        return min(criticality_rank(self.hides and self.hides.criticality), criticality_rank(None))

    @property
    def can_be_bounded(self) -> bool:
        """An ambiguous name is about what a statement writes, so naming what it reads would settle nothing."""
        return self.gap.unbounded and self.asset is not None and self.gap.reason != GapReason.AMBIGUOUS_TABLE

    @property
    def stake(self) -> str:
        if self.gap.unbounded:
            scope = "its whole project" if self.asset else "every project"
            return f"hides {scope}" + (f", and the path to {self.hides.label}" if self.hides else "")
        if not self.hides:
            return "nothing rated is below it"
        if self.gap.reason.makes_unknown:
            return f"hides the path to {self.hides.label}"
        return f"concerns {self.hides.label}" if self.hides == self.asset else f"on the path to {self.hides.label}"

    def to_json(self) -> dict[str, Any]:
        return self.gap.to_json(self.owner) | {
            "id": self.id,
            "label": self.asset and self.asset.label,
            "reference": self.asset and self.asset.key.full_reference,
            "unbounded": self.gap.unbounded and not self.acceptance,
            "can_be_bounded": self.can_be_bounded,
            "hides": self.hides and self.hides.to_json(),
            "stake": self.stake,
            "accepted": self.acceptance and str(self.acceptance),
            "acceptance": self.acceptance and self.acceptance.pk,
        }


class Line(NamedTuple):
    """Gaps with one reason and one owner, that hide things equally grave."""

    key: str
    entries: list[Entry]

    @property
    def digest(self) -> str:
        """Moves when a gap joins the line, so that accepting all of it covers only what was counted."""
        return gap_id(sorted(each.id for each in self.entries))


class Filter(NamedTuple):
    team: str = ""
    reason: GapReason | None = None
    accepted: bool | None = None

    @classmethod
    def parse(cls, query: Mapping[str, Any], accepted: str = "any") -> "Filter":
        reason, accepted = query.get("reason"), (query.get("accepted") or accepted).strip().lower()
        if accepted not in _ACCEPTED:
            raise BadInput(f"Unknown value '{accepted}' for accepted. Use one of: yes, no, any.")
        return cls(query.get("team", "").strip(), GapReason.parse(reason) if reason else None, _ACCEPTED[accepted])

    def admits(self, entry: Entry) -> bool:
        return (
            self.team.casefold() in ("", entry.owner.casefold())
            and self.reason in (None, entry.gap.reason)
            and self.accepted in (None, entry.acceptance is not None)
        )


def queue(graph: StoredGraph) -> list[Entry]:
    found, outline = evidence_gaps(graph), Outline(graph)
    accepted = {each.pk for each in graph.acceptances.by_gap.values()}
    besides = found, accepted, outline.doubted_pairs
    return kept(graph, "queue", lambda: ranked([*found, *unclaimed_gaps(graph)], outline), *besides)


def ranked(gaps: Iterable[Identified], outline: Outline) -> list[Entry]:
    by_id = defaultdict(list)
    for each in gaps:
        by_id[each.id].append(each)
    entries = []
    for its in by_id.values():
        found, detail = its[0], " ".join(sorted({each.gap.detail for each in its}))
        asset = outline.brief(found.gap.asset) if found.gap.asset else None
        owner, acceptance = asset.owner if asset else outline.fallback, outline.graph.acceptances.by_gap.get(found.id)
        gap = found.gap._replace(detail=detail)
        entries.append(Entry(found.id, gap, asset, owner, outline.hidden_by(found), acceptance))
    return sorted(entries, key=_consequence)


def lines(entries: Iterable[Entry]) -> list[Line]:
    """In the order of each line's first gap."""
    found = defaultdict(list)
    for each in entries:
        level = each.hides and each.hides.criticality
        found[each.gap.reason, each.owner, each.rank, level, each.gap.unbounded, bool(each.acceptance)].append(each)
    return [Line(gap_id(*key), its) for key, its in found.items()]


def described(entries: Sequence[Entry], graph: StoredGraph) -> list[dict[str, Any]]:
    """With the sources that an edge is wanted from."""
    sources = blind_sources(graph, [each.gap for each in entries])
    return [each.to_json() | {"sources": sources.get(each.gap, [])} for each in entries]


def _consequence(entry: Entry) -> tuple[object, ...]:
    gap, name = entry.gap, entry.asset.label if entry.asset else ""
    return entry.rank, not gap.unbounded, not entry.hides, _ORDER[gap.reason], name, gap.detail
