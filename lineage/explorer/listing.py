"""An answer as rows: all of it, however little a picture could hold."""

from typing import NamedTuple

from lineage.explorer.answer import Answer
from lineage.explorer.diagram import Card, Diagram, Link, what_it_does
from lineage.explorer.following import Hop, is_unsure
from lineage.explorer.labelling import label_by_columns
from lineage.explorer.levels import asset_cards, ends_of
from lineage.vocabulary import Evidence, criticality_rank


class Row(NamedTuple):
    link: Link
    source: Card
    target: Card

    @property
    def far(self) -> Card:
        """The card that the link leads to, seen from the centre."""
        return self.source if self.link.is_upstream else self.target

    @property
    def direction(self) -> str:
        return "" if not self.link.ways else "upstream" if self.link.is_upstream else "downstream"


def rows_of(answer: Answer) -> list[Row]:
    """What changed comes first. Then upstream before downstream, and the nearest and gravest first."""
    cards = answer.diagram.cards

    def order(row: Row) -> tuple:
        link, far = row.link, row.far
        place = (not link.change, not link.is_upstream, link.step, bool(link.verb) != link.is_upstream)
        return *place, criticality_rank(far.criticality), far.label, link.is_indirect, link.far_end.column or ""

    return sorted((Row(link, cards[link.source.card], cards[link.target.card]) for link in answer.links), key=order)


def labelled_rows(answer: Answer) -> list[Row]:
    rows = rows_of(answer)
    label_by_columns(answer, (row.link for row in rows))
    return rows


class Step(NamedTuple):
    source: str
    target: str
    does: str
    evidence: Evidence
    confidence: float
    is_unsure: bool


def path_steps(answer: Answer) -> list[list[Step]]:
    keys = {key for path in answer.paths for hop in path for key in (hop.origin.key, hop.onward.key)}
    spelt = Diagram(asset_cards(answer.graphs[-1], keys)).spelt

    def step(hop: Hop) -> Step:
        edge, (source, target) = hop.edge, map(spelt, ends_of(hop, False, answer.traces_columns))
        return Step(source, target, ", ".join(what_it_does(edge)), edge.evidence, edge.confidence or 0, is_unsure(edge))

    return [[step(hop) for hop in path] for path in answer.paths]


def unlinked(answer: Answer) -> list[Card]:
    ends = (*answer.diagram.centres, *(end for link in answer.links for end in (link.source, link.target)))
    linked = {end.card for end in ends}
    return [card for card in answer.cards if card.id not in linked]
