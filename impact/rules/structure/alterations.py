"""The ways in which a statement's result changes while it keeps running, or once it is repaired."""

from collections.abc import Iterator

from impact.rules.signals import Signal, Technical, What
from impact.rules.structure.stars import lost
from impact.rules.structure.statement import Move, Statement
from impact.rules.travel import fed


def of(statement: Statement, passed: list[Signal], is_broken: bool) -> Iterator[Signal]:
    yield from _fed_by_what_goes(statement, lost(passed), is_broken)
    yield from _captured_names(statement)
    for move in (*_new_deciders(statement), *(() if is_broken else _shifted(statement))):
        yield move.signal.over(statement.edge(move.star.table), What.ROWS, None, Technical.CHANGED_VALUES)
    for move in filter(statement.has_place_for, statement.taken(statement.binding.by_name, 1)):
        yield move.signal.over(statement.edge(move.star.table), What.VALUES, move.column, Technical.CHANGED_VALUES)


def _fed_by_what_goes(statement: Statement, passed_on: set[str | None], is_broken: bool) -> Iterator[Signal]:
    named = {name.providers[0] for name in statement.binding.names if name.providers}
    rebound = {name.providers[0] for name in statement.binding.names if len(name.providers) > 1}
    for column, signal in statement.gone.items():
        # A column that is merely renamed, and never named here, still holds the same values.
        if signal.detail and not is_broken and column not in named:
            continue
        if column in rebound and not is_broken:
            signal = signal._replace(
                note=f"in {statement.label}, the name {column[1]} silently comes to mean another column"
            )
        for edge in statement.edges_from(column):
            if (edge.target_column is None or edge.target_column not in passed_on) and not edge.is_uncertain:
                yield from fed(signal, edge)


def _captured_names(statement: Statement) -> Iterator[Signal]:
    for name in statement.binding.names:
        for table in name.captors:
            if signal := statement.added.get((table, name.name)):
                note = f"in {statement.label}, the name {name.name} silently comes to mean the new column"
                yield signal._replace(note=note).over(statement.edge(table), What.ROWS, None, Technical.CHANGED_VALUES)


def _new_deciders(statement: Statement) -> Iterator[Move]:
    """A new column under DISTINCT *, or on both sides of a NATURAL JOIN, has a say in which rows there are."""
    yield from (move for move in statement.resized(statement.binding.absorbed) if move.signal.what == What.ADDED)
    for sides in statement.binding.matched:
        on_the_right = {move.column for move in statement.taken(sides.right, 1)}
        yield from (move for move in statement.taken(sides.left, 1) if move.column in on_the_right)


def _shifted(statement: Statement) -> Iterator[Move]:
    """The counts still match, but where different columns went the rest no longer line up."""
    for width in statement.binding.widths:
        left, right = (
            [move for move in statement.resized(side) if not move.signal.detail] for side in (width.left, width.right)
        )
        if right and {move.column for move in left} != {move.column for move in right}:
            yield right[0]
        # A merged column that one side loses stays, but at the other side's place.
        yield from (
            move for move in statement.taken(width.left + width.right, -1) if move.column in (move.star.merged or ())
        )
