"""The FROM clause: tables, subqueries and table functions, and the joins between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlglot import exp

from lineage.binding import Name, Star
from lineage.gap_reasons import GapReason
from lineage.sql.expressions import Evaluator
from lineage.sql.ledger import Ledger, Unfollowable
from lineage.sql.pivots import pivoted
from lineage.sql.relations import Field, Read, Relation, combine
from lineage.sql.scope import Scope, Source
from lineage.vocabulary import Transformation

_FLATTEN_COLUMNS = ("SEQ", "KEY", "PATH", "INDEX", "VALUE", "THIS")
# Table functions that sqlglot leaves anonymous, known to read nothing but their arguments.
_PLAIN_FUNCTIONS = ("json", "regexp_", "split_", "string_", "strtok_", "generate_", "range", "stack", "read_")


@dataclass
class FromClause:
    evaluator: Evaluator
    cte: Callable[[str], Relation | None]

    @property
    def scope(self) -> Scope:
        return self.evaluator.scope

    @property
    def ledger(self) -> Ledger:
        return self.scope.ledger

    def add(self, node: exp.Expr, join: exp.Join | None = None) -> None:
        if isinstance(node, exp.Subquery) and _is_bracketed_join(node):
            self._add_bracketed(node, join)
        else:
            source = self._source(node)
            for pivot in node.args.get("pivots") or ():
                relation = pivoted(source, pivot, self.evaluator)
                source = self._aliased(pivot, Source(source.qualifier, relation))
            self._join([source], source.relation, join)
        self.add_joins(node)

    def add_joins(self, node: exp.Expr) -> None:
        for join in node.args.get("joins") or ():
            if join.args.get("pivots") or join.expressions:
                raise Unfollowable("A PIVOT after a join, or an ARRAY JOIN of several arrays.")
            self.add(join.this, join)
        for lateral in node.args.get("laterals") or ():
            self.add(lateral)

    def _add_bracketed(self, node: exp.Subquery, join: exp.Join | None) -> None:
        inner = Scope(self.ledger, self.scope)
        FromClause(Evaluator(inner, self.evaluator.subquery), self.cte).add(node.this)
        self.scope.shared.update(inner.shared)
        self._join([self._aliased(node, Source((), inner.joined))] if node.alias else inner.sources, inner.joined, join)

    def _source(self, node: exp.Expr) -> Source:
        inner = node.this if isinstance(node, exp.Lateral | exp.TableFromRows) else node
        if isinstance(inner, exp.Query):
            # Only LATERAL makes earlier tables visible, but SQL that names them without it would not run.
            lateral = node is not inner or self.ledger.dialect.name == "duckdb"
            outer = self.scope if lateral else self.scope.outer or Scope(self.ledger)
            relation = self.evaluator.subquery(inner.this if isinstance(inner, exp.Subquery) else inner, outer)
            return self._aliased(node if node.args.get("alias") else inner, Source((), relation))
        if isinstance(inner, exp.Values):
            return self._aliased(node, Source((), values_relation(inner, self.evaluator)))
        if isinstance(inner, exp.Table) and isinstance(inner.this, exp.Identifier | exp.Dot):
            parts = self.ledger.dialect.table_parts(inner)
            relation = (self.cte(parts[0]) if len(parts) == 1 else None) or self._table(parts)
            return self._aliased(node, Source(parts, relation))
        return self._function(node, inner.this if isinstance(inner, exp.Table) else inner)

    def _table(self, parts: tuple[str, ...]) -> Relation:
        table = self.ledger.lookup(parts)
        self.ledger.tables[table.name] = None
        if table.lookalikes:
            self.ledger.gap(GapReason.AMBIGUOUS_TABLE, f"{table.name} could be any of: {', '.join(table.lookalikes)}.")
            self.ledger.opaque.update(dict.fromkeys(table.lookalikes))
        stars = (Star(table.name),)
        fields = [Field.of_table(table.name, column.name, column.type) for column in table.columns]
        return Relation(fields, stars, () if table.complete else stars, reads={table.name: Read()})

    def _function(self, node: exp.Expr, call: exp.Expr | None) -> Source:
        dialect = self.ledger.dialect
        if call is None or isinstance(call, exp.DynamicIdentifier | exp.Parameter | exp.Placeholder | exp.Literal):
            raise Unfollowable(f"{dialect.text(node)} names a table at run time.", GapReason.DYNAMIC_SQL)
        if isinstance(call, exp.Anonymous) and not call.name.lower().startswith(_PLAIN_FUNCTIONS):
            self.ledger.gap(GapReason.DYNAMIC_SQL, f"The table function {call.name} may read any table.", True)
        arguments = [self.evaluator.value(each) for each in call.iter_expressions() if each.arg_key != "alias"]
        value = combine(arguments).then(Transformation.DERIVES)
        alias = node.args.get("alias") or call.args.get("alias")
        names = [dialect.identifier(column) for column in alias.columns] if alias else []
        qualifier = (dialect.identifier(alias.this),) if alias and alias.this else ()
        if dialect.name == "snowflake" and isinstance(call, exp.Explode):
            names = names or list(_FLATTEN_COLUMNS)
        if isinstance(offset := call.args.get("offset"), exp.Identifier):
            names.append(dialect.identifier(offset))
        # Each array of `UNNEST(a, b) AS t(x, y)` fills its own column.
        paired = isinstance(call, exp.Unnest) and len(call.expressions) == len(names) == len(arguments)
        values = [each.then(Transformation.DERIVES) for each in arguments] if paired else [value] * len(names)
        fields = [Field(name, each) for name, each in zip(names or qualifier, values or [value], strict=False)]
        relation = Relation(fields, wildcard=None if names else value)
        relation.decide_rows(value, Transformation.JOINS, dialect.text(call))
        return Source(qualifier, relation)

    def _aliased(self, node: exp.Expr, source: Source) -> Source:
        alias = node.args.get("alias")
        if not isinstance(alias, exp.TableAlias):
            return source
        qualifier = (self.ledger.dialect.identifier(alias.this),) if alias.this else source.qualifier
        return Source(qualifier, renamed(source.relation, alias.columns, self.ledger))

    def _join(self, sources: list[Source], right: Relation, join: exp.Join | None) -> None:
        scope, left = self.scope, self.scope.joined
        keys = self._shared_columns(left, right, join) if join else {}
        scope.shared.update(keys)
        scope.sources += sources
        joined = Relation(rows=left.rows, reads=left.reads)
        filtering = join is not None and join.kind in ("SEMI", "ANTI")
        for side in (left,) if filtering else (left, right):
            joined.fields += [each for each in side.fields if each.name not in keys]
            joined.stars += tuple(without(star, keys) for star in side.stars)
            joined.unlisted += tuple(without(star, keys) for star in side.unlisted)
            joined.wildcard = side.wildcard or joined.wildcard
        joined.fields[:0] = keys.values()
        joined.absorb(right)
        scope.joined = joined
        if join is None:
            return
        joined.mark_reads(Transformation.JOINS)
        for clause in ("on", "match_condition"):
            if condition := join.args.get(clause):
                decide_rows(self.evaluator, condition, Transformation.JOINS)
        if filtering:
            del scope.sources[-len(sources) :]

    def _shared_columns(self, left: Relation, right: Relation, join: exp.Join) -> dict[str, Field]:
        if join.method == "NATURAL":
            self.ledger.cannot_list(left.unlisted + right.unlisted)
            for side, other in ((left, right), (right, left)):
                for each in side.fields:
                    self.ledger.name(Name(each.name, (), True, captors=tuple(star.table for star in other.stars)))
            pairs = [(each, partner) for each in left.fields if (partner := right.get(each.name))]
        else:
            names = [self.ledger.dialect.identifier(key) for key in join.args.get("using") or ()]
            pairs = [(self.scope.qualified(left, name), self.scope.qualified(right, name)) for name in names]
        shared = {}
        for first, second in pairs:
            both = combine([first.value, second.value])
            left.decide_rows(both, Transformation.JOINS, f"USING ({first.name})")
            value = {"FULL": both.then(Transformation.IMPUTES), "RIGHT": second.value}.get(join.side, first.value)
            shared[first.name] = Field(first.name, value)
        return shared


def decide_rows(evaluator: Evaluator, condition: exp.Expr, step: Transformation) -> None:
    """Each ANDed part gives its own edges, so that an edge shows only the test that concerns it."""
    for part in condition.flatten() if isinstance(condition, exp.And) else (condition,):
        value = evaluator.value(part, condition=True)
        if value.flows:
            # `FROM a, b WHERE a.k = b.k` is a join, however it is written.
            is_key = isinstance(part, exp.EQ) and all(isinstance(side, exp.Column) for side in part.iter_expressions())
            spans = is_key and len({table for table, _ in value.flows}) > 1
            text = evaluator.scope.ledger.dialect.text(part)
            evaluator.scope.joined.decide_rows(value, Transformation.JOINS if spans else step, text)


def renamed(relation: Relation, columns: list[exp.Expr], ledger: Ledger) -> Relation:
    """Apply a column list such as `AS t(a, b)`, which names columns by position."""
    if not columns:
        return relation
    names = [ledger.dialect.identifier(each.this if isinstance(each, exp.ColumnDef) else each) for each in columns]
    ledger.width(relation.stars, may_grow=ledger.dialect.allows_short_alias_lists)
    fields = by_position(relation, names, ledger) + ([] if relation.unlisted else relation.fields[len(names) :])
    return replace(relation, fields=fields, stars=(), unlisted=(), grain=())


def by_position(relation: Relation, names: list[str], ledger: Ledger) -> list[Field]:
    if relation.unlisted or len(relation.fields) < len(names):
        ledger.cannot_list(relation.unlisted)
        values = [*(each.value for each in relation.fields), *filter(None, [relation.wildcard])]
        return [Field(name, combine(values).then(Transformation.UNRESOLVED)) for name in names]
    return [Field(name, each.value) for name, each in zip(names, relation.fields, strict=False)]


def without(star: Star, names: dict[str, Field] | list[str]) -> Star:
    return star._replace(excluded=tuple(sorted({*star.excluded, *names}))) if names else star


def values_relation(node: exp.Values, evaluator: Evaluator) -> Relation:
    dialect = evaluator.scope.ledger.dialect
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    prefix, first = ("col", 0) if dialect.name == "duckdb" else ("column", 1)
    return Relation(
        [
            Field(dialect.fold(f"{prefix}{position}"), combine(map(evaluator.value, cells)))
            for position, cells in enumerate(zip(*rows, strict=False), first)
        ]
    )


def _is_bracketed_join(node: exp.Subquery) -> bool:
    inner = node.this
    if isinstance(inner, exp.Subquery):
        return bool(inner.args.get("joins") or inner.alias) or _is_bracketed_join(inner)
    return isinstance(inner, exp.Table)
