"""The statements of a script that give no step, temporary table or variable, and the notes that they amount to."""

from collections.abc import Collection, Iterator

from lineage.sql.dialects import Dialect, Parts
from lineage.sql.outline import Purpose, Reference
from lineage.sql.script.parsing import statements_of
from lineage.sql.script.session import Script, moved_path
from lineage.sql.script.skimming import name_parts
from lineage.sql.script.splitting import Use
from lineage.sql.surroundings.entries import Entry
from lineage.sql.surroundings.events import of_emptying
from lineage.sql.surroundings.notes import ALTER, EMPTY, REACTION, REFRESH, UNIQUE, Note, Topic, fingerprint, shortened
from lineage.sql.surroundings.verbs import Kind, Verb, spelt_as_a_name, verb_of, without_create
from lineage.sql.surroundings.words import leaf, names_in, objects_in

# With one of these, TRUNCATE, DELETE or REFRESH does more or less than usual.
_QUALIFIERS = frozenset(("partition", "partitions", "cascade", "restart", "no", "limit", "top", "using", "output"))


class Commands:
    def __init__(self, entries: list[Entry], script: Script, local: Collection[str], dialect: Dialect) -> None:
        """`local` are the script's temporary tables."""
        self._local, self._dialect = local, dialect
        declared = (each for each in statements_of(script.passages) if each.use == Use.DECLARATION)
        assigned = (each for entry in entries if entry.words[:1] != ["set"] for each in entry.statements)
        self._variables = {name for each in (*declared, *assigned) for name in each.variables}
        self._verbs: dict[Entry, Verb] = {}
        self._paths: dict[Entry, tuple[Parts, ...]] = {}
        path = tuple[Parts, ...]()
        for entry in sorted((each for each in entries if each.statements), key=lambda each: each.passage):
            first, self._paths[entry] = entry.statements[0], path
            moved = moved_path(first, path, dialect)
            if moved is not None and entry.words[1:2] not in (["role"], ["secondary"]):
                # The names that follow say where they lead.
                path, self._verbs[entry] = moved, Verb(Kind.HARMLESS)
            elif self._is_setting(entry) or (not entry.plans and first.use == Use.STATEMENT):
                self._verbs[entry] = verb_of(entry.words)

    def kind(self, entry: Entry) -> Kind | None:
        return self._verbs[entry].kind if entry in self._verbs else None

    def tables(self, entry: Entry) -> Iterator[Reference]:
        for name in self._verbs[entry].tables if entry in self._verbs else ():
            parts = name_parts(spelt_as_a_name(name), self._dialect)
            if parts and not self._is_local(parts):
                yield Reference(parts, self._paths[entry])

    def dropped(self, entry: Entry) -> Iterator[Reference]:
        for plan in entry.plans:
            if plan.purpose == Purpose.DROP and plan.target and not self._is_local(plan.target):
                yield Reference(plan.target, plan.search_path)

    def _is_local(self, table: Parts) -> bool:
        return table[-1][0] in "#@" or leaf(table[-1]) in self._local

    def notes(self, entry: Entry, routine: str) -> Iterator[Note]:
        kind, _, name = self._verbs[entry]
        text = shortened(without_create(entry.text))
        mentions = (*objects_in(entry.words, self._dialect), *filter(None, [name]))
        for table in self.tables(entry):
            if kind != Kind.ALTERS:
                verb, does = (EMPTY, of_emptying(entry.words)) if kind == Kind.EMPTIES else (REFRESH, ())
                yield Note(Topic.LOADING, verb, table=table, name=routine, mentions=does)
                yield from [Note(Topic.EMPTYING, does[-1], table=table)] if does else ()
            elif not text.startswith(UNIQUE):
                yield Note(Topic.ALTERING, f"{ALTER} {fingerprint(text)}", table=table, name=routine)
            if text.startswith(UNIQUE):
                yield Note(Topic.CONSTRAINT, f"{UNIQUE} {text.partition(' on ')[2]}", table=table, mentions=mentions)
            elif kind == Kind.ALTERS or entry.hidden or _QUALIFIERS.intersection(entry.words):
                yield Note(Topic.OPTION, text, table=table, mentions=mentions)
        if kind == Kind.OBJECT and entry.words[1] == "trigger":
            yield Note(Topic.ALTERING, f"{REACTION} {fingerprint(text)}", name=routine, mentions=(name,))
        if kind == Kind.OBJECT:
            yield Note(Topic.OBJECT, text, name=name, mentions=names_in(entry.words))

    def _is_setting(self, entry: Entry) -> bool:
        """As opposed to a variable, which bears only on the statements that read it."""
        words = entry.words
        if words[:1] in (["select"], ["perform"]):
            return bool({"set_config", "setval", "cron"}.intersection(words[1:4])) and not any(
                plan.sources for plan in entry.plans
            )
        is_variable = (words[1:2] == ["@"] and words[2:3] != ["@"]) or self._variables.intersection(words[1:3])
        return words[:1] == ["set"] and not is_variable and self._dialect.name != "snowflake"
