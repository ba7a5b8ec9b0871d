"""An expression's value in terms of base columns: their transformations, literals and type needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from sqlglot import exp

from lineage.gap_reasons import GapReason
from lineage.sql import operations, types
from lineage.sql.ledger import Unfollowable
from lineage.sql.relations import CONSTANT, Flow, Read, Relation, Value, combine, distinct
from lineage.sql.scope import Aliases, Scope
from lineage.vocabulary import Transformation

_LEAVES = (exp.Literal, exp.Null, exp.Boolean, exp.Identifier, exp.Var, exp.DataType, exp.JSONPath)
_DATE_PARTS = frozenset(("year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond"))
# After these a column no longer holds its source's codes.
_LOSES_CODES = frozenset((Transformation.MAPS, Transformation.HASHES, Transformation.MASKS))


@dataclass
class Evaluator:
    scope: Scope
    subquery: Callable[[exp.Expr, Scope], Relation]
    windows: dict[str, exp.Window] = field(default_factory=dict)
    aggregated: bool = False
    """Whether anything evaluated so far collapses rows."""

    def value(self, node: exp.Expr, condition: bool = False) -> Value:
        """Evaluate a node. In a `condition`, comparing is no transformation of its own."""
        if isinstance(node, exp.Column):
            return self._column(node)
        if isinstance(node, _LEAVES):
            return CONSTANT
        if isinstance(node, exp.Paren | exp.Alias):
            return self.value(node.this, condition)
        if isinstance(node, exp.Exists):
            value = self._query(node.this, only_rows=True)
            return value if condition else value.then(Transformation.DERIVES)
        if isinstance(node, exp.Query):
            return self._query(node)
        if isinstance(node, exp.Cast):
            return self._cast(node)
        if isinstance(node, exp.Case | exp.If | exp.DecodeCase):
            return self._branches(node)
        if isinstance(node, exp.Window):
            return self._window(node)
        if isinstance(node, exp.Filter | exp.WithinGroup):
            parts = (self.value(node.this), self.value(node.expression, condition=True))
            return combine(parts).then(Transformation.AGGREGATES)
        if isinstance(node, exp.Star):
            return self._whole_row(self.scope.joined)
        if isinstance(node, exp.Struct):
            return self._struct(node)
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            return _member(self.value(node.this), [self.scope.ledger.dialect.identifier(node.expression)])
        if isinstance(node, exp.Columns):
            raise Unfollowable("COLUMNS(…) picks columns by pattern.")
        if isinstance(node, exp.DynamicIdentifier):
            raise Unfollowable("IDENTIFIER(…) names a column at run time.", GapReason.DYNAMIC_SQL)
        if isinstance(node, operations.WRAPPERS):
            return self._all(node.iter_expressions(), condition)
        if isinstance(node, operations.CONDITIONS):
            value = self._comparison(node)
            return value if condition else value.then(Transformation.DERIVES)
        return self._function(node)

    def _all(self, nodes: Iterable[exp.Expr], condition: bool = False) -> Value:
        return combine([self.value(node, condition) for node in nodes])

    def _column(self, node: exp.Column) -> Value:
        parts = [self.scope.ledger.dialect.identifier(part) for part in node.parts]
        for split in range(len(parts) - 1, 0, -1):
            if source := self.scope.source(tuple(parts[:split])):
                if isinstance(node.this, exp.Star) and split == len(parts) - 1:
                    return self._whole_row(source.relation)
                return _member(self.scope.qualified(source.relation, parts[split]).value, parts[split + 1 :])
        name = parts[0]
        if len(parts) == 1 and not self.scope.knows(name):
            if name.lower() in _DATE_PARTS and isinstance(node.parent, exp.Anonymous | exp.Week):
                return CONSTANT
            source = self.scope.source((name,))
            if source and not source.relation.unlisted:
                return self._whole_row(source.relation)
        return _member(self.scope.unqualified(name), parts[1:])

    def _whole_row(self, relation: Relation) -> Value:
        self.scope.ledger.uses_every_column(relation)
        return combine([*(each.value for each in relation.fields), relation.wildcard or CONSTANT])

    def _query(self, node: exp.Expr, only_rows: bool = False) -> Value:
        inner = self.subquery(node, self.scope)
        self.scope.joined.read({table: Read(read.steps, keeps_grain=False) for table, read in inner.reads.items()})
        if only_rows:
            return Value(dict(inner.rows))
        self.scope.ledger.width(inner.stars)
        self.scope.ledger.cannot_list(inner.unlisted)
        return combine([*(each.value for each in inner.fields), Value(inner.rows)])

    def _cast(self, node: exp.Cast) -> Value:
        dialect = self.scope.ledger.dialect
        inner, target = self.value(node.this), dialect.text(node.to)
        value = inner.then(Transformation.CASTS)._replace(type=target)
        if types.widens(inner.type, target, dialect.name):
            return value
        return value.each(lambda flow: flow._replace(lossy=True))

    def _struct(self, node: exp.Struct) -> Value:
        members = {}
        for position, item in enumerate(node.expressions):
            named = isinstance(item, exp.PropertyEQ)
            name = self.scope.ledger.dialect.fold(item.alias_or_name) or str(position)
            members[name] = self.value(item.expression if named else item)
        return combine(members.values()).then(Transformation.DERIVES)._replace(members=members)

    def _branches(self, node: exp.Case | exp.If | exp.DecodeCase) -> Value:
        subject, conditions, results, default = _branch_parts(node)
        tests = self._all(conditions, condition=True)
        if subject is not None:
            tests = combine([_compared(self.value(subject), conditions), tests])
        otherwise = "" if default is None else self.scope.ledger.dialect.text(default)
        tests = tests.each(lambda flow: flow._replace(otherwise=otherwise) if flow.literals else flow)
        results = results if default is None else [*results, default]
        return combine([tests, self._all(results)]).then(operations.branching_transformation(conditions, results))

    def _window(self, node: exp.Window) -> Value:
        was_aggregated = self.aggregated
        function = self.value(node.this)
        self.aggregated = was_aggregated
        frames, seen = [node], set()
        while (name := frames[-1].alias.lower()) in self.windows and name not in seen:
            seen.add(name)
            frames.append(self.windows[name])
        keys = self._all(part for frame in frames for part in frame.iter_expressions() if part is not frame.this)
        return combine([function, keys.then(Transformation.DERIVES)])

    def _comparison(self, node: exp.Expr) -> Value:
        if isinstance(node, exp.Connector):
            return self._all(node.flatten(), condition=True)
        sides = list(node.iter_expressions())
        values = [self.value(side, condition=True) for side in sides]
        if isinstance(node, operations.CODE_COMPARISONS):
            values = [_compared(value, sides) for value in values]
        dialect = self.scope.ledger.dialect
        if dialect.strict_functions and (family := operations.needed_family(node)):
            values[0] = _needing(values[0], family)
        elif dialect.strict_comparisons and len(sides) == 2 and not isinstance(node, exp.Is):
            families = [
                types.NUMBER if side.is_number else types.family(value.type, dialect.name)
                for side, value in zip(sides, values, strict=True)
            ]
            values = [_needing(values[0], families[1]), _needing(values[1], families[0])]
        return combine(values)

    def _function(self, node: exp.Expr) -> Value:
        step = operations.transformation_of(node)
        over_rows = isinstance(node, (exp.AggFunc, *operations.POSITIONAL))
        # Long chains such as a || b || c nest to the left, and would exhaust the stack.
        chained = isinstance(node, exp.DPipe | exp.Add | exp.Mul) and step != Transformation.MASKS
        operands = list(_chain(node) if chained else node.iter_expressions())
        if isinstance(node, exp.Count):
            operands = [each for each in operands if not _is_star(each)]
        rule = self.scope.alias_rule
        if step == Transformation.AGGREGATES and rule == Aliases.FIRST:
            # In `SUM(x) AS x … HAVING SUM(x) > 0` the inner name is the table's column.
            self.scope.alias_rule = Aliases.LAST
        values = [self.value(operand) for operand in operands]
        self.scope.alias_rule = rule
        if values and self.scope.ledger.dialect.strict_functions and (family := operations.needed_family(node)):
            needy = len(values) if isinstance(node, exp.Binary) else 1
            values[:needy] = [_needing(value, family) for value in values[:needy]]
        value = combine(values).then(step)
        if isinstance(node, exp.Anonymous) and step == Transformation.DERIVES and self._is_grouped(node):
            value = self._tallied(value, node)
        if step == Transformation.CASTS:
            return value.each(lambda flow: flow._replace(lossy=True))
        if over_rows:
            self.aggregated |= step == Transformation.AGGREGATES
            return self._tallied(value, node) if operations.counts_repeats(node) else value
        return value

    def _is_grouped(self, node: exp.Expr) -> bool:
        """A function that sqlglot does not know is an aggregate where it stands under OVER or FILTER."""
        return isinstance(node.parent, exp.Window | exp.Filter) and node.arg_key == "this"

    def _tallied(self, value: Value, node: exp.Expr) -> Value:
        text = self.scope.ledger.dialect.text(node)
        tallies = {table: (text, read.keeps_grain) for table, read in self.scope.joined.reads.items()}
        # A sum of sums is inflated by the inner one, so that is the one to name.
        return value._replace(tallies=tallies | {table: inner for table, inner in value.tallies.items() if inner[1]})


def _is_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) or (isinstance(node, exp.Column) and isinstance(node.this, exp.Star))


def _chain(node: exp.Expr) -> list[exp.Expr]:
    operands, head = [], node
    while type(head) is type(node) and operations.transformation_of(head) != Transformation.MASKS:
        operands.append(head.expression)
        head = head.this
    return [head, *reversed(operands)]


def _branch_parts(node: exp.Expr) -> tuple[exp.Expr | None, list[exp.Expr], list[exp.Expr], exp.Expr | None]:
    """The subject, conditions, results and ELSE of a CASE, IF or DECODE."""
    if isinstance(node, exp.If):
        return None, [node.this], [node.args["true"]], node.args.get("false")
    if isinstance(node, exp.Case):
        branches = node.args["ifs"]
        return node.this, [b.this for b in branches], [b.args["true"] for b in branches], node.args.get("default")
    subject, *rest = node.expressions
    default = rest.pop() if len(rest) % 2 else None
    return subject, rest[::2], rest[1::2], default


def _member(value: Value, path: list[str]) -> Value:
    for name in path:
        value = value.members[name] if name in value.members else value.then(Transformation.DERIVES)
    return value


def _compared(value: Value, others: list[exp.Expr]) -> Value:
    literals = [operations.literal_text(other) for other in others if operations.is_literal(other)]

    def compare(flow: Flow) -> Flow:
        return flow if _LOSES_CODES & set(flow.steps) else flow._replace(literals=distinct(flow.literals, literals))

    # With several inputs the literals are codes of the result, not of any one column.
    one_column = len(value.flows) == 1 or all(Transformation.UNIONS in flow.steps for flow in value.flows.values())
    return value.each(compare) if literals and one_column else value


def _needing(value: Value, family: str) -> Value:
    return value.each(lambda flow: flow if flow.steps else flow._replace(needs=family)) if family else value
