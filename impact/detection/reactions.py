"""Where else a write lands: through a view, a foreign key, a trigger, a partition, inheritance or a table's history."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from impact.detection.sides import Side
from impact.detection.surroundings import said
from lineage.closure import closure
from lineage.names import leaf_of
from lineage.sql.surroundings.notes import EMPTY, THEN, Topic
from lineage.sql.surroundings.references import ForeignKey, foreign_keys
from lineage.vocabulary import AssetKey

INSERT, UPDATE, DELETE = "insert", "update", "delete"
PARTITION = re.compile(r"\bPARTITION\s+OF\b", re.I)
Write = tuple[AssetKey, str]
"""A table, and one of those three events."""

_EVENTS = {
    INSERT: re.compile(r"\b(?:INSERT|COPY|LOAD)\b|\b(?:REPLACE|UPSERT)\b(?!\s*\()", re.I),
    UPDATE: re.compile(r"\b(?:UPDATE|UPSERT)\b", re.I),
    # MySQL's REPLACE deletes the row that it meets.
    DELETE: re.compile(r"\b(?:DELETE|TRUNCATE|OVERWRITE)\b|\bREPLACE\b(?!\s*\()", re.I),
}
_VIEW = re.compile(r"(?:CREATE|ALTER)\s+(?:(?!MATERIALIZED|TABLE)\S+\s+){0,12}?VIEW\b", re.I)
_RENAME = re.compile(r"RENAME\b|ALTER\s+TABLE\s.*\sRENAME\s+(?:TO|AS)\b", re.I | re.S)
_INHERITS = re.compile(r"\bINHERITS\s*\(([^)]*)\)|(?<!\bNO\s)\bINHERIT\s+([^\s;]+)", re.I)
_HISTORY = re.compile(r"history_table = (?:\S+ \. )*(\S+)")
_TRIGGER = re.compile(r"^(?:constraint )?trigger (?:if not exists )?(?:\S+ \. )*(\S+)(.*)", re.M)


def events_in(statements: Iterable[str]) -> set[str]:
    text = "\n".join(statements)
    return {event for event, pattern in _EVENTS.items() if pattern.search(text)}


class Reactions:
    def __init__(self, side: Side) -> None:
        self._side = side

    def writes_to(self, key: AssetKey) -> set[Write]:
        """The project's own."""
        is_emptied = any(EMPTY in run.split(THEN) for run in self._said(key, Topic.LOADING))
        return {(key, event) for event in events_in(self._side.writing(key)) | ({DELETE} if is_emptied else set())}

    def set_off_by(self, writes: set[Write]) -> set[Write]:
        """With the writes themselves, at any depth."""
        found = closure(writes, lambda write: self._next(*write))
        # A parent shows its children's rows, but nothing of its own reacts to them.
        return closure(found, lambda write: ((each, write[1]) for each in self._parents(write[0])))

    def views_under(self, key: AssetKey) -> set[AssetKey]:
        """The plain views that a write to it goes through, itself included."""
        return set(filter(self._viewed, closure([key], self._viewed)))

    def has_kin(self, key: AssetKey) -> bool:
        """It inherits from a table, or one from it."""
        return key in self._heirs or bool(self._parents(key))

    def foreign_keys(self, key: AssetKey) -> set[ForeignKey]:
        return foreign_keys(self._said(key, Topic.CONSTRAINT))

    def _next(self, key: AssetKey, event: str) -> Iterator[Write]:
        yield from ((each, event) for each in self._viewed(key))
        for name in self._said(key, Topic.TRIGGER):
            for target, header in self._triggered.get(name, ()):
                yield from self.writes_to(target) if event in events_in([header]) else ()
        if event == INSERT:
            return
        options = self._said(key, Topic.OPTION)
        yield from ((each, event) for each in self._heirs.get(key, ()))
        for found in filter(None, map(_HISTORY.search, options)):
            yield from ((each, INSERT) for each in self._called(found[1]))
        # TRUNCATE … CASCADE follows every key.
        takes_all = any(text.startswith("truncate") and text.endswith("cascade") for text in options)
        for child, actions in (each for name in self._names(key) for each in self._referring.get(name, ())):
            if event == DELETE and (takes_all or "on delete cascade" in actions):
                yield child, DELETE
            elif any(each.startswith(f"on {event}") for each in actions):
                yield child, UPDATE

    def _viewed(self, key: AssetKey) -> set[AssetKey]:
        return self._side.read_by(key) - {key} if any(map(_VIEW.match, self._side.code(key))) else set()

    def _parents(self, key: AssetKey) -> set[AssetKey]:
        if any(map(PARTITION.search, self._side.code(key))):
            return self._sources_of(key, PARTITION)
        return {parent for parent, heirs in self._heirs.items() if key in heirs}

    def _names(self, key: AssetKey) -> set[str]:
        """A foreign key follows its parent to a new name."""
        return {leaf_of(each.name) for each in closure([key], lambda later: self._sources_of(later, _RENAME))}

    def _sources_of(self, key: AssetKey, pattern: re.Pattern[str]) -> set[AssetKey]:
        files = {each.name for each in self._side.processes[key] if pattern.search(each.code)}
        return {edge.source for edge in self._side.edges[key] if edge.process in files} - {key}

    def _said(self, key: AssetKey, topic: Topic) -> list[str]:
        return list(said(self._side.assets[key], topic)) if key in self._side.assets else []

    def _called(self, name: str) -> list[AssetKey]:
        return [key for key in self._side.assets if leaf_of(key.name) == _bare(name)]

    @cached_property
    def _referring(self) -> dict[str, list[tuple[AssetKey, frozenset[str]]]]:
        found = defaultdict(list)
        for key in self._side.assets:
            for parent, actions in self.foreign_keys(key):
                found[parent].append((key, actions))
        return found

    @cached_property
    def _heirs(self) -> dict[AssetKey, set[AssetKey]]:
        found = defaultdict(set)
        for process in self._side.batch.processes:
            for name in ",".join(map("".join, _INHERITS.findall(process.code))).split(","):
                for parent in self._called(leaf_of(name).strip()) if name else ():
                    found[parent].add(process.target)
        return found

    @cached_property
    def _triggered(self) -> dict[str, list[tuple[AssetKey, str]]]:
        """By a trigger's name: each table that it writes to, and the rest of its header."""
        found = defaultdict(list)
        for key in self._side.assets:
            for name, header in _TRIGGER.findall("\n".join(self._said(key, Topic.CONTROL))):
                found[_bare(name)].append((key, header))
        return found


def _bare(name: str) -> str:
    return name.strip('"').lower()
