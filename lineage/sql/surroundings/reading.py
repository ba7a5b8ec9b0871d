"""A parsed script to its notes, and to the units that a diff compares."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby

from sqlglot import exp
from sqlglot.errors import SqlglotError

from lineage.sql.dialects import END_OF_BATCH, HOLES, Dialect, Parts
from lineage.sql.outline import Outline, Purpose, Reference
from lineage.sql.script.parsing import Passage
from lineage.sql.script.plans import Plan, calls_in
from lineage.sql.script.routines import Routine, routine_in
from lineage.sql.script.session import Script, marked_variables
from lineage.sql.script.skimming import name_parts
from lineage.sql.surroundings import events, tables, ties
from lineage.sql.surroundings.commands import Commands
from lineage.sql.surroundings.control import Control, fillers_of
from lineage.sql.surroundings.entries import Entry, by_routine
from lineage.sql.surroundings.nesting import nested
from lineage.sql.surroundings.notes import INSERT, REACTION, RECREATE, TOP_UP, Note, Topic, fingerprint, shortened
from lineage.sql.surroundings.outcomes import counting, is_plain_insert
from lineage.sql.surroundings.units import Unit, UnitKind
from lineage.sql.surroundings.verbs import (
    Kind,
    is_failing_query,
    leaving,
    left_open,
    marks_a_transaction,
    stops_autocommit,
    without_create,
)
from lineage.sql.surroundings.words import leaf, names_in, objects_in

_DEFINITIONS = (Purpose.DEFINE, Purpose.ALTER)
_OVERLOADS = ("postgres", "redshift", "snowflake", "duckdb", "oracle", "trino", "teradata")


class ScriptReader:
    def __init__(self, script: Script, outlines: Sequence[Outline], text: str, dialect: Dialect) -> None:
        self._script, self._outlines, self._dialect = script, outlines, dialect
        self._routines = by_routine(script, text, dialect)
        entries = [each for its in self._routines.values() for each in its]
        self._entry_of = {id(statement): each for each in entries for statement in each.statements}
        self._steps: dict[Entry, list[int]] = defaultdict(list)
        for position, step in enumerate(script.steps):
            if entry := self._entry_of.get(id(step.plan.statement)):
                self._steps[entry].append(position)
        passing = {plan.target for plan in script.plans if plan.type} - {step.plan.target for step in script.steps}
        local = {leaf(parts[-1].lstrip("#")) for parts in passing if parts}
        self._commands = Commands(entries, script, local, dialect)
        self._ansi_nulls = [each for each in self._routines[""] if each.words[:2] == ["set", "ansi_nulls"]]
        self._fillers = fillers_of(filter(self._may_fill, entries), local)
        self._marked = marked_variables(text, dialect) - local
        self._tests = {
            entry: step
            for entry, its in self._steps.items()
            for step in its
            if outlines[step].purpose == Purpose.ASSIGN
        }

    def notes(self) -> Iterator[Note]:
        for name, entries, kept, control in self._scopes:
            yield from self._of_statements(kept, name, control)
            yield from self._of_tests(kept, name, control)
            yield from self._of_routine(entries, kept, name) if name and entries else ()

    def units(self, notes: Sequence[Note]) -> Iterator[Unit]:
        for name, entries, kept, control in self._scopes:
            guards = {guard for each in kept for guard in each.guards}
            steering = control.steering(guards)
            in_order = sorted(({*kept} - guards) | steering, key=lambda each: each.position)
            # A routine's header is a run of single words.
            for is_loose, run in groupby(in_order, lambda each: bool(each.words) and not each.statements):
                if is_loose:
                    words = [" ".join(each.text for each in (*entry.guards, entry)) for entry in run]
                    text = without_create(" ".join(words))
                    yield Unit(UnitKind.CONTROL, shortened(text), name, calls=objects_in(text.split(), self._dialect))
                else:
                    yield from (unit for entry in run for unit in self._units_of(entry, name, entry in steering))
            # A row count depends on all of an earlier statement.
            decided = (each for each in kept if self._commands.kind(each) != Kind.HARMLESS and each.statements)
            counted = {
                each for entry in decided if entry.guards or entry in self._steps for each in control.counted([entry])
            }
            yield from (Unit(UnitKind.CONTROL, shortened(counting(each)), name) for each in entries if each in counted)
        defined = {note.name for note in notes if note.topic == Topic.ROUTINE}
        for note in notes:
            if note.topic == Topic.OBJECT and not (note.name in defined and note.text.startswith("drop ")):
                yield Unit(UnitKind.OBJECT, note.text, name=note.name, mentions=note.mentions)
            elif note.topic == Topic.OPTION and note.name and note.table:
                # A BEFORE trigger's function decides what its table stores.
                yield Unit(UnitKind.DEFINITION, note.text, note.name, tables=(note.table,), mentions=note.mentions)

    def _units_of(self, entry: Entry, routine: str, is_steering: bool) -> Iterator[Unit]:
        kind, outlines = self._commands.kind(entry), [self._outlines[step] for step in self._steps.get(entry, ())]
        is_call = bool(entry.includes) or any(each.purpose == Purpose.CALL for each in outlines)
        steps = tuple(step for step in self._fed_by[entry] if not (is_call or self._outlines[step].is_idle))
        tables, guards = tuple(self._commands.tables(entry)), [guard.text for guard in entry.guards]
        context = shortened(" ".join([*guards, *(entry.unparsed(self._dialect) if steps else ())]))
        mentions = objects_in([*(word for guard in entry.guards for word in guard.words), *entry.words], self._dialect)
        unit = Unit(UnitKind.CONTROL, shortened(entry.text), routine, context, mentions=mentions)
        tables += tuple(self._commands.dropped(entry))
        if (
            kind == Kind.ALTERS or (outlines and all(each.purpose in _DEFINITIONS for each in outlines))
        ) and not guards:
            yield unit._replace(kind=UnitKind.DEFINITION, steps=steps, tables=tables, mentions=names_in(entry.words))
        elif steps or tables:
            yield unit._replace(kind=UnitKind.WRITE, steps=steps, tables=tables)
        if functions := () if kind else self._functions_run(entry):
            # SELECT drop_chunks('sales', …) reads nothing, and deletes rows.
            strings = [word for word in entry.words if word.startswith("'")]
            text = shortened(" ".join([*functions, *strings])) if steps else unit.text
            yield unit._replace(
                kind=UnitKind.OTHER, text=text, steps=steps, mentions=names_in(strings), calls=functions
            )
        if any(map(_creates_by_writing, entry.plans)):
            yield unit._replace(kind=UnitKind.OTHER, steps=steps, mentions=names_in(entry.words))
        if kind in (Kind.ACCESS, Kind.OTHER):
            yield unit._replace(kind=UnitKind[kind.name], mentions=names_in(entry.words))
        elif is_steering or is_call or not (steps or tables or outlines or kind in (Kind.HARMLESS, Kind.OBJECT)):
            is_only_a_call = is_call and not any(entry in its for its in self._fillers.values())
            text = (entry.statements and leaving(entry.words)) or unit.text
            yield unit._replace(text=text, mentions=() if is_only_a_call else mentions, calls=self._calls(entry))
        elif not (steps or tables or functions) and (guards or kind != Kind.OBJECT):
            yield unit._replace(kind=UnitKind.CONTROL if kind == Kind.OBJECT else UnitKind.HARMLESS)

    def _functions_run(self, entry: Entry) -> tuple[str, ...]:
        """Return the functions, other than the dialect's own, that a query which writes nothing calls."""
        is_a_query = entry.words[:1] == ["perform"] or any(plan.purpose == Purpose.QUERY for plan in entry.plans)
        trees = (plan.node for plan in entry.plans if plan.node and is_a_query)
        return tuple(name[-1].lower().removesuffix("()") for tree in trees for name in calls_in(tree, self._dialect))

    @cached_property
    def _scopes(self) -> list[tuple[str, list[Entry], list[Entry], Control]]:
        """Each routine's name, its entries, those of them that do more than shape its blocks, and what steers them."""
        scopes = []
        for routine, entries in self._routines.items():
            name, kept = _leaf_of_routine(routine, self._dialect), nested(entries, self._dialect.is_tsql)
            steering = [each for each in kept if self._steers(each) or is_failing_query(each.words)]
            steering += self._before_all(entries, name)
            steering += self._bounds_of_rollbacks(kept if name or self._dialect.is_tsql else entries)
            scopes.append((name, entries, kept, Control(entries, steering, self._fillers, self._marked)))
        return scopes

    def _before_all(self, entries: list[Entry], name: str) -> list[Entry]:
        """A transaction that is never committed, and the setting that T-SQL stores with a routine."""
        is_implicit = self._dialect.name == "oracle" or any(stops_autocommit(each.text) for each in entries)
        depth = left_open([each.words for each in entries], bool(name), is_implicit)
        said = ["a transaction that is never committed"] * depth
        if name and entries and self._dialect.is_tsql:
            nulls = [each for each in self._ansi_nulls if each.passage <= entries[0].passage]
            said += [each.text for each in nulls[-1:] if each.words[-1] == "off"]
        return [Entry([], -1, hidden=[text], position=-1 - at) for at, text in enumerate(said)]

    def _bounds_of_rollbacks(self, entries: list[Entry]) -> list[Entry]:
        """They decide how much is undone."""
        rolls_back = any(each.words[:1] == ["rollback"] for each in entries)
        return [each for each in entries if rolls_back and marks_a_transaction(each.words)]

    def _may_fill(self, entry: Entry) -> bool:
        kind = self._commands.kind(entry)
        return (
            bool(entry.statements)
            and kind not in (Kind.HARMLESS, Kind.ACCESS)
            and not (kind and entry.words[0] == "set")
        )

    def _steers(self, entry: Entry) -> bool:
        if kind := self._commands.kind(entry):
            return kind in (Kind.SESSION, Kind.OTHER)
        return bool(leaving(entry.words)) or entry.words[:1] == ["assert"] or not (entry.statements or entry.includes)

    def _calls(self, entry: Entry) -> tuple[str, ...]:
        """The routines and files that it may run."""
        if entry.includes:
            return (entry.includes,)
        called = [plan.target[-1].lower() for plan in entry.plans if plan.purpose == Purpose.CALL and plan.target]
        is_plain = entry.plans and not any(plan.target for plan in entry.plans) and not self._commands.kind(entry)
        return (*called, *(objects_in(entry.words, self._dialect) if is_plain else ()))

    def _of_statements(self, entries: list[Entry], routine: str, control: Control) -> Iterator[Note]:
        dropped = set[Parts | None]()
        triggers = deque(() if routine else self._triggers_created())
        for entry in entries:
            while triggers and triggers[0][0] < entry.passage:
                yield triggers.popleft()[1]
            dropped.update(plan.target for plan in entry.plans if plan.purpose == Purpose.DROP)
            dropped.update(name for plan in entry.plans if plan.purpose == Purpose.RENAME for name in plan.sources)
            yield from ties.unparsed_keys(entry, self._dialect)
            if self._commands.kind(entry):
                yield from self._commands.notes(entry, routine)
            elif called := self._calls(entry):
                yield Note(Topic.CALL, name=routine, mentions=called)
                yield from self._tested(control, [entry], Note(Topic.TESTING, name=routine, mentions=called))
            for number, step in enumerate(self._steps.get(entry, ())):
                plan = self._script.steps[step].plan
                if verb := _loading(plan, plan.target in dropped):
                    does = events.of_write(plan, entry.words)
                    yield Note(Topic.LOADING, f"{verb} {fingerprint(entry.text)}", step, name=routine, mentions=does)
                if number == 0:
                    said = self._of_definition(entry, plan, plan.target in dropped)
                    said += ties.of_definition(entry, plan, said, routine, self._dialect)
                    yield from (note._replace(step=step, text=shortened(note.text)) for note in said)
        yield from (note for _, note in triggers)

    def _triggers_created(self) -> Iterator[tuple[int, Note]]:
        """Each with its passage, as it fires only for the writes that follow."""
        for number, passage in enumerate(self._script.passages):
            if passage.routine and (header := _header_of(passage)) and header.table:
                name = _leaf_of_routine(passage.routine, self._dialect)
                yield number, Note(Topic.ALTERING, f"{REACTION} {name}", mentions=(name,))

    def _tested(
        self, control: Control, own: Collection[Entry], note: Note, prelude: Collection[Entry] = ()
    ) -> Iterator[Note]:
        """The note for each step that decides whether they run. A routine's tests are all one asset's."""
        counted = control.counted(own, prelude)
        deciders = {*counted, *(control.deciders(own, prelude) if self._tests else ())}
        tests = sorted(self._tests[each] for each in deciders & self._tests.keys())[:1]
        yield from (note._replace(step=step) for step in tests)
        for each in (each for each in counted if each not in self._tests):
            yield from (note._replace(step=step, text=INSERT * is_plain_insert(each)) for step in self._fed_by[each])

    @cached_property
    def _fed_by(self) -> dict[Entry, list[int]]:
        """The steps of each entry, or those that read what it fills."""
        found = defaultdict(list)
        for position, step in enumerate(self._script.steps):
            for plan in (step.plan, *step.prelude):
                if entry := self._entry_of.get(id(plan.statement)):
                    found[entry].append(position)
        return found

    def _of_definition(self, entry: Entry, plan: Plan, is_dropped: bool) -> list[Note]:
        tree = plan.statement.tree
        if not isinstance(tree, exp.Create | exp.Alter) or plan.purpose == Purpose.OPAQUE:
            return []
        found = [Note(Topic.OPTION, entry.text)]
        with suppress(SqlglotError, RecursionError, *HOLES):
            found = list(tables.of_definition(tree, self._dialect))
        if plan.definition.edits:
            found.append(Note(Topic.SHAPE, fingerprint(ascii([tuple(each) for each in plan.definition.edits]))))
        for name, new_name, _ in plan.definition.edits:
            said = f"rename to {new_name}" if new_name else "drop"
            found += [Note(Topic.REFILLING, said, column=name)] if new_name != name else []
        if plan.purpose == Purpose.BUILD and tree.args.get("exists") and not is_dropped:
            found.append(Note(Topic.OPTION, "if not exists"))
        if plan.purpose in _DEFINITIONS and (unparsed := entry.unparsed(self._dialect)):
            found.append(Note(Topic.OPTION, " ".join(unparsed), mentions=names_in(unparsed)))
        return found

    def _of_tests(self, entries: list[Entry], routine: str, control: Control) -> Iterator[Note]:
        """Yield, for each table that the entries write, the steps that decide whether they do."""
        steps: dict[Reference, list[tuple[Entry, int]]] = defaultdict(list)
        for entry in entries:
            for step in self._steps.get(entry, ()):
                outline = self._outlines[step]
                if outline.target and outline.purpose not in (*_DEFINITIONS, Purpose.CALL):
                    steps[outline.target].append((entry, step))
            moves_rows = self._commands.kind(entry) in (Kind.EMPTIES, Kind.REFRESHES)
            for table in self._commands.tables(entry) if entry.guards or moves_rows else ():
                yield from self._tested(control, [entry], Note(Topic.TESTING, table=table, name=routine))
        for table, its in steps.items():
            own = {entry for entry, _ in its}
            plans = (plan for _, step in its for plan in self._script.steps[step].prelude)
            prelude = {found for plan in plans if (found := self._entry_of.get(id(plan.statement)))} - own
            yield from self._tested(control, own, Note(Topic.TESTING, table=table, name=routine), prelude)

    def _of_routine(self, entries: list[Entry], kept: list[Entry], name: str) -> Iterator[Note]:
        words = [word for each in entries for word in (*each.words, *each.hidden) if word != ";"]
        text, mentions = shortened(without_create(" ".join(words))), objects_in(words, self._dialect)
        statements = [each for each in kept if each.statements]
        steps = self._steps.get(statements[0], []) if len(statements) == 1 else []
        # A function that is one query of tables is a dataset, and is compared as one.
        if not any(self._outlines[step].type == "function" and not self._outlines[step].is_idle for step in steps):
            yield Note(Topic.OBJECT, text, name=name, mentions=mentions)
        if " returns trigger " in (code := " ".join(words)):
            alters = events.ASSIGN if events.alters_its_row(code) else ""
            yield Note(Topic.ROW, alters, name=name, mentions=events.read_of_its_row(code))
        header = _header_of(self._script.passages[entries[0].passage])
        if header and (words[0] != "alter" or (statements and self._dialect.is_tsql)):
            yield Note(Topic.ROUTINE, _signature(header, text, self._dialect), name=name)
        if header and header.table:
            loose = [word for each in kept if not each.statements for word in each.words]
            if runs := tuple(each for each in objects_in(loose, self._dialect) if each != name):
                yield Note(Topic.CALL, name=name, mentions=runs)
            if parts := name_parts(header.table, self._dialect):
                yield Note(Topic.TRIGGER, name, table=Reference(parts), name=name)
                tested = events.tested_by([word for each in entries for word in each.words])
                for event in events.of_trigger(loose):
                    yield Note(Topic.FIRING, event, table=Reference(parts), name=name, mentions=tested)
                if {"before", "instead"}.intersection(loose):
                    yield Note(Topic.OPTION, text, table=Reference(parts), name=name, mentions=(*mentions, name))


def _creates_by_writing(plan: Plan) -> bool:
    """Return whether it is a CREATE whose query writes, as in `WITH moved AS (DELETE … RETURNING *)`."""
    tree = plan.statement.tree
    return isinstance(tree, exp.Create) and any(isinstance(each.this, exp.DML) for each in tree.find_all(exp.CTE))


def _leaf_of_routine(routine: str, dialect: Dialect) -> str:
    return "".join(name_parts(routine, dialect)[-1:]).lower()


def _header_of(passage: Passage) -> Routine | None:
    return routine_in(passage.run.part(passage.run.word(0) == END_OF_BATCH))


def _signature(header: Routine, text: str, dialect: Dialect) -> str:
    """Where routines can be overloaded, their parameters tell them apart."""
    parameters = text.partition("(")[2].partition(")")[0] if dialect.name in _OVERLOADS and not header.table else ""
    return " ".join((*name_parts(header.name, dialect), *name_parts(header.table, dialect), parameters.strip()))


def _loading(plan: Plan, is_dropped: bool) -> str:
    tree = plan.statement.tree
    if plan.purpose == Purpose.DEFINE:
        return RECREATE if is_dropped or (tree and tree.args.get("replace")) else ""
    if not plan.target or plan.purpose in (Purpose.ALTER, Purpose.CALL) or plan.type in ("view", "function"):
        return ""
    if plan.purpose == Purpose.INSERT:
        said = {name for name, value in plan.node.args.items() if value} if plan.node else set()
        if "overwrite" in said and plan.target not in plan.sources:
            return "overwrite"
        return TOP_UP if said & {"conflict", "ignore", "alternative"} else INSERT
    return plan.node.key if plan.purpose == Purpose.MODIFY and plan.node else str(plan.purpose)
