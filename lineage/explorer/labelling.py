"""Says what a link between two assets does to their columns, where its own edge says only that one reads the other."""

from collections import defaultdict
from collections.abc import Iterable

from lineage.explorer.answer import Answer
from lineage.explorer.diagram import Change, Link, says_only_reads
from lineage.vocabulary import Role

# Column edges outnumber the others many times over, so they are read only for what someone is looking at.
_MAX_LINKS = 500


def label_by_columns(answer: Answer, links: Iterable[Link]) -> None:
    whole = (link for link in links if link.source.port is None and not (link.between or link.is_bundle or link.verb))
    bare = [link for link in whole if any(map(says_only_reads, link.edges))][:_MAX_LINKS]
    for graph, is_removed in ((answer.graphs[0], True), (answer.graphs[-1], False)):
        if its := [link for link in bare if (link.change == Change.REMOVED) == is_removed]:
            found = defaultdict(list)
            for edge in graph.edges_at({edge.target for link in its for edge in link.edges}, True, role=Role.VALUE):
                found[edge.source, edge.target, edge.evidence, edge.process].append(edge)
            for link in its:
                origins = ((edge.source, edge.target, edge.evidence, edge.process) for edge in link.edges)
                link.column_edges = [edge for origin in origins for edge in found[origin]]
