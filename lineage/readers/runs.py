"""What each routine and file of a SQL project writes, in order, with its calls replaced by what they run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from lineage.closure import closure
from lineage.readers.collector import Collector
from lineage.readers.scripts import Script
from lineage.sql.outline import Outline, Purpose, Reference
from lineage.sql.surroundings.events import ASSIGN, UPDATE
from lineage.sql.surroundings.notes import ALTER, REFILL, REFRESH, Note, Topic
from lineage.vocabulary import AssetKey

Placed = tuple[Script, Note]
_OF_A_RUN = (Topic.LOADING, Topic.CALL, Topic.ALTERING)


class Step(NamedTuple):
    target: AssetKey
    verb: str
    mark: str
    """Tells it from other statements with that verb."""
    sources: frozenset[AssetKey] = frozenset()
    events: tuple[str, ...] = ()


def unit_of(script: Script) -> str:
    return PurePosixPath(script.path).name.lower()


class Runs:
    def __init__(
        self, scripts: list[Script], targets: Mapping[tuple[str, int], AssetKey], collector: Collector
    ) -> None:
        """`targets` has the asset of each file's steps."""
        self.scripts, self._targets, self._collector = scripts, targets, collector
        self.units: dict[str, dict[str, list[Placed]]] = {}
        """For each routine's or file's name, and each file that has one so called: its writes and calls, in order."""
        self._by_topic: dict[Topic, list[Placed]] = defaultdict(list)
        self._steps: dict[tuple[str, int], list[Step]] = {}
        self._fired: dict[str, list[Step]] = {}
        for script in scripts:
            for note in script.outlined.notes:
                self._by_topic[note.topic].append((script, note))
                if note.topic in _OF_A_RUN:
                    files = self.units.setdefault(note.name or unit_of(script), {})
                    files.setdefault(script.path, []).append((script, note))

    def noted(self, topic: Topic) -> list[Placed]:
        return self._by_topic[topic]

    def key(self, table: Reference) -> AssetKey:
        return self._collector.key(self._collector.resolve(table)[0])

    def of_step(self, script: Script, note: Note) -> AssetKey | None:
        return self._targets.get((script.path, note.step or 0))

    def target(self, script: Script, note: Note) -> AssetKey | None:
        return self.of_step(script, note) if note.table is None else self.key(note.table)

    def outlines(self) -> Iterator[tuple[AssetKey, Outline]]:
        for script in self.scripts:
            for position, outline in enumerate(script.outlined.steps):
                if key := self._targets.get((script.path, position)):
                    yield key, outline

    def writes_of(self, units: Iterable[str]) -> list[Step]:
        """Without their DDL."""
        call = Note(Topic.CALL, mentions=tuple(units))
        placed = self._expanded([(self.scripts[0], call)], set())
        return [step for each in placed if each[1].topic == Topic.LOADING for step in self._step(*each)]

    def decided_by(self, note: Note) -> set[AssetKey]:
        """The table of a test or an outcome, or else those that its routines write."""
        return {self.key(note.table)} if note.table else {each.target for each in self.writes_of(note.mentions)}

    def fired_by(self, trigger: str) -> list[Step]:
        """A function that several tables share sets fields only in the row for which it is run."""
        if trigger not in self._fired:
            writes, own = self.writes_of([trigger]), self.tables_of.get(trigger, set())
            self._fired[trigger] = [each for each in writes if each.events != (ASSIGN,) or each.target in own]
        return self._fired[trigger]

    def functions_elsewhere(self, script: Script, trigger: str) -> list[Note]:
        """What its function does with the row, as other files define it."""
        own = self.units.get(trigger, {}).get(script.path, ())
        called = {name for _, note in own if note.topic == Topic.CALL for name in note.mentions}
        return [note for other, note in self.noted(Topic.ROW) if note.name in called and other.path != script.path]

    def steps(self, unit: str, path: str) -> list[Step]:
        return [step for each in self._expanded(self.units[unit][path], {unit}) for step in self._step(*each)]

    def through_views(self, sources: Iterable[AssetKey]) -> frozenset[AssetKey]:
        return frozenset(closure(sources, lambda key: self._under.get(key, ())))

    def _expanded(self, run: Sequence[Placed], seen: set[str]) -> Iterator[Placed]:
        """Each call is replaced by what it runs, the first time."""
        pending = list(reversed(run))
        while pending:
            script, note = pending.pop()
            if note.topic != Topic.CALL:
                yield script, note
                continue
            for name in (each for each in note.mentions if each in self.units and each not in seen):
                seen.add(name)
                pending += reversed([each for its in self.units[name].values() for each in its])

    def _step(self, script: Script, note: Note) -> list[Step]:
        """Kept, as each trigger that shares a function runs all of it."""
        if (place := (script.path, id(note))) not in self._steps:
            self._steps[place] = list(self._steps_of(script, note))
        return self._steps[place]

    def _steps_of(self, script: Script, note: Note) -> Iterator[Step]:
        verb, _, mark = note.text.partition(" ")
        if note.topic == Topic.ALTERING and note.mentions:
            written = dict.fromkeys(each.target for name in note.mentions for each in self.fired_by(name))
            yield from (Step(key, verb, mark) for key in written)
            yield from (Step(key, ALTER, mark) for name in note.mentions for key in self.intercepted.get(name, ()))
        elif key := self.target(script, note):
            outline = None if note.step is None else script.outlined.steps[note.step]
            read = outline.sources if outline and outline.purpose != Purpose.DEFINE else ()
            sources = self._under.get(key, set()) if verb == REFRESH else map(self.key, read)
            yield Step(key, verb, mark, self.through_views(sources), (UPDATE,) if verb == REFILL else note.mentions)

    @cached_property
    def tables_of(self) -> dict[str, set[AssetKey | None]]:
        """By a trigger's name."""
        found = defaultdict(set)
        for script, note in self.noted(Topic.FIRING):
            found[note.name].add(self.target(script, note))
        return found

    @cached_property
    def intercepted(self) -> dict[str, list[AssetKey]]:
        """The table of each BEFORE or INSTEAD OF trigger, which may keep a write from it."""
        found = defaultdict(list)
        for _, note in self.noted(Topic.OPTION):
            if note.name and note.table:
                found[note.name].append(self.key(note.table))
        return found

    @cached_property
    def _under(self) -> dict[AssetKey, set[AssetKey]]:
        """What each view reads, whether it is materialized or not."""
        found: dict[AssetKey, set[AssetKey]] = defaultdict(set)
        for key, outline in self.outlines():
            if outline.type.endswith("view"):
                found[key].update(map(self.key, outline.sources))
        return found
