"""The edits that alter no data, but that PostgreSQL refuses because of a view that is already there."""

import re
from collections.abc import Iterator

from impact.diff.accounting import Edit
from impact.diff.snapshot import SnapshotPair
from lineage.readers.sql import Statement

_RETYPED = re.compile(r"\balter (?:column )?(\S+) (?:set data )?type ")


def edits(pair: SnapshotPair, was: list[Statement], now: list[Statement]) -> Iterator[Edit]:
    base, head = pair.base, pair.head
    old_texts = {each.unit.text for each in was}
    new = [each for each in now if each.unit.text not in old_texts]
    # A file that is edited is run again, with the DROP that it always had.
    edited = {each.path for each in new}
    dropped = {key for each in now if each.path in edited and each.unit.text.startswith("drop ") for key in each.tables}
    views = {key for key in base.assets.keys() & head.assets.keys() if base.is_query(key)} - dropped
    for statement in new:
        text = statement.unit.text
        for key in views & statement.tables if text.startswith("create or replace view ") else ():
            before, after = ([column.name for column in side.assets[key].columns] for side in (base, head))
            if {*before} <= {*after} and before != after[: len(before)]:
                yield Edit(
                    key.name, [key], after, why="PostgreSQL replaces a view only if its columns keep their places"
                )
        for column in _RETYPED.findall(text) if text.startswith("alter table ") else ():
            uses = (edge for key in views for edge in base.edges[key] if edge.source in statement.tables)
            for key in sorted({edge.target for edge in uses if edge.source_column == column.strip('"')}):
                why = f"PostgreSQL will not change the type of {column} while this view uses it"
                yield Edit(key.name, [key], text, why=why)
