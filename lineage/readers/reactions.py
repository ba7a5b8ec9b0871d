"""What each table of a SQL project does about a write: its triggers, the keys that refer to it, and its kin."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from lineage import reactions
from lineage.batch import Asset
from lineage.closure import closure
from lineage.names import leaf_of
from lineage.reactions import ANY, HISTORY, INHERITANCE, PARTITIONING, SHOWN, TRIGGER, Reaction
from lineage.readers.collector import Collector, may_be_same
from lineage.readers.runs import Runs
from lineage.sql.dialects import find_dialect
from lineage.sql.outline import Purpose, Reference
from lineage.sql.script.skimming import name_parts
from lineage.sql.surroundings.events import ASSIGN, CASCADE, DELETE, INSERT, TRUNCATE, UPDATE, update_of
from lineage.sql.surroundings.notes import ATTACHES, INHERITS, Topic
from lineage.sql.surroundings.references import foreign_keys, referred_to
from lineage.sql.surroundings.verbs import spelt_as_a_name
from lineage.vocabulary import AssetKey, AssetKind

_HISTORY = re.compile(r"history_table = ((?:\S+ \. )*\S+)")
_ENFORCE_NO_KEYS = ("snowflake", "redshift", "bigquery", "databricks")
_Found = Iterator[tuple[AssetKey, Reaction]]


class Reactions:
    def __init__(self, runs: Runs, collector: Collector) -> None:
        self._runs, self._collector = runs, collector
        self._dialect = find_dialect(collector.context.dialect)
        self._all: dict[AssetKey, list[Reaction]] = {}
        self.own: dict[AssetKey, set[Reaction]] = defaultdict(set)
        """What the project's DDL says, views apart."""
        self.reading: set[tuple[AssetKey, Reaction]] = set()
        """Those whose function reads its row, but stands in another file, where it is analysed without its table."""
        for key, reaction in (*self._of_triggers(), *self._of_keys(), *self._of_kin(), *self._of_histories()):
            for name in closure([key], lambda former: self._renamed.get(former, ())):
                self.own[name].add(reaction)

    def of(self, key: AssetKey) -> list[Reaction]:
        """With what the project that makes the table says."""
        if key not in self._all:
            stored = (
                each for asset in self._elsewhere(leaf_of(key.name)) if asset.key == key for each in reactions.of(asset)
            )
            under = map(reactions.through_view, self._viewed.get(key, set()) - {key})
            self._all[key] = sorted({*self.own.get(key, ()), *stored, *under})
        return self._all[key]

    def _of_triggers(self) -> _Found:
        for script, note in self._runs.noted(Topic.FIRING):
            if not (key := self._runs.target(script, note)):
                continue
            functions = self._runs.functions_elsewhere(script, note.name)
            read = [column for each in functions for column in each.mentions]
            columns = self._spelt(key, dict.fromkeys((*note.mentions, *read)))
            writes = [(each.target, event) for each in self._runs.fired_by(note.name) for event in each.events]
            if note.name in self._runs.intercepted and any(each.text for each in functions):
                writes.append((key, ASSIGN))
            for target, event in (each for each in writes if each[0] == key or each[1] != ASSIGN):
                reaction = Reaction(note.text, target.name, event, TRIGGER + note.name, columns)
                self.reading.update([(key, reaction)] if read else ())
                yield key, reaction

    def _of_keys(self) -> _Found:
        referring: dict[tuple[AssetKey, str], list[str]] = defaultdict(list)
        notes = (*self._runs.noted(Topic.CONSTRAINT), *self._runs.noted(Topic.REFERRING))
        for script, note in notes if self._dialect.name not in _ENFORCE_NO_KEYS else ():
            if foreign_keys([note.text]) and (child := self._runs.target(script, note)):
                referring[child, note.text.partition(" as part ")[0]].append(note.column)
        for (child, text), own in referring.items():
            name, listed = referred_to(text)
            for parent in self._called(name):
                asset = self._asset(parent)
                columns = self._spelt(parent, listed) or tuple(asset.attributes.get("grain", ()) if asset else ())
                key = Reaction(CASCADE, child.name, CASCADE, "TRUNCATE … CASCADE", columns, tuple(own))
                yield parent, key
                for action in (action for each in foreign_keys([text]) for action in each.actions):
                    yield from ((parent, each) for each in _acting(key._replace(how=action.upper())))

    def _of_kin(self) -> _Found:
        for script, note in self._runs.noted(Topic.KINSHIP):
            child, parent = self._runs.of_step(script, note), self._runs.target(script, note)
            if not (child and parent):
                continue
            if note.text == INHERITS:
                yield child, Reaction(ANY, parent.name, SHOWN, INHERITANCE, (ANY,))
                passed_down = (UPDATE, DELETE, TRUNCATE, CASCADE)
                yield from ((parent, Reaction(each, child.name, "", INHERITANCE, (ANY,))) for each in passed_down)
            else:
                child, parent = (parent, child) if note.text == ATTACHES else (child, parent)
                yield child, Reaction(ANY, parent.name, "", PARTITIONING, (ANY,))
                yield parent, Reaction(ANY, child.name, "", PARTITIONING, (ANY,))

    def _of_histories(self) -> _Found:
        for script, note in self._runs.noted(Topic.OPTION):
            parts = (found := _HISTORY.search(note.text)) and name_parts(spelt_as_a_name(found[1]), self._dialect)
            if parts and (key := self._runs.target(script, note)):
                history = self._runs.key(Reference(parts)).name
                yield from ((key, Reaction(each, history, INSERT, HISTORY, (ANY,))) for each in (UPDATE, DELETE))

    def _called(self, name: str) -> list[AssetKey]:
        """A key's note does not keep the search path, so a bare name stands for the table of any schema."""
        namesakes = self._by_leaf.get(leaf_of(name), [])
        return [key for key in namesakes if may_be_same(name, key.name.lower())] or namesakes

    def _asset(self, key: AssetKey) -> Asset | None:
        known = (self._collector.assets.get(key), *self._elsewhere(leaf_of(key.name)))
        return next((each for each in known if each and each.key == key and each.columns), None)

    def _spelt(self, key: AssetKey, columns: Iterable[str]) -> tuple[str, ...]:
        known = {each.name.lower(): each.name for each in asset.columns} if (asset := self._asset(key)) else {}
        return tuple(known.get(each) or self._dialect.fold(each) for each in columns)

    def _elsewhere(self, leaf: str) -> Iterable[Asset]:
        return self._collector.called_elsewhere(leaf).values()

    @cached_property
    def _by_leaf(self) -> dict[str, list[AssetKey]]:
        emptied = (self._runs.key(note.table) for _, note in self._runs.noted(Topic.LOADING) if note.table)
        found: dict[str, list[AssetKey]] = defaultdict(list)
        for key in sorted({*self._collector.assets, *emptied}):
            found[leaf_of(key.name)] += [key] if key.kind == AssetKind.DATASET else []
        return found

    @cached_property
    def _viewed(self) -> dict[AssetKey, set[AssetKey]]:
        found: dict[AssetKey, set[AssetKey]] = defaultdict(set)
        for key, outline in self._runs.outlines():
            found[key].update(map(self._runs.key, outline.sources) if outline.type == "view" else ())
        return found

    @cached_property
    def _renamed(self) -> dict[AssetKey, set[AssetKey]]:
        """Keys and triggers follow a table to its new name."""
        found = defaultdict(set)
        for key, outline in self._runs.outlines():
            for former in outline.sources if outline.purpose == Purpose.RENAME else ():
                found[self._runs.key(former)].add(key)
        return found


def _acting(key: Reaction) -> Iterator[Reaction]:
    """`how` is one action of a foreign key."""
    awaited = [DELETE] if key.how.startswith("ON DELETE") else [*map(update_of, key.columns)] or [UPDATE]
    done = [DELETE] if key.how == "ON DELETE CASCADE" else [*map(update_of, key.own_columns)]
    return (key._replace(awaits=event, does=does) for event in awaited for does in done)
