"""Draws a neighbourhood as SVG. Colours come from the stylesheet, so it follows light and dark."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable
from html import escape

from django.utils.safestring import SafeString, mark_safe
from django.utils.text import Truncator
from pygraphviz import AGraph

from lineage.batch import Edge
from lineage.graph import Node
from lineage.neighbourhood import Neighbourhood
from lineage.vocabulary import AssetKey, Coverage, Evidence, Role, in_words

# Graphviz keeps global state.
_ONE_AT_A_TIME = threading.Lock()
_LINE_STYLES = {Evidence.DECLARED: "solid", Evidence.OBSERVED: "bold", Evidence.CURATED: "dashed"}
_LONGEST_TEXT = 44


def draw(view: Neighbourhood, link: Callable[[AssetKey], str]) -> SafeString:
    graph = AGraph(directed=True, strict=False, name="lineage", rankdir="LR", bgcolor="transparent")
    graph.graph_attr.update(nodesep="0.2", ranksep="0.3", pad="0.1")
    graph.node_attr.update(shape="plain", fontname="Helvetica", fontsize="10")
    graph.edge_attr.update(fontname="Helvetica", fontsize="8.5", arrowsize="0.6")
    columns = _columns_shown(view)
    names = {key: f"n{position}" for position, key in enumerate(view.nodes)}
    for key, node in view.nodes.items():
        kind = "centre" if key == view.centre else "table" if key.kind == "dataset" else "consumer"
        attributes = {"class": kind, "URL": escape(link(key)), "tooltip": _text(key.name, 300)}
        graph.add_node(names[key], label=_card(node, columns[key]), **attributes)

    def port(key: AssetKey, column: str | None) -> str:
        return f"c{columns[key].index(column)}" if column in columns[key] else "title"

    lines = {
        (
            names[edge.source],
            f"{port(edge.source, edge.source_column)}:e",
            names[edge.target],
            f"{port(edge.target, edge.target_column)}:w",
            _label(edge),
            "dotted" if edge.stale or edge.coverage == Coverage.DATASET else _LINE_STYLES[edge.evidence],
        ): edge
        for edge in view.edges
    }
    for (tail, tailport, head, headport, label, style), edge in lines.items():
        tip = _text(edge.expression or label, 300)
        graph.add_edge(
            tail, head, tailport=tailport, headport=headport, label=label, style=style, tooltip=tip, labeltooltip=tip
        )
    with _ONE_AT_A_TIME:
        svg = graph.draw(format="svg", prog="dot").decode()
    svg = re.sub(r"<title>.*?</title>", "", svg[svg.index("<svg") :])
    # It shrinks to fit as far as it stays legible, and scrolls beyond that.
    return mark_safe(re.sub(r'width="(\d+)pt"', r'style="width: clamp(\1px, 100%, \1pt)"', svg, count=1))


def _columns_shown(view: Neighbourhood) -> dict[AssetKey, list[str]]:
    columns: dict[AssetKey, dict[str, None]] = defaultdict(dict)
    ends = (
        end for edge in view.edges for end in ((edge.source, edge.source_column), (edge.target, edge.target_column))
    )
    for key, column in ((view.centre, view.column), *ends):
        columns[key].update({column: None} if column else {})
    return {key: list(columns[key]) for key in view.nodes}


def _label(edge: Edge) -> str:
    if edge.coverage == Coverage.DATASET:
        return "columns unknown"
    return ", ".join(dict.fromkeys(edge.transformations)) or ("mentions" if edge.role == Role.MENTION else "reads")


def _card(node: Node, columns: list[str]) -> str:
    caption = f"{in_words(node.asset.key.kind)} · {node.owner or 'no owner'}"
    title = (
        f'<b>{_text(node.label)}</b><br align="left"/><font point-size="8">{_text(caption)}</font><br align="left"/>'
    )
    rows = [f'<tr><td port="title" align="left">{title}</td></tr>']
    rows += [
        f'<tr><td port="c{position}" align="left">{_text(column)}</td></tr>' for position, column in enumerate(columns)
    ]
    table = 'style="rounded" bgcolor="white" border="1" cellborder="0" cellspacing="0" cellpadding="5"'
    return f"<<table {table}>{''.join(rows)}</table>>"


def _text(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Graphviz reads markup and backslash escapes in text, and refuses an empty one."""
    plain = "".join(character if character.isprintable() else " " for character in Truncator(text).chars(longest))
    return escape(plain).replace("\\", "&#8726;").replace("&#x27;", "&#39;").strip() or "?"
