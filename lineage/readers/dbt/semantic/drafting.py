"""How each kind of node in the semantic layer is written as a SELECT."""

import re

from lineage.readers.dbt.artifacts import Node, as_list, parents
from lineage.readers.dbt.semantic.draft import Draft
from lineage.readers.dbt.semantic.layer import Field, Measure, input_metrics, parameters
from lineage.readers.dbt.semantic.templates import filters_in, parse_call
from lineage.vocabulary import AssetKind, Transformation

_AGGREGATES = {
    "sum": "SUM({})",
    "count": "COUNT({})",
    "count_distinct": "COUNT(DISTINCT {})",
    "sum_boolean": "SUM(CASE WHEN {} THEN 1 ELSE 0 END)",
    "average": "AVG({})",
    "median": "MEDIAN({})",
    "percentile": "PERCENTILE_CONT({fraction}) WITHIN GROUP (ORDER BY {})",
    "min": "MIN({})",
    "max": "MAX({})",
}
_OLD_METRIC_CALL = re.compile(r"""\{\{\s*metric\(\s*['"](\w+)['"]\s*\)\s*\}\}""")


def is_old_metric(node: Node) -> bool:
    """Before v10 a metric stood on a model, with no semantic model between."""
    return "calculation_method" in node


def aggregated(aggregation: str, sql: str, options: Node | None = None) -> str | None:
    template = _AGGREGATES.get(str(aggregation).lower())
    return template and template.format(sql, fraction=(options or {}).get("percentile") or 0.5)


def window_of(window: Node | str | None) -> str:
    if not isinstance(window, dict):
        return window or ""
    return f"{window.get('count')} {window.get('granularity') or window.get('period')}" if window.get("count") else ""


def output_name(text: str) -> str:
    return call.column if (call := parse_call(text)) else text


def semantic_model(draft: Draft, node: Node) -> None:
    model = draft.layer.models[node["name"].lower()]
    draft.table = model.table
    if model.table is None:
        draft.doubt("The manifest lacks its model")
        return
    for name, element in model.elements.items():
        written = element.get("expr")
        draft.outputs[name] = draft.column(element["name"]) if written in (None, "") else str(written).strip()


def metric(draft: Draft, node: Node) -> None:
    if is_old_metric(node):
        _old_metric(draft, node)
        return
    given, inputs, layer = parameters(node), input_metrics(node), draft.layer
    measures = layer.measures_of(node)
    sides = [[measure] if measure else [] for _, measure in measures]
    sides += [layer.measures_below(each["name"]) for each in inputs]
    terms = [_aggregate(draft, each["name"], measure) for each, measure in measures]
    terms += [draft.metric(each["name"], each.get("alias") or "") for each in inputs]
    if not terms:
        draft.doubt("It names no measure or metric that Weir knows")
        return
    is_derived = str(node.get("type")).lower() == "derived"
    draft.outputs[node["name"]] = str(given.get("expr")).strip() if is_derived else " / ".join(terms[:2])
    if is_derived:
        _join_unused_inputs(draft, inputs, expression=draft.outputs[node["name"]])
    for written, side in zip([*(each for each, _ in measures), *inputs], sides, strict=True):
        for template in filters_in(written.get("filter")):
            draft.filter(template, side)
        if any(map(written.get, ("offset_window", "offset_to_grain", "join_to_timespine"))):
            draft.joins_time_spine()
    for template in filters_in(node.get("filter")):
        draft.filter(template, layer.measures_below(node["name"]))
    if given.get("join_to_timespine") or str(node.get("type")).lower() == "cumulative":
        draft.joins_time_spine()
    if "entity" in given:
        _match_conversions(draft, given, converted=sides[0], base=sides[-1])


def _aggregate(draft: Draft, name: str, measure: Measure | None) -> str:
    if measure is None:
        draft.doubt(f"No semantic model has the measure {name}")
        return "NULL"
    column = draft.standing_for(measure.column, Field(measure.model.key, measure.column))
    if measure.time_dimension:
        draft.decided_by([measure], measure.time_dimension, Transformation.AGGREGATES)
    if snapshot := measure.node.get("non_additive_dimension"):
        choice = f"{str(snapshot.get('window_choice') or 'min').upper()}({snapshot['name']})"
        draft.decided_by([measure], snapshot["name"], Transformation.FILTERS, f"{snapshot['name']} = {choice}")
        for entity in as_list(snapshot.get("window_groupings")):
            draft.decided_by([measure], entity, Transformation.AGGREGATES)
    sql = aggregated(measure.node.get("agg") or "", column, measure.node.get("agg_params"))
    if sql is None:
        draft.doubt(f"Weir does not know the aggregation {measure.node.get('agg')}", [measure.model])
    return sql or f"SUM({column})"


def _join_unused_inputs(draft: Draft, inputs: list[Node], expression: str) -> None:
    """MetricFlow computes and joins every input, whether or not the expression names it."""
    named = re.findall(r"\w+", expression.lower())
    for each in inputs:
        unused = draft.layer.metrics.get(each["name"].lower())
        if unused and (each.get("alias") or each["name"]).lower() not in named:
            draft.deciding.append((draft.layer.value_of(unused), Transformation.JOINS, each["name"]))


def _match_conversions(draft: Draft, given: Node, converted: list[Measure], base: list[Measure]) -> None:
    draft.decided_by([*base, *converted], given["entity"], Transformation.JOINS)
    for constant in given.get("constant_properties", ()):
        draft.decided_by(base, constant["base_property"], Transformation.JOINS)
        draft.decided_by(converted, constant["conversion_property"], Transformation.JOINS)


def _old_metric(draft: Draft, node: Node) -> None:
    inputs = [draft.layer.keys[each] for each in parents(node) if each in draft.layer.keys]
    expression = _OLD_METRIC_CALL.sub(r"\1", str(node.get("expression") or "")).strip()
    draft.conditions = [f"{each['field']} {each['operator']} {each['value']}" for each in node.get("filters") or ()]
    if node["calculation_method"] in ("derived", "expression"):
        for key in inputs:
            if key.kind == AssetKind.METRIC:
                draft.metric(key.name)
        draft.outputs[node["name"]] = expression
    elif inputs and (sql := aggregated(node["calculation_method"], expression)):
        draft.table, draft.outputs[node["name"]] = inputs[0], sql
        draft.groups = as_list([node.get("timestamp"), *(node.get("dimensions") or ())])
    else:
        draft.doubt(f"Weir cannot follow the calculation {node['calculation_method']}")


def saved_query(draft: Draft, node: Node) -> None:
    query = node.get("query_params") or node
    names = as_list(query.get("metrics"))
    measures = draft.layer.measures_below(*names)
    for text in as_list(query.get("group_by")):
        draft.groups.append(draft.called(text, measures))
        draft.outputs[output_name(text)] = draft.groups[-1]
    draft.outputs |= {name: draft.metric(name) for name in names}
    for template in filters_in(query.get("where")):
        draft.filter(template, measures)
    if query.get("limit") and (order := as_list(query.get("order_by"))):
        draft.ending = f"ORDER BY {', '.join(draft.called(text, measures) for text in order)} LIMIT {query['limit']}"


def export(draft: Draft, node: Node) -> None:
    query = draft.layer.keys[parents(node)[0]]
    for name in query_columns(node):
        draft.outputs[draft.dialect.fold(name)] = draft.standing_for(name, Field(query, name))


def query_columns(node: Node) -> list[str]:
    query = node.get("query_params") or node
    return list(dict.fromkeys((*map(output_name, as_list(query.get("group_by"))), *as_list(query.get("metrics")))))


DRAFTERS = {"semantic_model": semantic_model, "metric": metric, "saved_query": saved_query, "export": export}
