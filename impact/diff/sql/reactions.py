"""The writes of one reading, and what they set off."""

import re
from collections.abc import Collection, Iterable

from impact.diff.snapshot import Snapshot
from impact.diff.sql.table_facts import said
from lineage import reactions
from lineage.closure import closure
from lineage.reactions import INHERITANCE, PARTITIONING, SHOWN, Reaction, Write
from lineage.sql.surroundings.events import CASCADE, DELETE, TRUNCATE, UPDATE, events_in
from lineage.sql.surroundings.notes import EMPTY, THEN, Topic
from lineage.sql.surroundings.references import ForeignKey, foreign_keys
from lineage.vocabulary import AssetKey

PARTITION = re.compile(r"\bPARTITION\s+OF\b", re.I)
STREAM = re.compile(r"CREATE\s+(?:OR\s+REPLACE\s+)?STREAM\b", re.I)
_VIEW = re.compile(r"(?:CREATE|ALTER)\s+(?:(?!MATERIALIZED|TABLE)\S+\s+){0,12}?VIEW\b", re.I)


class Reactions:
    def __init__(self, side: Snapshot) -> None:
        self._side = side

    def writes_to(self, key: AssetKey) -> set[Write]:
        """The project's own."""
        events = events_in(self._side.writing(key))
        if any(EMPTY in run.split(THEN) for run in self._said(key, Topic.LOADING)):
            events |= {DELETE, TRUNCATE}
        if any(text.startswith(TRUNCATE) and text.endswith("cascade") for text in self._said(key, Topic.OPTION)):
            events.add(CASCADE)
        return {(key, event) for event in events}

    def set_off_by(self, writes: set[Write]) -> set[Write]:
        """With the writes themselves, at any depth."""
        found = reactions.set_off_by(writes, self._of)
        return {(key, UPDATE if event.startswith(UPDATE) else event) for key, event in found}

    def views_under(self, key: AssetKey) -> set[AssetKey]:
        """The plain views that a write to it goes through, itself included."""
        return set(filter(self._viewed, closure([key], self._viewed)))

    def has_kin(self, key: AssetKey) -> bool:
        """It shares rows with a parent, an heir or a partition."""
        return any(each.how in (INHERITANCE, PARTITIONING) for each in reactions.of(self._side.assets.get(key)))

    def kin_of(self, key: AssetKey, ties: Collection[str]) -> set[AssetKey]:
        """With itself, at any depth. An heir's parent is not among them."""

        def below(table: AssetKey) -> Iterable[AssetKey]:
            own = reactions.of(self._side.assets.get(table))
            return (table._replace(name=each.target) for each in own if each.how in ties and each.does != SHOWN)

        return closure([key], below)

    def foreign_keys(self, key: AssetKey) -> set[ForeignKey]:
        return foreign_keys(self._said(key, Topic.CONSTRAINT))

    def _of(self, key: AssetKey) -> Iterable[Reaction]:
        return (*reactions.of(self._side.assets.get(key)), *map(reactions.through_view, self._viewed(key)))

    def _viewed(self, key: AssetKey) -> set[AssetKey]:
        return self._side.read_by(key) - {key} if any(map(_VIEW.match, self._side.code(key))) else set()

    def _said(self, key: AssetKey, topic: Topic) -> list[str]:
        return list(said(self._side.assets[key], topic)) if key in self._side.assets else []
