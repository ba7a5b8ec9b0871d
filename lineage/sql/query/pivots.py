"""PIVOT and UNPIVOT in a FROM clause."""

from sqlglot import exp

from lineage.sql.expressions import Evaluator
from lineage.sql.ledger import Unfollowable
from lineage.sql.relations import CONSTANT, Field, Relation, combine
from lineage.sql.scope import Scope, Source
from lineage.vocabulary import Transformation


def pivoted(source: Source, pivot: exp.Pivot, outer: Evaluator) -> Relation:
    ledger, relation = outer.scope.ledger, source.relation
    if len(pivot.fields) != 1 or not isinstance(pivot.fields[0], exp.In) or pivot.args.get("group"):
        raise Unfollowable("A PIVOT or UNPIVOT without one plain FOR … IN list.")
    evaluator = Evaluator(Scope(ledger, outer.scope.outer, [source], relation), outer.subquery)
    result = Relation(rows=dict(relation.rows), reads=dict(relation.reads))
    made = (_unpivot if pivot.unpivot else _pivot)(pivot, evaluator)
    used = sorted({ledger.dialect.identifier(column) for column in pivot.find_all(exp.Column)})
    kept = [each for each in relation.fields if each.name not in used]
    result.fields = kept + made
    result.stars = tuple(star._replace(excluded=(*star.excluded, *used)) for star in relation.stars)
    result.unlisted = tuple(star._replace(excluded=(*star.excluded, *used)) for star in relation.unlisted)
    if pivot.unpivot:
        # Rows whose unpivoted value is NULL are left out.
        result.decide_rows(combine(each.value for each in made), Transformation.FILTERS, "UNPIVOT")
    else:
        ledger.uses_every_column(result)
        result.decide_rows(combine(each.value for each in kept), Transformation.AGGREGATES, "PIVOT")
        result.mark_reads(Transformation.AGGREGATES, collapses=True)
    return result


def _pivot(pivot: exp.Pivot, evaluator: Evaluator) -> list[Field]:
    dialect, selector = evaluator.scope.ledger.dialect, pivot.fields[0]
    columns = pivot.args.get("columns")
    if not columns or not selector.expressions or selector.find(exp.PivotAny, exp.Query):
        raise Unfollowable("A PIVOT whose columns depend on the data.")
    key = evaluator.value(selector.this).then(Transformation.AGGREGATES)
    measures = [
        combine([evaluator.value(measure), key]).each(lambda flow, m=measure: flow.written_as(dialect.text(m)))  # type: ignore[misc]
        for measure in pivot.expressions
    ]
    return [Field(dialect.identifier(name), measures[index % len(measures)]) for index, name in enumerate(columns)]


def _unpivot(pivot: exp.Pivot, evaluator: Evaluator) -> list[Field]:
    dialect, selector = evaluator.scope.ledger.dialect, pivot.fields[0]

    def members(node: exp.Expr) -> list[exp.Expr]:
        node = node.this if isinstance(node, exp.Alias) else node
        return list(node.expressions) if isinstance(node, exp.Tuple) else [node.unnest()]

    groups = [members(item) for item in selector.expressions]
    names = [dialect.identifier(name) for item in pivot.expressions for name in members(item)]
    label = Field(dialect.identifier(selector.this), CONSTANT)
    values = [
        Field(name, combine(map(evaluator.value, columns)).then(Transformation.UNIONS))
        for name, columns in zip(names, zip(*groups, strict=False), strict=False)
    ]
    return [*values, label] if pivot.args.get("value_columns_first") else [label, *values]
