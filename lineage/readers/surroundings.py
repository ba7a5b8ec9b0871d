"""Gives each asset of a SQL project the notes that bear on it, from whichever file they come."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from lineage.batch import Asset, Batch
from lineage.closure import closure
from lineage.names import leaf_of
from lineage.readers.collector import Collector
from lineage.readers.migrations import numbered
from lineage.readers.scripts import Script
from lineage.sql.outline import Purpose, Reference
from lineage.sql.surroundings.notes import (
    ATTRIBUTE,
    EMPTY,
    OF,
    RECREATE,
    REFRESH,
    THEN,
    WHOLE,
    Note,
    Topic,
    fingerprint,
)
from lineage.sql.surroundings.references import foreign_keys
from lineage.vocabulary import AssetKey

_ENUM = re.compile(r"type [^']* as enum \(|alter type [^']* add value ")
_LABEL = re.compile(r"'((?:[^']|'')*)'")
_CASCADE = (EMPTY, "delete", "update", "merge")


class _Write(NamedTuple):
    target: AssetKey
    verb: str
    mark: str
    """Tells it from other statements with that verb."""
    sources: frozenset[AssetKey]


class Surroundings:
    def __init__(
        self, scripts: list[Script], targets: Mapping[tuple[str, int], AssetKey], collector: Collector
    ) -> None:
        """`targets` has the asset of each file's steps."""
        self._scripts, self._targets, self._collector = scripts, targets, collector
        self._own = set(targets.values())
        self._said: dict[AssetKey, dict[str, dict[str, list[str]]]] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(list))
        )
        self._objects: dict[str, list[Note]] = defaultdict(list)
        self._callers: dict[str, list[tuple[str, Note]]] = defaultdict(list)
        self._runs: dict[str, dict[str, list[tuple[Script, Note]]]] = defaultdict(lambda: defaultdict(list))
        """For each routine's or file's name, and each file that has one so called: its writes and calls, in order."""
        self._orders: dict[str, list[Note]] = defaultdict(list)
        """For each routine, what other files drop, suspend or alter of it."""
        for script in scripts:
            defined = {note.name for note in script.outlined.notes if note.topic == Topic.ROUTINE}
            for note in script.outlined.notes:
                unit = note.name or _unit_of(script)
                if note.topic == Topic.OBJECT and not (note.name in defined and note.text.startswith("drop ")):
                    self._objects[note.name].append(note)
                    self._orders[note.name] += [note] if note.name not in defined else []
                elif note.topic in (Topic.LOADING, Topic.CALL):
                    self._runs[unit][script.path].append((script, note))
                for name in note.mentions if note.topic == Topic.CALL else ():
                    self._callers[name].append((unit, note))

    def added_to(self, batch: Batch) -> Batch:
        self._gather()
        self._gather_runs()
        assets = {asset.key: asset for asset in batch.assets}
        # A table that a script only empties or alters is not otherwise the project's.
        assets |= {key: Asset(key, defined=False) for key in self._said if key not in assets}
        return replace(batch, assets=tuple(map(self._with_notes, assets.values())))

    def objects(self) -> dict[str, str]:
        """A fingerprint of each, with all that it names."""
        return {name: fingerprint(ascii(sorted(each.text for each in self._reached([name])))) for name in self._objects}

    def _with_notes(self, asset: Asset) -> Asset:
        """Even with none, which tells an import that looked for them from one that did not."""
        said = {
            str(topic): {column: _listed(topic, texts) for column, texts in sorted(columns.items())}
            for topic, columns in sorted(self._said.get(asset.key, {}).items())
        }
        return (
            replace(asset, attributes={**asset.attributes, ATTRIBUTE: said})
            if said or asset.key in self._own
            else asset
        )

    def _gather(self) -> None:
        everywhere, writing = [], set[AssetKey]()
        at_hand = set(map(_unit_of, self._scripts))
        for script in self._scripts:
            for note in script.outlined.notes:
                if note.topic == Topic.CALL and any("." in name and name not in at_hand for name in note.mentions):
                    # It includes a file that is not here, and that may do anything.
                    everywhere.append(Note(Topic.CONTROL, note.text))
                if note.topic in (Topic.ROUTINE, Topic.OBJECT, Topic.CALL, Topic.LOADING):
                    continue
                if note.step is None and note.table is None:
                    everywhere.append(note)
                elif key := self._target(script, note):
                    self._take(key, note)
                    writing.update([key] if note.topic == Topic.CONTROL else ())
        for key in writing:
            for note in everywhere:
                self._take(key, note)

    def _gather_runs(self) -> None:
        writes: dict[tuple[str, str], list[_Write]] = {}
        for unit, files in self._runs.items():
            notes = [each for its in files.values() for each in its if each[1].topic == Topic.LOADING]
            calls = [note.text for note in self._calls_of(unit)]
            for key in filter(None, {self._target(*each) for each in notes}) if calls else ():
                self._said[key][Topic.CONTROL][WHOLE] += calls
            # What is called is part of its callers' runs.
            for path, its in () if self._is_called(unit) else files.items():
                writes[unit, path] = list(self._writes(its, {unit}))
                self._take_run(writes[unit, path], Topic.LOADING)
        for series in numbered(self._scripts):
            runs = [found for each in series if (found := writes.get((_unit_of(each), each.path)))]
            self._take_run([write for run in runs for write in run] if len(runs) > 1 else [], Topic.SERIES)

    def _is_called(self, unit: str) -> bool:
        return any(caller != unit for caller, _ in self._callers.get(unit, ()))

    def _target(self, script: Script, note: Note) -> AssetKey | None:
        if note.table is None:
            return self._targets.get((script.path, note.step or 0))
        return self._collector.key(self._collector.resolve(note.table)[0])

    def _take(self, key: AssetKey, note: Note) -> None:
        used = [each.text for each in self._reached(note.mentions)] if self._objects else []
        if note.text:
            self._said[key][note.topic][note.column].append(note.text)
        if used and note.topic == Topic.USES and all(map(_ENUM.match, used)) and not any("…" in each for each in used):
            self._said[key][Topic.CODES][note.column] += _LABEL.findall(" ".join(used))
        elif used and note.topic in (Topic.DEFAULT, Topic.COLLATION):
            self._said[key][note.topic][note.column] += used
        elif used:
            self._said[key][Topic.USES][WHOLE] += used

    def _reached(self, names: Iterable[str]) -> list[Note]:
        seen = dict.fromkeys(name for name in names if name in self._objects)
        pending = list(seen)
        while pending:
            mentioned = (name for note in self._objects[pending.pop()] for name in note.mentions)
            new = [name for name in dict.fromkeys(mentioned) if name in self._objects and name not in seen]
            seen.update(dict.fromkeys(new))
            pending += new
        return [note for name in sorted(seen) for note in self._objects[name]]

    def _calls_of(self, unit: str) -> list[Note]:
        found, seen, pending = list[Note](), {unit}, [unit]
        while pending:
            found += self._orders.get(pending[-1], ())
            for caller, note in self._callers.get(pending.pop(), ()):
                found.append(note)
                pending += [caller] if caller not in seen else []
                seen.add(caller)
        return found

    def _writes(self, run: Sequence[tuple[Script, Note]], seen: set[str]) -> Iterator[_Write]:
        """Each call is replaced by what it runs, the first time."""
        pending = list(reversed(run))
        while pending:
            script, note = pending.pop()
            if note.topic == Topic.CALL:
                for name in (each for each in note.mentions if each in self._runs and each not in seen):
                    seen.add(name)
                    pending += reversed([each for its in self._runs[name].values() for each in its])
            elif key := self._target(script, note):
                outline = None if note.step is None else script.outlined.steps[note.step]
                read = outline.sources if outline and outline.purpose != Purpose.DEFINE else ()
                verb, _, mark = note.text.partition(" ")
                sources = self._under.get(key, set()) if verb == REFRESH else self._keys(read)
                yield _Write(key, verb, mark, self._through_views(sources))

    def _keys(self, references: Iterable[Reference]) -> set[AssetKey]:
        return {self._collector.key(self._collector.resolve(each)[0]) for each in references}

    @cached_property
    def _under(self) -> dict[AssetKey, set[AssetKey]]:
        """What each view reads, whether it is materialized or not."""
        found: dict[AssetKey, set[AssetKey]] = defaultdict(set)
        for script in self._scripts:
            for position, step in enumerate(script.outlined.steps):
                if step.type.endswith("view") and (key := self._targets.get((script.path, position))):
                    found[key] |= self._keys(step.sources)
        return found

    def _through_views(self, sources: set[AssetKey]) -> frozenset[AssetKey]:
        return frozenset(closure(sources, lambda key: self._under.get(key, ())))

    @cached_property
    def _cascading(self) -> dict[str, set[AssetKey]]:
        """By a table's name, those whose foreign keys pass its deletes or updates on."""
        found: dict[str, set[AssetKey]] = defaultdict(set)
        for key, said in self._said.items():
            constraints = (text for texts in said.get(Topic.CONSTRAINT, {}).values() for text in texts)
            for each in foreign_keys(constraints):
                found[each.parent].update([key] if each.actions else ())
        return found

    def _altered_by(self, write: _Write) -> set[AssetKey]:
        if write.verb == RECREATE:
            return set()
        found = {write.target} if write.verb == REFRESH else set(self._through_views({write.target}))
        if write.verb not in _CASCADE:
            return found
        return closure(found, lambda key: self._cascading.get(leaf_of(key.name), ()))

    def _take_run(self, writes: list[_Write], topic: Topic) -> None:
        positions: dict[AssetKey, list[int]] = defaultdict(list)
        altering: dict[AssetKey, list[int]] = defaultdict(list)
        for position, write in enumerate(writes):
            positions[write.target].append(position)
            for key in self._altered_by(write):
                altering[key].append(position)
        for key, own in positions.items():
            sources = {source for at in own for source in writes[at].sources}
            theirs = (at for source in (key, *sources) for at in altering.get(source, ()))
            bearing = [writes[at] for at in sorted({*own, *theirs})]
            counts = Counter(each[:2] for each in bearing)
            steps = [
                (EMPTY if each.verb == RECREATE else each.verb)
                + (f" {each.mark}" if counts[each[:2]] > 1 and each.mark and each.verb != RECREATE else "")
                + (f"{OF}{each.target.name}" if each.target != key else "")
                for each in bearing
            ]
            if len(steps) > 1 or (topic == Topic.LOADING and steps[0] in (EMPTY, REFRESH)):
                self._said[key][topic][WHOLE].append(THEN.join(steps))


def _unit_of(script: Script) -> str:
    return PurePosixPath(script.path).name.lower()


def _listed(topic: str, texts: list[str]) -> list[str]:
    """Where the last word counts, their order does."""
    if topic in (Topic.LOADING, Topic.SERIES):
        return sorted(texts)
    return texts if topic in (Topic.DEFAULT, Topic.COLLATION, Topic.CODES, Topic.REFILLING) else sorted(set(texts))
