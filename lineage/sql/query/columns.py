"""What a name, a parameter or a position in an expression refers to."""

from sqlglot import exp

from lineage.gap_reasons import GapReason
from lineage.sql.dialects import PLACEHOLDER
from lineage.sql.outline import variable_key
from lineage.sql.query.ledger import Unfollowable
from lineage.sql.query.relations import CONSTANT, Field, Relation, Value, combine
from lineage.sql.query.scope import Scope, Source
from lineage.vocabulary import Transformation

WITHOUT_ITS_TRIGGER = "It is a trigger's function, and its trigger is not in the same file."
_DATE_PARTS = frozenset(("year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond"))
_SEQUENCE_MEMBERS = ("nextval", "currval")


def column_value(scope: Scope, node: exp.Column) -> Value:
    if isinstance(node.this, exp.Parameter):
        return parameter_value(scope, node.this)
    identifier = scope.ledger.dialect.identifier
    parts = [identifier(part) for part in node.parts] if node.args.get("table") else [identifier(node.this)]
    if PLACEHOLDER in parts[-1] or (len(parts) > 1 and parts[-1].lower() in _SEQUENCE_MEMBERS):
        return _placeholder(scope, node)
    for split in range(len(parts) - 1, 0, -1):
        if source := scope.source(tuple(parts[:split])) or _record(scope, parts[:split]):
            if isinstance(node.this, exp.Star) and split == len(parts) - 1:
                return whole_row(scope, source.relation)
            return member(scope.qualified(source.relation, parts[split]).value, parts[split + 1 :])
    name = parts[0]
    if len(parts) > 1 and not scope.knows(name):
        if name.lower() in ("new", "old") and scope.ledger.dialect.name == "postgres":
            raise Unfollowable(WITHOUT_ITS_TRIGGER, GapReason.DYNAMIC_SQL)
        # A record's field, or a package's constant.
        if scope.ledger.dialect.name == "oracle" and scope.ledger.variables:
            return scope.variable(name)
    if len(parts) == 1 and not scope.knows(name):
        if name.lower() in _DATE_PARTS and isinstance(node.parent, exp.Anonymous | exp.Week):
            return CONSTANT
        source = scope.source((name,))
        # Without DDL, a table's own name could be a column's too. An alias hardly is.
        if source and all(star.table.rpartition(".")[2] != name for star in source.relation.unlisted):
            return whole_row(scope, source.relation)
    return member(scope.unqualified(name), parts[1:])


def _record(scope: Scope, qualifier: list[str]) -> Source | None:
    """A loop's or a trigger's row."""
    held = scope.ledger.session.get(variable_key(qualifier[0])) if len(qualifier) == 1 else None
    if held is None:
        return None
    scope.joined.absorb(held)
    return Source((), held)


def _placeholder(scope: Scope, node: exp.Column) -> Value:
    """Standing for a value it is harmless. Standing for a whole column or test, it could name anything."""
    ledger, whole = scope.ledger, node.name.strip(PLACEHOLDER)
    stands_alone = isinstance(
        node.parent, exp.Select | exp.Where | exp.Connector | exp.Group | exp.Join | exp.Having | exp.AggFunc
    )
    if PLACEHOLDER in node.name and (whole or node.table or stands_alone) and scope.sources:
        ledger.gap(GapReason.DYNAMIC_SQL, "A placeholder stands where columns could be named.")
        ledger.opaque.update(dict.fromkeys(scope.joined.reads))
    return CONSTANT


def parameter_value(scope: Scope, node: exp.Expr) -> Value:
    is_position = scope.ledger.dialect.name == "snowflake" and isinstance(node, exp.Parameter)
    if is_position and node.name.isdecimal() and scope.sources:
        return nth_column(scope, int(node.name))
    return scope.variable(node.name)


def nth_column(scope: Scope, number: int) -> Value:
    joined, ledger = scope.joined, scope.ledger
    if len(joined.unlisted) == 1 and "/" in joined.unlisted[0].table:
        return Field.of_table(joined.unlisted[0].table, f"${number}").value
    if joined.unlisted or not 0 < number <= len(joined.fields):
        return whole_row(scope, joined).then(Transformation.UNRESOLVED)
    ledger.width(joined.stars, may_grow=True, spare=len(joined.fields) - number)
    # Dropping an earlier column moves another one into this place.
    earlier = combine(each.value for each in joined.fields[: number - 1])
    joined.decide_rows(earlier, Transformation.DERIVES, f"column {number} by position")
    return joined.fields[number - 1].value


def whole_row(scope: Scope, relation: Relation) -> Value:
    scope.ledger.uses_every_column(relation)
    scope.ledger.uses_names(relation.fields)
    row = combine([*(each.value for each in relation.fields), relation.wildcard or CONSTANT])
    return row._replace(members={each.name: each.value for each in relation.fields})


def member(value: Value, path: list[str]) -> Value:
    for name in path:
        value = value.members[name] if name in value.members else value.then(Transformation.DERIVES)
    return value
