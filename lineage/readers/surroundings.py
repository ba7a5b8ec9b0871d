"""Gives each asset of a SQL project the notes that bear on it, from whichever file they come."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from lineage import reactions
from lineage.batch import Asset, Batch, Edge
from lineage.readers import write_order
from lineage.readers.collector import Collector
from lineage.readers.migrations import numbered
from lineage.readers.reactions import Reactions
from lineage.readers.runs import Runs, Step, unit_of
from lineage.readers.scripts import Script
from lineage.readers.setting_off import SettingOff
from lineage.sql.surroundings.events import ASSIGN
from lineage.sql.surroundings.notes import ATTRIBUTE, EMPTY, REFRESH, THEN, WHOLE, Note, Topic, fingerprint
from lineage.vocabulary import AssetKey

_ENUM = re.compile(r"type [^']* as enum \(|alter type [^']* add value ")
_REFUSES = re.compile(r"\b(?:raise(?! (?:notice|info|log|debug|warning)\b)\w*|signal|throw|rollback)\b")
_LABEL = re.compile(r"'((?:[^']|'')*)'")
_OF_NO_ONE_ASSET = (
    *(Topic.ROUTINE, Topic.OBJECT, Topic.CALL, Topic.LOADING),
    *(Topic.ALTERING, Topic.FIRING, Topic.KINSHIP, Topic.TESTING, Topic.REFERRING, Topic.OUTCOME, Topic.ROW),
)


class Surroundings:
    def __init__(
        self, scripts: list[Script], targets: Mapping[tuple[str, int], AssetKey], collector: Collector
    ) -> None:
        """`targets` has the asset of each file's steps."""
        self._scripts, self._own = scripts, set(targets.values())
        self._runs = Runs(scripts, targets, collector)
        self._reactions = Reactions(self._runs, collector)
        self._setting_off = SettingOff(self._runs, self._reactions)
        self._said: dict[AssetKey, dict[str, dict[str, list[str]]]] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(list))
        )
        self._objects: dict[str, list[Note]] = defaultdict(list)
        self._callers: dict[str, list[tuple[str, Note]]] = defaultdict(list)
        self._orders: dict[str, list[Note]] = defaultdict(list)
        """For each routine, what other files drop, suspend or alter of it."""
        for script in scripts:
            defined = {note.name for note in script.outlined.notes if note.topic == Topic.ROUTINE}
            for note in script.outlined.notes:
                unit = note.name or unit_of(script)
                if note.topic == Topic.OBJECT and not (note.name in defined and note.text.startswith("drop ")):
                    self._objects[note.name].append(note)
                    self._orders[note.name] += [note] if note.name not in defined else []
                for name in note.mentions if note.topic == Topic.CALL else ():
                    self._callers[name].append((unit, note))

    def edges(self) -> list[Edge]:
        return self._setting_off.edges()

    def added_to(self, batch: Batch) -> Batch:
        self._gather()
        self._gather_outcomes()
        self._gather_triggers()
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
        added: dict[str, object] = (
            {ATTRIBUTE: {str(Topic.OUTCOME): {}, **said}} if said or asset.key in self._own else {}
        )
        if own := self._reactions.own.get(asset.key):
            added[reactions.ATTRIBUTE] = [[*each[:4], *map(list, each[4:])] for each in sorted(own)]
        return replace(asset, attributes={**asset.attributes, **added}) if added else asset

    def _gather(self) -> None:
        everywhere, writing = [], set[AssetKey]()
        at_hand = set(map(unit_of, self._scripts))
        for script in self._scripts:
            for note in script.outlined.notes:
                if note.topic == Topic.CALL and any("." in name and name not in at_hand for name in note.mentions):
                    # It includes a file that is not here, and that may do anything.
                    everywhere.append(Note(Topic.CONTROL, note.text))
                if note.topic in _OF_NO_ONE_ASSET:
                    continue
                if note.step is None and note.table is None:
                    everywhere.append(note)
                elif key := self._runs.target(script, note):
                    self._take(key, note)
                    writing.update([key] if note.topic == Topic.CONTROL else ())
        for key in writing:
            for note in everywhere:
                self._take(key, note)

    def _gather_outcomes(self) -> None:
        for _, note in self._runs.noted(Topic.OUTCOME):
            for key in sorted(self._runs.decided_by(note)):
                self._said[key][Topic.OUTCOME][WHOLE].append(note.text)

    def _gather_triggers(self) -> None:
        for script, note in self._runs.noted(Topic.FIRING):
            if table := self._runs.target(script, note):
                self._said[table][Topic.FIRING][note.name].append(note.text)
        for script, note in self._runs.noted(Topic.TRIGGER):
            texts = [each.text for each in self._reached([note.name])]
            if any(map(_REFUSES.search, texts)) and (table := self._runs.target(script, note)):
                self._said[table][Topic.OUTCOME][WHOLE] += texts

    def _gather_runs(self) -> None:
        writes: dict[tuple[str, str], list[Step]] = {}
        for unit, files in self._runs.units.items():
            notes = [each for its in files.values() for each in its if each[1].topic == Topic.LOADING]
            calls = self._calls_of(unit)
            written = {self._runs.target(*each) for each in notes if each[1].mentions != (ASSIGN,)}
            for key in filter(None, {self._runs.target(*each) for each in notes}) if calls else ():
                # Another table's trigger has the function set fields only there.
                own = (each for each in calls if key in written or key in self._runs.tables_of.get(each.name, [key]))
                self._said[key][Topic.CONTROL][WHOLE] += (each.text for each in own)
            # What is called is part of its callers' runs.
            for path in () if self._is_called(unit) else files:
                writes[unit, path] = list(self._setting_off.expanded(self._runs.steps(unit, path)))
                self._take_run(writes[unit, path], Topic.LOADING)
        for series in numbered(self._scripts):
            runs = [found for each in series if (found := writes.get((unit_of(each), each.path)))]
            self._take_run([write for run in runs for write in run] if len(runs) > 1 else [], Topic.SERIES)

    def _is_called(self, unit: str) -> bool:
        return any(caller != unit for caller, _ in self._callers.get(unit, ()))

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

    def _take_run(self, run: list[Step], topic: Topic) -> None:
        for key, steps in write_order.by_table(run):
            if len(steps) > 1 or (topic == Topic.LOADING and steps[0] in (EMPTY, REFRESH)):
                self._said[key][topic][WHOLE].append(THEN.join(steps))


def _listed(topic: str, texts: list[str]) -> list[str]:
    """Where the last word counts, their order does."""
    if topic in (Topic.LOADING, Topic.SERIES):
        return sorted(texts)
    return texts if topic in (Topic.DEFAULT, Topic.COLLATION, Topic.CODES, Topic.REFILLING) else sorted(set(texts))
