"""One SELECT: its columns, and the clauses that decide its rows."""

from sqlglot import exp

from lineage.sql.expressions import Evaluator
from lineage.sql.ledger import Unfollowable
from lineage.sql.relations import Field, Relation, Value, combine
from lineage.sql.scope import Aliases
from lineage.sql.sources import FromClause, decide_rows, without
from lineage.vocabulary import Transformation

_UNFOLLOWED_CLAUSES = {"match": "MATCH_RECOGNIZE", "connect": "CONNECT BY", "pivots": "PIVOT", "exclude": "EXCLUDE"}


class Select:
    def __init__(self, node: exp.Select, from_clause: FromClause) -> None:
        self.node = node
        self.from_clause = from_clause
        self.evaluator = from_clause.evaluator
        self.scope = self.evaluator.scope
        self.ledger = self.scope.ledger
        self.dialect = self.ledger.dialect
        self.output = Relation()
        self.plain_fields: list[Field] = []
        """Output columns without an aggregate, which GROUP BY ALL groups by."""
        self.aggregates = False

    def bind(self) -> Relation:
        args = self.node.args
        for clause, words in _UNFOLLOWED_CLAUSES.items():
            if args.get(clause):
                raise Unfollowable(f"{words} is not followed column by column.")
        if args.get("from_"):
            self.from_clause.add(args["from_"].this)
        self.from_clause.add_joins(self.node)
        self.evaluator.windows = {window.name.lower(): window for window in args.get("windows") or ()}
        self.scope.alias_rule = Aliases.LAST if self.dialect.reuses_aliases else Aliases.HIDDEN
        for projection in self.node.expressions:
            self._project(projection)
        self._filter("prewhere", "where")
        self.scope.alias_rule = Aliases.BEFORE_GUESSING
        self._group()
        self._filter("having", "qualify")
        if self.aggregates:
            self.scope.joined.mark_reads(Transformation.AGGREGATES, collapses=True)
        self.scope.alias_rule = Aliases.FIRST
        self._distinct()
        order_rows(self.node, self.output, self.evaluator)
        self.output.absorb(self.scope.joined)
        return self.output

    def _project(self, node: exp.Expr) -> None:
        star = node.this if isinstance(node, exp.Column) else node
        if isinstance(star, exp.Star):
            self._expand(star, self._starred(node))
            return
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
            raise Unfollowable("* over a struct.")
        self.evaluator.aggregated = False
        value = self._value(node)
        if node.find(exp.Explode, exp.ExplodingGenerateSeries):
            self.scope.joined.decide_rows(value, Transformation.JOINS, self.dialect.text(node.unalias()))
        for name in self._names(node):
            self.output.fields.append(Field(name, value))
            self.aggregates |= self.evaluator.aggregated
            if not self.evaluator.aggregated:
                self.plain_fields.append(self.output.fields[-1])
            # A column under its own name is no alias, except to ORDER BY, which sees the output first.
            if not isinstance(node, exp.Column):
                self.scope.aliases.setdefault(name, value)

    def _value(self, node: exp.Expr) -> Value:
        inner = node.this if isinstance(node, exp.Alias | exp.Aliases) else node
        value = self.evaluator.value(inner)
        if not value.flows or isinstance(inner, exp.Column):
            return value
        text = self.dialect.text(inner)
        return value.each(lambda flow: flow.written_as(text))

    def _names(self, node: exp.Expr) -> list[str]:
        if isinstance(node, exp.Aliases):
            return [self.dialect.identifier(alias) for alias in node.aliases]
        if isinstance(node, exp.Alias):
            return [self.dialect.identifier(node.args["alias"])]
        while isinstance(node, exp.Cast | exp.Paren):
            node = node.this
        if isinstance(node, exp.Column | exp.Dot):
            return [self.dialect.identifier(node.expression if isinstance(node, exp.Dot) else node)]
        return [f"_col_{len(self.output.fields)}"]

    def _starred(self, node: exp.Expr) -> Relation:
        if not isinstance(node, exp.Column):
            return self.scope.joined
        source = self.scope.source(tuple(self.dialect.identifier(part) for part in node.parts[:-1]))
        if source is None:
            raise Unfollowable(f"{self.dialect.text(node)} expands a struct, or a table that is not in FROM.")
        return source.relation

    def _expand(self, star: exp.Star, relation: Relation) -> None:
        if star.args.get("ilike"):
            raise Unfollowable("* ILIKE picks columns by pattern.")
        edits: dict[str, Field | None] = {}
        for column in star.args.get("except_") or ():
            edits[self._named(relation, column).name] = None
        for item in star.args.get("replace") or ():
            name = self._named(relation, item.args["alias"]).name
            edits[name] = Field(name, self._value(item))
        for item in star.args.get("rename") or ():
            found = self._named(relation, item.this)
            value = (edits.get(found.name) or found).value
            edits[found.name] = Field(self.dialect.identifier(item.args["alias"]), value)
        unlisted_edits = [edit for name, edit in edits.items() if not relation.get(name)]
        fields = [
            *filter(None, (edits.get(each.name, each) for each in relation.fields)),
            *filter(None, unlisted_edits),
        ]
        self.output.fields += fields
        self.plain_fields += fields
        self.output.stars += tuple(without(each, list(edits)) for each in relation.stars)
        self.output.unlisted += tuple(without(each, list(edits)) for each in relation.unlisted)
        self.output.wildcard = relation.wildcard or self.output.wildcard
        if len(self.scope.sources) == 1:
            self.output.grain = self.scope.sources[0].relation.grain

    def _named(self, relation: Relation, column: exp.Expr) -> Field:
        """A column that a star's modifier names. After a join several tables may have it, and any will do."""
        return self.scope.qualified(relation, self.dialect.identifier(column))

    def _filter(self, *clauses: str) -> None:
        for clause in filter(None, map(self.node.args.get, clauses)):
            self.scope.joined.mark_reads(Transformation.FILTERS)
            decide_rows(self.evaluator, clause.this, Transformation.FILTERS)

    def _group(self) -> None:
        group = self.node.args.get("group")
        if not group:
            return
        self.aggregates = True
        if group.args.get("all") and not group.expressions:
            self.ledger.uses_every_column(self.output)
            keys = [(each.name, each.value) for each in self.plain_fields]
        else:
            self.ledger.width(self.output.stars)
            keys = [sort_key(key, self.output, self.evaluator) for key in _grouping_keys(group)]
        for text, value in keys:
            self.scope.joined.decide_rows(value, Transformation.AGGREGATES, f"GROUP BY {text}")
        outputs = {_origin(each.value): each.name for each in self.plain_fields}
        grain = tuple(outputs.get(_origin(value), "") for _, value in keys if value.flows)
        self.output.grain = grain if all(grain) else ()

    def _distinct(self) -> None:
        distinct = self.node.args.get("distinct")
        if not distinct:
            return
        if on := distinct.args.get("on"):
            for key in on.expressions if isinstance(on, exp.Tuple) else [on]:
                text, value = sort_key(key, self.output, self.evaluator)
                self.scope.joined.decide_rows(value, Transformation.FILTERS, f"DISTINCT ON ({text})")
        else:
            self.ledger.uses_every_column(self.output)
            every = combine(each.value for each in self.output.fields)
            self.scope.joined.decide_rows(every, Transformation.FILTERS, "DISTINCT")
        self.scope.joined.mark_reads(Transformation.FILTERS, collapses=True)


def order_rows(node: exp.Expr, output: Relation, evaluator: Evaluator) -> None:
    """ORDER BY decides rows only together with LIMIT, OFFSET or DISTINCT ON. Otherwise it merely names columns."""
    distinct = node.args.get("distinct")
    limits = node.args.get("limit") or node.args.get("offset") or (isinstance(distinct, exp.Distinct) and distinct.args)
    for clause in filter(None, map(node.args.get, ("order", "sort", "cluster", "distribute"))):
        for key in clause.expressions:
            text, value = sort_key(key.this if isinstance(key, exp.Ordered) else key, output, evaluator)
            if limits:
                evaluator.scope.joined.decide_rows(value, Transformation.FILTERS, f"ORDER BY {text}")


def sort_key(key: exp.Expr, output: Relation, evaluator: Evaluator) -> tuple[str, Value]:
    """A key of GROUP BY, ORDER BY or DISTINCT ON, which may be a position or an output column's name."""
    scope, dialect = evaluator.scope, evaluator.scope.ledger.dialect
    if isinstance(key, exp.Var) and key.name.upper() == "ALL":
        return "ALL", combine(each.value for each in output.fields)
    if isinstance(key, exp.Literal) and key.is_int:
        scope.ledger.cannot_list(output.unlisted)
        if 0 < int(key.name) <= len(output.fields):
            found = output.fields[int(key.name) - 1]
            return found.name, found.value
    if isinstance(key, exp.Column) and not key.table:
        name = dialect.identifier(key)
        chosen = output.get(name)
        if chosen and not chosen.carried and (scope.alias_rule == Aliases.FIRST or len(scope.listed(name)) != 1):
            return name, chosen.value
    return dialect.text(key), evaluator.value(key)


def _grouping_keys(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Group | exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple | exp.Paren):
        return [key for child in node.iter_expressions() for key in _grouping_keys(child)]
    return [node]


def _origin(value: Value) -> frozenset[object]:
    return frozenset((source, flow.steps) for source, flow in value.flows.items())
