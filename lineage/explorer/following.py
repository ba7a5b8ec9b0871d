"""Where an edge leads, for each thing that a walk can be following."""

from enum import Enum
from typing import NamedTuple

from lineage.batch import Edge
from lineage.vocabulary import AssetKey, Role


class Part(Enum):
    """What a column trace has reached in an asset, when that is not one column. The values are shown."""

    ROWS = "its rows"
    WHOLE = "all of it"
    UNKNOWN = "columns unknown"
    NAMED = "only named"


Port = str | Part | None
"""A column's name, a part, or None where a walk ignores columns."""


class Place(NamedTuple):
    key: AssetKey
    port: Port = None


class Hop(NamedTuple):
    edge: Edge
    origin: Place
    onward: Place
    weaker: tuple[Edge, ...] = ()
    """On a path, the other evidence for the same step."""


def port_at(edge: Edge, at_source: bool) -> Port:
    """Where an edge that is not a `reads` edge touches one of its assets."""
    if at_source:
        return edge.source_column or Part.UNKNOWN
    return {Role.ROWS: Part.ROWS, Role.MENTION: Part.NAMED}.get(edge.role, edge.target_column or Part.UNKNOWN)


def over_reads(port: Port, edge: Edge, upstream: bool) -> Part | None:
    """What a column trace reaches over a `reads` edge, or None if the edge says that it carries nothing of it."""
    if port == Part.NAMED:
        return None
    if port == Part.ROWS and not upstream:
        return None if edge.meaning.idle else Part.ROWS
    if port == Part.UNKNOWN or edge.is_uncertain:
        return Part.UNKNOWN
    if edge.meaning.whole:
        return Part.WHOLE
    if isinstance(port, Part):
        return None if edge.meaning.idle else Part.ROWS
    counts_rows = upstream and any(tally.column == port for tally in edge.meaning.tallies)
    return Part.ROWS if counts_rows else None


def adds_nothing_to_columns(hop: Hop, upstream: bool) -> bool:
    """Whether a hop over a `reads` edge only repeats what other hops between the same two assets say."""
    if hop.origin.port == Part.WHOLE:
        return hop.onward.port == Part.ROWS and not hop.edge.meaning.tallies
    if upstream:
        return hop.origin.port == Part.ROWS
    return isinstance(hop.origin.port, str) and hop.onward.port == Part.WHOLE
