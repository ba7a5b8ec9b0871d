"""Where else a write lands: through a view, a foreign key, a trigger, a partition, inheritance or a table's history."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from lineage.batch import Asset
from lineage.closure import closure
from lineage.sql.surroundings.events import UPDATE, is_met
from lineage.vocabulary import AssetKey

ATTRIBUTE = "reactions"
ANY = "*"
"""Any event, or any column."""
SHOWN = "shown"
"""The event of a parent whose heir is written: it shows other rows, but nothing of its own reacts to them."""
VIEW, BRANCH = "a write through the view", "a condition"
TRIGGER = "trigger "
"""Before a trigger's name."""
INHERITANCE, PARTITIONING, HISTORY = "inheritance", "partitioning", "system versioning"
Write = tuple[AssetKey, str]
"""A table and an event."""


class Reaction(NamedTuple):
    """Of the table whose writes set it off."""

    awaits: str
    target: str
    does: str
    """Nothing if it is the same event."""
    how: str
    columns: tuple[str, ...] = ()
    """Those whose values decide what it does."""
    own_columns: tuple[str, ...] = ()
    """The same among the target's."""


Lookup = Callable[[AssetKey], Iterable[Reaction]]


def of(asset: Asset | None) -> list[Reaction]:
    stored = asset.attributes.get(ATTRIBUTE, ()) if asset else ()
    return [Reaction._make([*each[:4], *map(tuple, each[4:])]) for each in stored]


def through_view(table: AssetKey) -> Reaction:
    return Reaction(ANY, table.name, "", VIEW)


def met_by(write: Write, reactions: Lookup) -> Iterator[tuple[Reaction, Write]]:
    """Each reaction to it, with the write that this makes."""
    key, event = write
    for each in reactions(key):
        if each.awaits == ANY or is_met(each.awaits, event):
            # A view may call the column by another name.
            same = UPDATE if each.how == VIEW and event.startswith(UPDATE) else event
            yield each, (key._replace(name=each.target), each.does or same)


def set_off_by(writes: Iterable[Write], reactions: Lookup) -> set[Write]:
    """With the writes themselves, at any depth."""
    return closure(writes, lambda write: (made for _, made in met_by(write, reactions)))
