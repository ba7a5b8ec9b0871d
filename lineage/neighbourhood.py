"""The part of the graph that an asset's page shows: the explorer's picture, kept small."""

from typing import NamedTuple

from lineage.batch import Asset, Edge
from lineage.explorer.answer import Answer, diagram_of
from lineage.explorer.bounds import Shown, bounded
from lineage.explorer.labelling import label_by_columns
from lineage.explorer.question import Level, Question
from lineage.names import Found
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey

MAX_ASSETS = 24
_MAX_STEPS = 4


class Neighbourhood(NamedTuple):
    shown: Shown
    question: Question
    """What gives the same lineage in the explorer."""

    @property
    def edges(self) -> list[Edge]:
        return [edge for link in self.shown.links.values() for edge in link.edges]

    @property
    def hidden(self) -> set[str]:
        """Assets that touch the picture but are not in it."""
        return self.shown.next_cards


def around(graph: StoredGraph, centre: AssetKey, column: str | None) -> Neighbourhood:
    """With a column, only what it is made from and what depends on it. Tests are left out."""
    question = Question(env=graph.environment).about_asset(centre, column=column or "")
    answer = Answer(question, Level.COLUMN if column else Level.DATASET, [graph], Found(Asset(centre), column))
    # One step more is walked than drawn, to count what lies next.
    shown = bounded(diagram_of(answer, graph, _MAX_STEPS + 1), MAX_ASSETS, _MAX_STEPS)
    label_by_columns(answer, shown.links.values())
    return Neighbourhood(shown, question)
