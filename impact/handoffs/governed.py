"""The governance values of many assets at once, as their pages show them."""

from collections.abc import Collection

from curation.metadata.lookup import Lookup
from curation.propagation import scales
from curation.propagation.values import Port, State
from lineage.governance import PROTECTIVE, WHOLE, Field, Voice
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey

Metadata = dict[str, dict[str, str | None]]
"""By field: its value, state and rule."""


class Governed:
    def __init__(self, graph: StoredGraph, keys: Collection[AssetKey]) -> None:
        # The stored values are today's.
        self._lookup = Lookup(graph, is_fresh=graph.at is not None)
        self._lookup.load(keys)
        self._stated = graph.stated(keys)
        # A value that was set keeps the spelling that it was given.
        self._spellings = {
            (key, each.column.lower(), each.field, scales.spelt(each.field, each.value)): each.value
            for key, stated in self._stated.items()
            for each in sorted(stated, key=lambda each: each.voice)[::-1]
            if each.field in PROTECTIVE[1:]
        }

    def of(self, key: AssetKey, column: str = WHOLE) -> Metadata:
        found = {}
        for field, each in self._lookup.shown(Port(key, column)).items():
            given = (
                each.value and each.state == State.SET and self._spellings.get((key, column.lower(), field, each.value))
            )
            found[field.value] = {"value": given or each.value, "state": each.state.value, "rule": each.rule or None}
        return found

    def as_tags(self, key: AssetKey) -> list[str]:
        """What code and people say of the asset itself, in the words that a tag would say it in."""
        said = sorted(self._stated.get(key, ()), key=lambda each: each.voice)[::-1]
        own = {each.field: each.value for each in said if each.column == WHOLE and each.voice <= Voice.CODE}
        return [f"{field}:{value}" for field, value in sorted(own.items()) if field != Field.DESCRIPTION]
