"""The dependencies that no statement spells out: what a project's writes set off, and what its branches decide."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from lineage.batch import Edge, Meaning
from lineage.reactions import ANY, BRANCH, HISTORY, INHERITANCE, PARTITIONING, VIEW, Reaction, Write, met_by, set_off_by
from lineage.readers.migrations import routine_leaf
from lineage.readers.reactions import Reactions
from lineage.readers.runs import Runs, Step
from lineage.sql.outline import Purpose
from lineage.sql.surroundings.events import CASCADE, INSERT, SPREAD, TRUNCATE
from lineage.sql.surroundings.notes import INDIRECT, Topic, fingerprint
from lineage.vocabulary import AssetKey, Role, Transformation

# These do the same whatever rows there are.
_BLIND = (TRUNCATE, CASCADE)
_SHARE_COLUMNS = (HISTORY, INHERITANCE, PARTITIONING)
_SET_OFF = Meaning(set_off=True)


class SettingOff:
    def __init__(self, runs: Runs, reactions: Reactions) -> None:
        self._runs, self._reactions = runs, reactions
        self._followers: dict[tuple[AssetKey, tuple[str, ...]], list[Write]] = {}

    def edges(self) -> list[Edge]:
        """A reaction has edges only where one of the project's writes meets it, or no other edge says what it reads."""
        placed = ((self._runs.target(*each), each[1].mentions) for each in self._runs.noted(Topic.LOADING))
        writes = set_off_by({(key, event) for key, events in placed if key for event in events}, self._reactions.of)
        met = {
            (key, reaction)
            for key, event in writes
            for reaction, _ in met_by((key, event), self._reactions.of)
            if event not in _BLIND and (reaction.how, event) != (VIEW, INSERT)
        }
        for key, tests in self._tests.items():
            met |= {(test, Reaction(ANY, key.name, "", BRANCH, columns)) for test, columns in tests.items()}
        met |= self._reactions.reading
        targets = {key.name: key for key in self._tests}
        ties = ((key, targets.get(each.target) or key._replace(name=each.target), each) for key, each in sorted(met))
        return list(dict.fromkeys(edge for tie in ties for edge in _edges(*tie)))

    def expanded(self, run: Iterable[Step]) -> Iterator[Step]:
        """Each write is followed by those that it sets off, and reads what the tests around it read."""
        for step in run:
            yield step._replace(sources=step.sources | self._tested(step.target))
            mark = fingerprint(ascii(step[:3]))
            for key, verb in self._following(step):
                sources = self._read_by_triggers.get(key, frozenset()) | self._tested(key)
                yield Step(key, INDIRECT + verb, mark, sources - {step.target})

    def _following(self, step: Step) -> list[Write]:
        if (cause := (step.target, step.events)) not in self._followers:
            own = {(step.target, event) for event in step.events}
            made = set_off_by(own, self._reactions.of) - own
            self._followers[cause] = sorted({(key, event.partition(" ")[0]) for key, event in made})
        return self._followers[cause]

    def _tested(self, key: AssetKey) -> frozenset[AssetKey]:
        return self._runs.through_views(each for test in self._tests.get(key, ()) for each in self._read_by_tests[test])

    @cached_property
    def _read_by_triggers(self) -> dict[AssetKey, frozenset[AssetKey]]:
        found: dict[AssetKey, frozenset[AssetKey]] = defaultdict(frozenset)
        for write in self._runs.writes_of({note.name for _, note in self._runs.noted(Topic.FIRING)}):
            found[write.target] |= write.sources
        return found

    @cached_property
    def _read_by_tests(self) -> dict[AssetKey, set[AssetKey]]:
        found: dict[AssetKey, set[AssetKey]] = defaultdict(set)
        for key, outline in self._runs.outlines():
            found[key].update(map(self._runs.key, outline.sources) if outline.purpose == Purpose.ASSIGN else ())
        return found

    @cached_property
    def _tests(self) -> dict[AssetKey, dict[AssetKey, tuple[str, ...]]]:
        """For each table: the routines, scripts and counted tables that decide its writes, with which columns."""
        found: dict[AssetKey, dict[AssetKey, tuple[str, ...]]] = defaultdict(dict)
        for script, note in self._runs.noted(Topic.TESTING):
            if test := self._runs.of_step(script, note):
                for key in self._runs.decided_by(note) - {test}:
                    found[key][test] = found[key].get(test, ()) if note.text else (ANY,)
        for table, routines in self._filters():
            for key, outline in self._runs.outlines():
                if outline.purpose == Purpose.ASSIGN and routine_leaf(outline.routine) in routines:
                    found[table][key] = (ANY,)
        return found

    def _filters(self) -> Iterator[tuple[AssetKey, set[str]]]:
        """Each table with the functions by which its BEFORE triggers alter or skip a row."""
        skipping = {note.name for _, note in self._runs.noted(Topic.ROW) if note.text}
        for _, note in self._runs.noted(Topic.OPTION):
            if note.name and note.table and (routines := skipping.intersection(note.mentions)):
                yield self._runs.key(note.table), routines


def _edges(source: AssetKey, target: AssetKey, reaction: Reaction) -> Iterator[Edge]:
    steps = (Transformation.PROJECTS,) if reaction.how in _SHARE_COLUMNS else ()
    reads = Edge(source, None, target, None, Role.READS, steps, reaction.how, reaction.how, meaning=_SET_OFF)
    yield reads._replace(meaning=_SET_OFF._replace(whole=ANY in reaction.columns))
    named = (each for each in reaction.columns if each not in (ANY, SPREAD))
    yield from (reads._replace(source_column=each, role=Role.ROWS) for each in named)
    for column in reaction.own_columns:
        # Which of its own rows a key's action meets depends on what they refer to.
        yield reads._replace(source=target)
        yield reads._replace(source=target, source_column=column, role=Role.ROWS)
