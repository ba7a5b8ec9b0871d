"""Projections that stand for several columns: `*` with its modifiers, a struct's `.*`, and COLUMNS(…)."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from lineage.binding import Star
from lineage.gap_reasons import GapReason
from lineage.sql.query.expressions import Evaluator
from lineage.sql.query.patterns import matching
from lineage.sql.query.relations import Field, Relation, Value
from lineage.sql.query.scope import Scope
from lineage.sql.query.sources import without
from lineage.sql.types import parse_type
from lineage.vocabulary import Transformation


def expansion(node: exp.Expr, evaluator: Evaluator, value_of: Callable[[exp.Expr], Value]) -> Relation | None:
    """None for a projection of one column."""
    scope = evaluator.scope
    if isinstance(node, exp.Star):
        return _modified(node, matching(scope, node) if node.args.get("ilike") else scope.joined, evaluator, value_of)
    if isinstance(node, exp.Column):
        if not isinstance(node.this, exp.Star):
            return None
        source = scope.source(tuple(scope.ledger.dialect.identifier(part) for part in node.parts[:-1]))
        if source:
            return _modified(node.this, source.relation, evaluator, value_of)
        path = zip(("this", "table", "db"), reversed(node.parts[:-1]), strict=False)
        struct = exp.Column(**{role: part.copy() for role, part in path})
        return _modified(node.this, _members(struct, evaluator), evaluator, value_of)
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
        return _modified(node.expression, _members(node.this, evaluator), evaluator, value_of)
    if isinstance(node, exp.Like | exp.ILike) and isinstance(node.this, exp.Star):
        return matching(scope, node)
    if isinstance(node, exp.Apply):
        inner = expansion(node.this, evaluator, value_of) or Relation()
        return replace(
            inner, fields=[each._replace(value=each.value.then(Transformation.DERIVES)) for each in inner.fields]
        )
    if isinstance(node, exp.Columns):
        picked = matching(scope, node)
        return _modified(node.this, scope.joined, evaluator, value_of) if isinstance(node.this, exp.Star) else picked
    columns = node.find(exp.Columns) if scope.ledger.dialect.name == "duckdb" else None
    return _for_each_column(node, columns, evaluator, value_of) if columns and not columns.args.get("unpack") else None


def _for_each_column(
    node: exp.Expr, columns: exp.Columns, evaluator: Evaluator, value_of: Callable[[exp.Expr], Value]
) -> Relation:
    """DuckDB repeats `max(COLUMNS(*))` for each column, under that column's name."""
    scope, picked = evaluator.scope, matching(evaluator.scope, columns)
    template, fields = node.copy(), []
    for picker in list(template.find_all(exp.Columns)):
        picker.replace(exp.column("each", quoted=True))
    for each in picked.fields:
        before, scope.bound = scope.bound, scope.bound | {"each": each.value}
        fields.append(each._replace(value=value_of(template)))
        scope.bound = before
    return replace(picked, fields=fields)


def _members(struct: exp.Expr, evaluator: Evaluator) -> Relation:
    value, ledger = evaluator.value(struct), evaluator.scope.ledger
    members = value.members or dict.fromkeys(
        _declared_members(value.type, evaluator), value.then(Transformation.DERIVES)
    )
    if members:
        return Relation([Field(name, each) for name, each in members.items()])
    ledger.gap(GapReason.UNKNOWN_SCHEMA, f"The fields of {ledger.dialect.text(struct)} are unknown.")
    evaluator.scope.joined.decide_rows(value, Transformation.UNRESOLVED, f"{ledger.dialect.text(struct)}.*")
    return Relation(wildcard=value.then(Transformation.DERIVES))


def _declared_members(type_text: str, evaluator: Evaluator) -> list[str]:
    dialect = evaluator.scope.ledger.dialect
    parsed = parse_type(type_text, dialect.name)
    return (
        [dialect.identifier(each.this) for each in parsed.expressions if isinstance(each, exp.ColumnDef)]
        if parsed
        else []
    )


def _modified(
    star: exp.Expr, relation: Relation, evaluator: Evaluator, value_of: Callable[[exp.Expr], Value]
) -> Relation:
    scope, identifier = evaluator.scope, evaluator.scope.ledger.dialect.identifier

    def named(column: exp.Expr) -> Field:
        """After a join several tables may have the column, and any will do."""
        return scope.qualified(relation, identifier(column))

    edits: dict[str, Field | None] = {}
    only_from: list[Field] = []
    for column in star.args.get("except_") or ():
        source = scope.source((identifier(column.args["table"]),)) if column.args.get("table") else None
        # In a self-join both sides hold the same columns, which cannot be told apart here.
        if source and sum(each.relation is source.relation for each in scope.sources) > 1:
            scope.qualified(source.relation, identifier(column))
        elif source:
            only_from.append(scope.qualified(source.relation, identifier(column)))
        else:
            edits[named(column).name] = None
    for item in star.args.get("replace") or ():
        name = named(item.args["alias"]).name
        edits[name] = Field(name, value_of(item))
    for item in star.args.get("rename") or ():
        found = named(item.this)
        edits[found.name] = Field(identifier(item.args["alias"]), (edits.get(found.name) or found).value)
    if not edits and not only_from:
        return relation
    fields = [each for each in relation.fields if not any(each is gone for gone in only_from)]
    if scope.ledger.dialect.name == "duckdb":
        # Of several columns with the name, it replaces the first and leaves out the others.
        replaced = {identifier(item.args["alias"]) for item in star.args.get("replace") or ()}
        firsts = {each.name: at for at, each in reversed(list(enumerate(fields)))}
        fields = [each for at, each in enumerate(fields) if each.name not in replaced or firsts[each.name] == at]
    kept = (edits.get(each.name, each) for each in fields)
    unlisted_edits = (edit for name, edit in edits.items() if not relation.get(name))
    gone = [column for each in only_from for column in each.carried]

    def hidden_from(each: Star) -> list[str]:
        edited = (name for name in edits if not _would_be_renamed(each, name, scope))
        return [*edited, *(name for table, name in gone if table == each.table)]

    stars, unlisted = (
        tuple(without(each, hidden_from(each)) for each in group) for group in (relation.stars, relation.unlisted)
    )
    return Relation([*filter(None, kept), *filter(None, unlisted_edits)], stars, unlisted, relation.wildcard)


def _would_be_renamed(star: Star, name: str, scope: Scope) -> bool:
    """DuckDB numbers a subquery's second column of one name, so excluding that name no longer removes it."""
    holders = (source.relation.all_called(name) for source in scope.sources if star in source.relation.stars)
    return scope.ledger.dialect.name == "duckdb" and any(
        found and all(table != star.table for each in found for table, _ in each.carried) for found in holders
    )
