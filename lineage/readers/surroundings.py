"""Gives each asset of a SQL project the notes that bear on it, from whichever file they come."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from lineage import reactions
from lineage.batch import Asset, Batch, Edge
from lineage.closure import closure
from lineage.readers import write_order
from lineage.readers.collector import Collector
from lineage.readers.migrations import numbered
from lineage.readers.reactions import Reactions
from lineage.readers.runs import Runs, Step, unit_of
from lineage.readers.scripts import Script
from lineage.readers.setting_off import SettingOff
from lineage.sql.surroundings.notes import ATTRIBUTE, EMPTY, REFRESH, THEN, WHOLE, Note, Topic
from lineage.vocabulary import AssetKey

_ENUM = re.compile(r"type [^']* as enum \(|alter type [^']* add value ")
_REFUSES = re.compile(r"\b(?:raise(?! (?:notice|info|log|debug|warning)\b)\w*|signal|throw|rollback)\b")
_LABEL = re.compile(r"'((?:[^']|'')*)'")
_OF_NO_ONE_ASSET = (
    *(Topic.ROUTINE, Topic.OBJECT, Topic.CALL, Topic.LOADING),
    *(Topic.ALTERING, Topic.FIRING, Topic.KINSHIP, Topic.TESTING, Topic.REFERRING, Topic.ROW),
)


class Surroundings:
    def __init__(
        self, scripts: list[Script], targets: Mapping[tuple[str, int], AssetKey], collector: Collector
    ) -> None:
        """`targets` has the asset of each file's steps."""
        self._scripts = scripts
        self._runs = Runs(scripts, targets, collector)
        self._reactions = Reactions(self._runs, collector)
        self._setting_off = SettingOff(self._runs, self._reactions)
        self._said: dict[AssetKey, dict[str, dict[str, list[str]]]] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(list))
        )
        self._objects: dict[str, list[Note]] = defaultdict(list)
        for _, note in self._runs.noted(Topic.OBJECT):
            self._objects[note.name].append(note)
        self._called = {
            name
            for script, note in self._runs.noted(Topic.CALL)
            for name in note.mentions
            if name != (note.name or unit_of(script))
        }

    def edges(self) -> list[Edge]:
        return self._setting_off.edges()

    def added_to(self, batch: Batch) -> Batch:
        self._gather()
        self._gather_triggers()
        self._gather_runs()
        assets = {asset.key: asset for asset in batch.assets}
        # A table that a script only empties or alters is not otherwise the project's.
        assets |= {key: Asset(key, defined=False) for key in self._said if key not in assets}
        return replace(batch, assets=tuple(map(self._with_notes, assets.values())))

    def _with_notes(self, asset: Asset) -> Asset:
        said = {
            str(topic): {column: _listed(topic, texts) for column, texts in sorted(columns.items())}
            for topic, columns in sorted(self._said.get(asset.key, {}).items())
        }
        added: dict[str, object] = {ATTRIBUTE: said} if said else {}
        if own := self._reactions.own.get(asset.key):
            added[reactions.ATTRIBUTE] = [[*each[:4], *map(list, each[4:])] for each in sorted(own)]
        return replace(asset, attributes={**asset.attributes, **added}) if added else asset

    def _gather(self) -> None:
        for script in self._scripts:
            for note in script.outlined.notes:
                if note.topic not in _OF_NO_ONE_ASSET and (key := self._runs.target(script, note)):
                    self._take(key, note)

    def _gather_triggers(self) -> None:
        for script, note in self._runs.noted(Topic.FIRING):
            if table := self._runs.target(script, note):
                self._said[table][Topic.FIRING][note.name].append(note.text)
        for script, note in self._runs.noted(Topic.TRIGGER):
            texts = [each.text for each in self._reached([note.name])]
            if any(map(_REFUSES.search, texts)) and (table := self._runs.target(script, note)):
                # A trigger that raises an error decides which rows its table takes.
                self._said[table][Topic.OPTION][WHOLE] += texts

    def _gather_runs(self) -> None:
        writes: dict[tuple[str, str], list[Step]] = {}
        for unit, files in self._runs.units.items():
            # What is called is part of its callers' runs.
            for path in () if unit in self._called else files:
                writes[unit, path] = list(self._setting_off.expanded(self._runs.steps(unit, path)))
                self._take_run(writes[unit, path], Topic.LOADING)
        for series in numbered(self._scripts):
            runs = [found for each in series if (found := writes.get((unit_of(each), each.path)))]
            self._take_run([write for run in runs for write in run] if len(runs) > 1 else [], Topic.SERIES)

    def _take(self, key: AssetKey, note: Note) -> None:
        used = [each.text for each in self._reached(note.mentions)] if self._objects else []
        if note.text:
            self._said[key][note.topic][note.column].append(note.text)
        if used and note.topic == Topic.USES and all(map(_ENUM.match, used)) and not any("…" in each for each in used):
            self._said[key][Topic.CODES][note.column] += _LABEL.findall(" ".join(used))
        elif used:
            self._said[key][Topic.USES][WHOLE] += used

    def _reached(self, names: Iterable[str]) -> list[Note]:
        seen = closure(names, lambda name: (each for note in self._objects.get(name, ()) for each in note.mentions))
        return [note for name in sorted(seen) for note in self._objects.get(name, ())]

    def _take_run(self, run: list[Step], topic: Topic) -> None:
        for key, steps in write_order.by_table(run):
            if len(steps) > 1 or (topic == Topic.LOADING and steps[0] in (EMPTY, REFRESH)):
                self._said[key][topic][WHOLE].append(THEN.join(steps))


def _listed(topic: str, texts: list[str]) -> list[str]:
    """Where the last word counts, their order does."""
    if topic in (Topic.LOADING, Topic.SERIES):
        return sorted(texts)
    return texts if topic in (Topic.DEFAULT, Topic.COLLATION, Topic.CODES, Topic.REFILLING) else sorted(set(texts))
