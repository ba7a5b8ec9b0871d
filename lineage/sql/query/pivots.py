"""PIVOT and UNPIVOT."""

from collections.abc import Sequence
from itertools import product

from sqlglot import exp

from lineage.gap_reasons import GapReason
from lineage.sql.query.expressions import Evaluator
from lineage.sql.query.ledger import Unfollowable
from lineage.sql.query.patterns import matching
from lineage.sql.query.relations import CONSTANT, Field, Relation, Value, combine
from lineage.sql.query.scope import Scope, Source
from lineage.vocabulary import Transformation


def pivoted(source: Source, pivot: exp.Pivot, outer: Evaluator, sources: Sequence[Source] = ()) -> Relation:
    """The standard form, which follows a table or a join in FROM."""
    if not pivot.fields or not all(isinstance(each, exp.In) for each in pivot.fields):
        raise Unfollowable("A PIVOT or UNPIVOT without a plain FOR … IN list.")
    scope = Scope(outer.scope.ledger, outer.scope.outer, [*sources] or [source], source.relation)
    evaluator = Evaluator(scope, outer.subquery)
    if pivot.unpivot:
        return _reshaped(pivot, evaluator, _unpivot(pivot, evaluator))
    names = [scope.ledger.dialect.identifier(name) for name in pivot.args.get("columns") or ()]
    return _reshaped(pivot, evaluator, *_pivot(pivot.fields, pivot.expressions, names, evaluator))


def simplified_pivot(pivot: exp.Pivot, evaluator: Evaluator) -> Relation:
    """DuckDB's `PIVOT t ON … USING …` and `UNPIVOT t ON … INTO …`."""
    dialect = evaluator.scope.ledger.dialect
    if not pivot.unpivot:
        measures = pivot.args.get("using") or [exp.Count(this=exp.Star())]
        codes = product(*([each.alias_or_name for each in on.expressions] for on in pivot.expressions))
        suffixes = [[each.alias or dialect.text(each)] if each.alias or len(measures) > 1 else [] for each in measures]
        names = [dialect.fold("_".join([*code, *suffix])) for code in codes for suffix in suffixes]
        return _reshaped(pivot, evaluator, *_pivot(pivot.expressions, measures, names, evaluator))
    into = pivot.args.get("into")
    label, name = (
        (dialect.identifier(into.this), dialect.identifier(into.expressions[0])) if into else ("name", "value")
    )
    picked = [
        f.name for on in pivot.expressions if isinstance(on, exp.Columns) for f in matching(evaluator.scope, on).fields
    ]
    stacked = combine(map(evaluator.value, pivot.expressions)).then(Transformation.UNIONS)
    return _reshaped(pivot, evaluator, [Field(label, CONSTANT), Field(name, stacked)], None, picked)


def _reshaped(
    pivot: exp.Pivot,
    evaluator: Evaluator,
    made: list[Field],
    further: Value | None = None,
    picked: Sequence[str] = (),
) -> Relation:
    ledger, relation, group = evaluator.scope.ledger, evaluator.scope.joined, pivot.args.get("group")
    result = Relation(rows=dict(relation.rows), reads=dict(relation.reads), wildcard=further)
    clauses = [each for each in pivot.iter_expressions() if each.arg_key not in ("this", "into", "with_")]
    named = (
        column for clause in clauses for column in clause.find_all(exp.Column) if not column.find_ancestor(exp.Star)
    )
    used = sorted({*picked, *map(ledger.dialect.identifier, named)})
    kept = [each for each in relation.fields if each.name not in used]
    if group:
        kept = [Field(ledger.dialect.identifier(each), evaluator.value(each)) for each in group.expressions]
    elif not picked:
        result.stars = tuple(star._replace(excluded=(*star.excluded, *used)) for star in relation.stars)
        result.unlisted = tuple(star._replace(excluded=(*star.excluded, *used)) for star in relation.unlisted)
    result.fields = kept + made
    if pivot.unpivot:
        # Rows whose unpivoted value is NULL are left out.
        result.decide_rows(combine(each.value for each in made), Transformation.FILTERS, "UNPIVOT")
        return result
    ledger.uses_every_column(result)
    result.decide_rows(combine(each.value for each in kept), Transformation.AGGREGATES, "PIVOT")
    if further:
        result.decide_rows(further, Transformation.UNRESOLVED, "PIVOT")
    result.mark_reads(Transformation.AGGREGATES, collapses=True)
    result.keys = () if result.unlisted else (frozenset(each.name for each in kept),)
    return result


def _pivot(
    selectors: list[exp.Expr], measures: list[exp.Expr], names: list[str], evaluator: Evaluator
) -> tuple[list[Field], Value | None]:
    """The columns made; or, where the data decides which there are, the value of any of them."""
    ledger = evaluator.scope.ledger
    listed = all(each.expressions and not each.find(exp.PivotAny, exp.Query) for each in selectors)
    keys = [each.this if isinstance(each, exp.In) and not each.find(exp.Query) else each for each in selectors]
    key = combine(evaluator.value(each, condition=True) for each in keys).then(Transformation.AGGREGATES)
    codes = tuple(code.unalias().name for code in selectors[0].expressions) if listed and len(selectors) == 1 else ()
    key = key.each(lambda flow: flow._replace(literals=codes))

    def measured(measure: exp.Expr) -> Value:
        text = ledger.dialect.text(measure.unalias())
        return combine([evaluator.value(measure), key]).each(lambda flow: flow.written_as(text))

    values = list(map(measured, measures))
    if not (listed and names):
        ledger.gap(GapReason.UNKNOWN_SCHEMA, "The data decides which columns its PIVOT makes.")
        return [], combine(values)
    return [Field(name, values[index % len(values)]) for index, name in enumerate(names)], None


def _unpivot(pivot: exp.Pivot, evaluator: Evaluator) -> list[Field]:
    dialect, selector = evaluator.scope.ledger.dialect, pivot.fields[0]

    def members(node: exp.Expr) -> list[exp.Expr]:
        node = node.unalias()
        return list(node.expressions) if isinstance(node, exp.Tuple) else [node.unnest()]

    groups = [members(item) for item in selector.expressions]
    names = [dialect.identifier(name) for item in pivot.expressions for name in members(item)]
    label = Field(dialect.identifier(selector.this), CONSTANT)
    values = [
        Field(name, combine(map(evaluator.value, columns)).then(Transformation.UNIONS))
        for name, columns in zip(names, zip(*groups, strict=False), strict=False)
    ]
    return [*values, label] if pivot.args.get("value_columns_first") else [label, *values]
