"""All that is known of one link, by type of evidence. Filters mark a piece here, and never remove it."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from lineage.batch import Edge
from lineage.explorer.answer import Answer
from lineage.explorer.comparison import Pair, claim
from lineage.explorer.diagram import Change, Link, what_it_does
from lineage.explorer.following import Part, port_at
from lineage.explorer.sentences import day
from lineage.explorer.walk import edge_order
from lineage.vocabulary import AssetKey, Coverage, Evidence, Role

PAIRS_SHOWN = 20
_STATEMENTS_SHOWN = 100


class Statement(NamedTuple):
    edge: Edge
    change: Change | None

    @property
    def does(self) -> str:
        exact = self.edge.steps_in_words if self.edge.coverage != Coverage.DATASET else ""
        return exact or ", ".join(what_it_does(self.edge))


class Piece(NamedTuple):
    """What one statement, job or person says."""

    newest: Edge
    statements: list[Statement]
    more: int
    silence: str
    """Why it has no statements."""
    is_filtered: bool


class Dossier(NamedTuple):
    source: AssetKey
    target: AssetKey
    by_date: list[tuple[str, dict[Evidence, list[Piece]]]]


def pairs_of(link: Link) -> list[Pair]:
    return list(dict.fromkeys((edge.source, edge.target) for edge in (*link.edges, *link.earlier)))


def dossiers(answer: Answer, link: Link) -> list[Dossier]:
    """One for each pair of assets that the link stands for."""
    pairs = pairs_of(link)[:PAIRS_SHOWN]
    found: list[dict[Pair, list[Edge]]] = [defaultdict(list) for _ in answer.graphs]
    for graph, by_pair in zip(answer.graphs, found, strict=True):
        for edge in sorted(graph.edges_at({target for _, target in pairs}, True), key=edge_order):
            by_pair[edge.source, edge.target].append(edge)
    return [Dossier(*pair, _by_date(answer, link, [each[pair] for each in found])) for pair in pairs]


def _by_date(answer: Answer, link: Link, edges: list[list[Edge]]) -> list[tuple[str, dict[Evidence, list[Piece]]]]:
    dated = []
    for date, own, other, change in zip(answer.dates, edges, edges[::-1], (Change.REMOVED, Change.ADDED), strict=False):
        by_origin = defaultdict(list)
        for edge in own:
            by_origin[edge.evidence, edge.process, edge.job, edge.curation].append(edge)
        pieces: dict[Evidence, list[Piece]] = {evidence: [] for evidence in Evidence}
        lasting = set(map(claim, other))
        for (evidence, *_), its in by_origin.items():
            pieces[evidence].append(_piece(answer, link, its, lasting, change))
        dated.append((day(date), pieces))
    return dated


def _piece(answer: Answer, link: Link, edges: list[Edge], lasting: Collection[tuple], change: Change) -> Piece:
    relevant = [edge for edge in edges if _is_about(link, edge)]
    # A `reads` edge is always there, and worth a line only when it is all that there is.
    said = [edge for edge in relevant if edge.role != Role.READS] or relevant
    statements = [Statement(edge, None if claim(edge) in lasting else change) for edge in said]
    statements.sort(key=lambda each: (not each.change, each.edge.role != Role.VALUE))
    is_vague = any(edge.coverage == Coverage.DATASET for edge in edges)
    silence = "Links the two assets, " + ("and says nothing of columns." if is_vague else "but not these columns.")
    return Piece(
        max(said or edges, key=lambda edge: (edge.valid_from, edge.observations)),
        statements[:_STATEMENTS_SHOWN],
        max(len(statements) - _STATEMENTS_SHOWN, 0),
        "" if said else silence,
        not any(map(answer.question.admits, said or edges)),
    )


def _is_about(link: Link, edge: Edge) -> bool:
    if link.source.port is None:
        return True
    if edge.role == Role.READS:
        return any(each.role == Role.READS for each in link.edges)
    ends = ((link.source.port, port_at(edge, True)), (link.target.port, port_at(edge, False)))
    return all(wanted in (port, Part.WHOLE, Part.UNKNOWN) for wanted, port in ends)
