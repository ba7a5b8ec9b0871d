"""Binding facts: what a statement needs of its tables in order to compile.

Edges say what flows. These say what fails when a column is dropped, renamed or added.
Tables are named by their dataset name.
"""

from typing import Any, NamedTuple

ColumnName = tuple[str, str]


class Name(NamedTuple):
    """A column name in the statement, and what it can bind to."""

    name: str
    providers: tuple[ColumnName, ...]
    """Table columns that supply the name, in the order tried."""
    survives: bool = False
    """Something else, such as an alias, supplies the name once every provider is gone."""
    rivals: tuple[str, ...] = ()
    """Tables that would make the name ambiguous by gaining such a column."""
    captors: tuple[str, ...] = ()
    """Tables that would silently take the name over by gaining such a column."""


class Star(NamedTuple):
    """Every column of a table, present and future."""

    table: str
    excluded: tuple[str, ...] = ()
    by_name: bool = False
    """One branch of UNION BY NAME, where another branch may supply the same column."""

    def takes(self, table: str, column: str) -> bool:
        return table == self.table and column not in self.excluded


class Width(NamedTuple):
    """Two lists matched by position, whose stars must grow and shrink together."""

    left: tuple[Star, ...]
    right: tuple[Star, ...] = ()
    may_grow: bool = False
    spare: int = 0
    """How many columns can go without harm."""


class Binding(NamedTuple):
    names: tuple[Name, ...] = ()
    stars: tuple[Star, ...] = ()
    """Stars that shape the target's own columns."""
    absorbed: tuple[Star, ...] = ()
    """Stars whose every column decides the result, as in SELECT DISTINCT *."""
    widths: tuple[Width, ...] = ()
    writes: tuple[str, ...] = ()
    """Columns of an existing target that the statement fills."""
    positional: bool = False
    """It fills them by position, without naming them."""
    modifies: bool = False
    """It writes into a table that exists apart from it."""
    fills_every_column: bool = False
    """The database refuses it once the target has a further column."""
    allows_duplicates: bool = False
    """The database renames a repeated output column instead of refusing it."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Binding":
        def stars(rows: list[Any]) -> tuple[Star, ...]:
            return tuple(Star(table, tuple(excluded), by_name) for table, excluded, by_name in rows)

        names = tuple(
            Name(name, tuple(map(tuple, providers)), survives, tuple(rivals), tuple(captors))
            for name, providers, survives, rivals, captors in stored["names"]
        )
        return cls(**stored)._replace(
            names=names,
            stars=stars(stored["stars"]),
            absorbed=stars(stored["absorbed"]),
            widths=tuple(Width(stars(left), stars(right), *rest) for left, right, *rest in stored["widths"]),
            writes=tuple(stored["writes"]),
        )
