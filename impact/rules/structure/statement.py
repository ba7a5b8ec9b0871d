"""One statement, with the columns that its sources lose and gain."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from impact.rules.signals import Signal, What
from lineage.batch import Asset, Edge
from lineage.binding import Binding, ColumnName, Name, Star
from lineage.vocabulary import Role


class Move(NamedTuple):
    """A column that a star loses (-1) or gains (+1)."""

    star: Star
    column: str
    signal: Signal
    step: int


def implied_binding(edges: Iterable[Edge]) -> Binding:
    """Evidence other than SQL names exactly the columns that its edges start from."""
    columns = ((edge.source.name, edge.source_column) for edge in edges if edge.source_column and not edge.is_uncertain)
    return Binding(names=tuple(Name(column[1], (column,)) for column in columns))


@dataclass
class Statement:
    target: Asset
    binding: Binding
    edges: list[Edge]
    gone: dict[ColumnName, Signal] = field(default_factory=dict)
    added: dict[ColumnName, Signal] = field(default_factory=dict)
    """Includes the new names of renamed columns."""

    @property
    def label(self) -> str:
        return self.target.label or self.target.key.name

    @property
    def columns(self) -> set[str]:
        return {column.name for column in self.target.columns}

    def arrive(self, table: str, signal: Signal) -> None:
        assert signal.column
        (self.gone if signal.what == What.GONE else self.added)[table, signal.column] = signal
        if signal.what == What.GONE and signal.detail:
            self.added[table, signal.detail] = signal

    def edges_from(self, column: ColumnName) -> list[Edge]:
        return [edge for edge in self.edges if (edge.source.name, edge.source_column) == column]

    def edge(self, table: str, column: str | None = None) -> Edge:
        """The edge that best shows how the statement depends on a column, or else on its table."""
        reads = [edge for edge in self.edges if edge.source.name == table and edge.role == Role.READS]
        return ((self.edges_from((table, column)) if column else []) or reads)[0]

    def taken(self, stars: Iterable[Star], step: int) -> list[Move]:
        columns = (self.gone if step < 0 else self.added).items()
        return [
            Move(star, name, signal, step)
            for star in stars
            for (table, name), signal in columns
            if star.takes(table, name)
        ]

    def resized(self, stars: tuple[Star, ...]) -> list[Move]:
        """What the stars lose and gain. A merged column comes with its first side, and goes with its second."""
        moves, seen = [], Counter[tuple[str, int]]()
        for move in (*self.taken(stars, -1), *self.taken(stars, 1)):
            merged = move.star.merged
            seen[move.column, move.step] += merged is not None
            turn = 1 if move.column not in (merged or ()) else 2 if move.step < 0 else 0
            if merged is None or seen[move.column, move.step] == turn:
                moves.append(move)
        return moves

    def has_place_for(self, move: Move) -> bool:
        """Where columns are written by name, a new one needs a column of the target that nothing else fills."""
        return move.column in self.columns - set(self.binding.writes) or move.column in (move.star.merged or ())
