"""Binding a column name to a table, as the database would, and noting what else it could bind to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from lineage.binding import ColumnName, Name
from lineage.gap_reasons import GapReason
from lineage.sql.outline import variable_key
from lineage.sql.query.ledger import Ledger
from lineage.sql.query.relations import CONSTANT, Field, Relation, Value, combine, distinct
from lineage.vocabulary import Transformation

# Words that parse as columns, though the database supplies them.
_PSEUDO_COLUMN_WORDS = """rownum rowid ctid sysdate systimestamp current_user current_role current_schema session_user
    localtime localtimestamp default _partitiontime _partitiondate _table_suffix xmin tableoid ora_rowscn sqlerrm
    sqlcode sqlstate sql found tg_op current_date current_time current_timestamp _file_name"""
_PSEUDO_COLUMNS = frozenset(_PSEUDO_COLUMN_WORDS.split())


_RESERVED = {"oracle": ("user", "level", "uid"), "postgres": ("user",), "redshift": ("user",), "tsql": ("user",)}
AGGREGATE, WINDOW = "aggregate", "window"


class Aliases(Enum):
    """Whether a clause sees the SELECT list's aliases, and before or after the tables' columns."""

    HIDDEN = auto()
    LAST = auto()
    FIRST = auto()
    BEFORE_GUESSING = auto()


class Source(NamedTuple):
    qualifier: tuple[str, ...]
    relation: Relation

    def answers_to(self, qualifier: tuple[str, ...]) -> bool:
        shared = min(len(qualifier), len(self.qualifier))
        return shared > 0 and self.qualifier[-shared:] == qualifier[-shared:]


@dataclass
class Scope:
    ledger: Ledger
    outer: "Scope | None" = None
    sources: list[Source] = field(default_factory=list)
    joined: Relation = field(default_factory=Relation)
    """The FROM clause as a whole: what `*` expands to, and what decides its rows."""
    shared: dict[str, Field] = field(default_factory=dict)
    """Columns that USING or NATURAL made one."""
    aliases: dict[str, Value] = field(default_factory=dict)
    alias_rule: Aliases = Aliases.HIDDEN
    merging: set[str] = field(default_factory=set)
    """Tables under a NATURAL JOIN, where a name that two of them have is no ambiguity."""
    over_rows: set[str] = field(default_factory=set)
    """Aliases of aggregates and windows, which cannot stand in WHERE or inside another."""
    with_subquery: set[str] = field(default_factory=set)
    """Aliases that DuckDB cannot reuse in the same SELECT list."""
    inside: str = ""
    """Set while the argument of an aggregate or a window is bound."""
    written_aliases: frozenset[str] = frozenset()
    """The whole SELECT list's, in DuckDB. It refuses one that cannot stand here, and does not look further out."""
    in_select: bool = True
    in_where: bool = False
    bound: dict[str, Value] = field(default_factory=dict)
    """Names that outrank every column: the variable of a list comprehension, or LEVEL under CONNECT BY."""

    def levels(self) -> Iterator["Scope"]:
        level: Scope | None = self
        while level:
            yield level
            level = level.outer

    def source(self, qualifier: tuple[str, ...]) -> Source | None:
        return next((each for level in self.levels() for each in level.sources if each.answers_to(qualifier)), None)

    def knows(self, name: str) -> bool:
        return any(level.listed(name) or name in level.aliases or name in level.bound for level in self.levels())

    def listed(self, name: str) -> list[Field]:
        if name in self.shared:
            return [self.shared[name]]
        return [found for source in self.sources if (found := source.relation.get(name))]

    def qualified(self, relation: Relation, name: str) -> Field:
        found = relation.get(name)
        candidates = [found] if found else _unlisted(relation, name)
        if not candidates and name.lower() in _PSEUDO_COLUMNS:
            return Field(name, CONSTANT)
        if not candidates:
            return Field(name, self._missing(name, [relation]))
        return self._settle(name, candidates, self._contested(Name(name, ()), [relation]))

    def _contested(self, fact: Name, relations: list[Relation]) -> Name:
        """Adds the tables that could come to have the name too. Where a subquery may repeat one, the first wins."""
        name = fact.name
        holder = next((each for each in relations if each.get(name)), None)
        if holder is None or not self.ledger.dialect.allows_duplicate_columns:
            others = (table for table in _tables(relations, name) if table not in fact.captors)
            return fact._replace(rivals=tuple(others))
        first, *repeats = holder.all_called(name)
        own = {table for table, _ in first.carried}
        others = (
            table for table in _tables([each for each in relations if each is not holder], name) if table not in own
        )
        return fact._replace(
            providers=(*(column for each in repeats for column in each.carried), *fact.providers),
            survives=fact.survives or not all(each.carried for each in repeats),
            rivals=tuple(table for table in others if table not in fact.captors),
            captors=distinct(fact.captors, (table for table in _tables([holder], name) if table not in own)),
        )

    def unqualified(self, name: str) -> Value:
        passed: list[Relation] = []
        for level in self.levels():
            if name in level.bound:
                return level.bound[name]
            relations = [source.relation for source in level.sources]
            alias = level.aliases.get(name) if level.alias_rule != Aliases.HIDDEN else None
            if alias is not None and level.alias_rule == Aliases.FIRST:
                return alias
            candidates = level.listed(name) or level._guesses(name, alias)
            if candidates:
                # An outer column inside an aggregate would make the outer query aggregate, and that fails.
                is_closed = (self.inside == AGGREGATE and level is self) or level._alias_is_in_the_way(name)
                fact = Name(name, ()) if is_closed else level._fallbacks(candidates[0])
                fact = fact._replace(
                    survives=fact.survives or level._alias_could_serve(name), captors=_tables(passed, name)
                )
                fact = self._contested(fact, relations)
                if level.merging:
                    fact = fact._replace(rivals=tuple(table for table in fact.rivals if table not in level.merging))
                return self._settle(name, candidates, fact).value
            passed += relations
            if alias is not None:
                self.ledger.name(Name(name, (), survives=True, captors=_tables(passed, name)))
                return alias
        return self.variable(name) if self._is_no_column(name) else self._missing(name, passed)

    def variable(self, name: str) -> Value:
        held = self.ledger.session.get(variable_key(name))
        if held is None:
            return CONSTANT
        self.joined.read({table: read._replace(keeps_grain=False) for table, read in held.reads.items()})
        self.ledger.cannot_list(held.unlisted)
        return combine([*(each.value for each in held.fields), Value(held.rows)])

    def _is_no_column(self, name: str) -> bool:
        lower = name.lower()
        return (
            lower in _PSEUDO_COLUMNS
            or lower in _RESERVED.get(self.ledger.dialect.name, ())
            or lower in self.ledger.variables
            or lower.startswith("metadata$")
        )

    def _guesses(self, name: str, alias: Value | None) -> list[Field]:
        """Tables with unlisted columns that may supply the name."""
        # Where variables need a sigil, a bare name is a column even if a variable is called the same.
        is_marked = name.lower() in self.ledger.variables and (
            self.ledger.dialect.is_tsql or self.ledger.dialect.name == "snowflake"
        )
        if self._is_no_column(name) and not is_marked:
            return []
        # In `lower(status) AS status … WHERE status = …` the table is known to have the column, and wins.
        shadows = alias is not None and any(column == name for _, column in alias.flows)
        if alias is not None and (self.alias_rule == Aliases.BEFORE_GUESSING or not shadows):
            return []
        guesses = [guess for source in self.sources for guess in _unlisted(source.relation, name)]
        if guesses and self.outer:
            guesses += next((found for level in self.outer.levels() if (found := level.listed(name))), [])
        return guesses

    def _fallbacks(self, lost: Field) -> Name:
        """Outer columns that would take the name over, and whether one of them cannot vanish."""
        name, providers = lost.name, tuple[ColumnName, ...]()
        for level in self.outer.levels() if self.outer else ():
            tables = (
                [[level.shared[name]]]
                if name in level.shared
                else [each.relation.all_called(name) for each in level.sources]
            )
            found = list(
                filter(
                    None, ([each for each in its if not each.carried or each.carried != lost.carried] for its in tables)
                )
            )
            if len(found) > 1:
                return Name(
                    name,
                    providers,
                    contenders=tuple(its[0].carried[0] if its[0].carried else ("", name) for its in found),
                )
            if found and not all(each.carried for each in found[0]):
                return Name(name, providers, survives=True)
            providers += tuple(column for its in found for each in its for column in each.carried)
            if level._alias_could_serve(name, in_subquery=True):
                return Name(name, providers, survives=True)
            if level.in_select and name in level.written_aliases:
                break
        return Name(name, providers)

    def _alias_is_in_the_way(self, name: str) -> bool:
        return name in self.written_aliases and (self.in_select or self.in_where) and not self._alias_could_serve(name)

    def _alias_could_serve(self, name: str, in_subquery: bool = False) -> bool:
        if self.alias_rule == Aliases.HIDDEN or name not in self.aliases:
            return False
        is_barred = name in self.with_subquery if self.in_select else self.inside == AGGREGATE
        if is_barred and self.ledger.dialect.name == "duckdb":
            return False
        return name not in self.over_rows or not (self.inside or self.in_where or (in_subquery and self.in_select))

    def _settle(self, name: str, candidates: list[Field], fact: Name) -> Field:
        for candidate in candidates:
            self.ledger.mentioned.update(dict.fromkeys(candidate.carried))
        if len(candidates) > 1 and len({each.carried or id(each) for each in candidates}) > 1:
            value = combine(candidate.value for candidate in candidates).then(Transformation.UNRESOLVED)
            tables = ", ".join(sorted({table for table, _ in value.flows}))
            self.ledger.gap(GapReason.AMBIGUOUS_COLUMN, f"{name} could come from any of: {tables}.")
            return Field(name, value)
        found = candidates[0]
        own = {table for table, _ in found.carried}
        rivals = tuple(table for table in fact.rivals if table not in own)
        providers = distinct(found.carried, fact.providers) if found.carried and fact.providers else found.carried
        self.ledger.name(Name(name, providers, fact.survives or not found.carried, rivals, *fact[4:]))
        return found

    def _missing(self, name: str, relations: list[Relation]) -> Value:
        """The schema is out of date or the SQL is wrong, so any table here might hold the column."""
        tables = _tables(relations, name)
        where = ", ".join(tables) or "any table in reach"
        self.ledger.gap(GapReason.UNKNOWN_COLUMN, f"{name} is not a known column of {where}.")
        if not tables and not self.ledger.unchecked:
            self.ledger.opaque.update((table, None) for relation in relations for table in relation.reads)
        return combine(Field.of_table(table, name).value for table in tables).then(Transformation.UNRESOLVED)


def _unlisted(relation: Relation, name: str) -> list[Field]:
    guesses = [Field.of_table(star.table, name) for star in relation.unlisted if name not in star.excluded]
    return guesses if relation.wildcard is None else [*guesses, Field(name, relation.wildcard)]


def _tables(relations: list[Relation], name: str) -> tuple[str, ...]:
    """Tables whose column of this name, if they had one, would be visible in these relations."""
    return tuple({star.table: None for each in relations for star in each.stars if name not in star.excluded})
