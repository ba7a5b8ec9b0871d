"""What the catalog shows of a semantic model, metric or saved query: its columns and its definition."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lineage.batch import Asset, Column
from lineage.readers.collector import with_keys
from lineage.readers.dbt.artifacts import Node, as_list
from lineage.readers.dbt.semantic.drafting import aggregated, is_old_metric, output_name, query_columns, window_of
from lineage.readers.dbt.semantic.layer import Layer, Measure, SemanticModel, input_metrics, parameters
from lineage.readers.dbt.semantic.templates import TEMPLATE, filters_in, in_plain_sql

_ADDITIVE = ("sum", "count", "sum_boolean")


def exports_of(nodes: dict[str, Node]) -> Iterator[tuple[str, Node]]:
    """An export is a table in the warehouse, but no node of the manifest. This makes it one."""
    for query_id, query in nodes.items():
        for export in query.get("exports") or () if query["resource_type"] == "saved_query" else ():
            place, unique_id = export.get("config") or {}, f"{query_id}.{export['name']}"
            own = {
                "unique_id": unique_id,
                "resource_type": "export",
                "name": export["name"],
                "label": None,
                "database": place.get("database"),
                "schema": place.get("schema_name") or place.get("schema"),
                "alias": place.get("alias"),
                "depends_on": {"nodes": [query_id]},
            }
            yield unique_id, query | own


def defined(asset: Asset, node: Node, layer: Layer) -> Asset:
    columns: list[Column] = []
    match node["resource_type"]:
        case "semantic_model":
            model = layer.models[node["name"].lower()]
            columns = [Column(name, "", each.get("description") or "") for name, each in model.elements.items()]
            asset = with_keys(asset, [[name] for name, each in model.entities.items() if each.get("type") == "primary"])
            definition = _of_model(model)
        case "metric":
            columns = [Column(node["name"])]
            definition = _of_old_metric(node) if is_old_metric(node) else _of_metric(node, layer)
        case "saved_query":
            columns, definition = [Column(name) for name in query_columns(node)], _of_query(node)
        case _:
            return asset
    said = {name: _distinct(value) for name, value in definition.items() if value}
    return replace(asset, columns=tuple(columns), complete=True, attributes={**asset.attributes, **said})


def _distinct(value: Any) -> Any:
    return list(dict.fromkeys(value)) if isinstance(value, list) else value


def _of_model(model: SemanticModel) -> dict[str, Any]:
    return {
        "entities": [f"{name} ({each.get('type')})" for name, each in model.entities.items()],
        "dimensions": list(model.dimensions),
        "measures": [f"{name} = {_formula(Measure(model, name))}" for name in model.measures],
        "granularities": {
            name: str(grain).lower()
            for name, each in model.dimensions.items()
            if (grain := (each.get("type_params") or {}).get("time_granularity"))
        },
        "time_dimension": (model.node.get("defaults") or {}).get("agg_time_dimension"),
    }


def _formula(measure: Measure) -> str:
    node = measure.node
    sql = " ".join(str(node.get("expr") or node["name"]).split())
    return aggregated(node.get("agg") or "", sql, node.get("agg_params")) or f"{node.get('agg')}({sql})"


def _of_metric(node: Node, layer: Layer) -> dict[str, Any]:
    given, inputs, kind = parameters(node), input_metrics(node), str(node.get("type")).lower()
    measures, own = layer.measures_below(node["name"], with_conversions=True), layer.measures_of(node)
    parts = [*(each for each, _ in own), *inputs]
    filters = [text for each in (node, *parts) for text in filters_in(each.get("filter"))]
    sides = " / ".join(each.get("alias") or each["name"] for each in parts[:2])
    converted = sides.partition(" / ")[0] if given.get("calculation") == "conversions" else sides
    fillers = [each["fill_nulls_with"] for each in (node.get("type_params") or {}, *parts) if _has_filler(each)]
    return {
        "metric_type": kind,
        "formula": {"derived": given.get("expr"), "ratio": sides, "conversion": converted}.get(kind),
        "metrics": [each["name"] for each in inputs],
        "measures": [f"{each.model.key.name}.{each.column} = {_formula(each)}" for each in measures],
        "aggregation": ", ".join(dict.fromkeys(str(measure.node.get("agg")) for _, measure in own if measure)),
        "additivity": _additivity(measures) if kind == "simple" else "non_additive" if kind != "derived" else "",
        "time_dimension": ", ".join(dict.fromkeys(filter(None, (each.time_dimension for each in measures)))),
        "dimensions": [output_name(call) for text in filters for call in TEMPLATE.findall(text)],
        "filters": [in_plain_sql(text) for text in filters],
        "time_window": _window(given, kind),
        "offsets": [f"{each.get('alias') or each['name']}: {text}" for each in inputs if (text := _offset(each))],
        "conversion_entity": given.get("entity"),
        "nulls_filled_with": str(fillers[0]) if fillers else "",
        "options": list(_options(given, parts, [measure for _, measure in own if measure])),
    }


def _options(given: Node, parts: list[Node], measures: list[Measure]) -> Iterator[str]:
    """Settings that alter its figures, where they are not dbt's defaults."""
    if (period := str(given.get("period_agg", "first")).lower()) != "first":
        yield f"period_agg: {period}"
    if any(each.get("join_to_timespine") for each in (given, *parts)):
        yield "join_to_timespine"
    for measure in measures:
        options = measure.node.get("agg_params") or {}
        yield from (name for name in ("use_discrete_percentile", "use_approximate_percentile") if options.get(name))
        if snapshot := measure.node.get("non_additive_dimension"):
            groups = ", ".join(sorted(as_list(snapshot.get("window_groupings"))))
            yield f"{str(snapshot.get('window_choice') or 'min').lower()} of {snapshot['name']} by ({groups})"


def _has_filler(part: Node) -> bool:
    return part.get("fill_nulls_with") is not None


def _additivity(measures: list[Measure]) -> str:
    if any(each.node.get("agg") not in _ADDITIVE for each in measures):
        return "non_additive"
    if any(each.node.get("non_additive_dimension") for each in measures):
        return "semi_additive"
    return "additive" if measures else ""


def _window(given: Node, kind: str) -> str:
    if grain := given.get("grain_to_date"):
        return f"{grain} to date"
    return window_of(given.get("window")) or ("all time" if kind == "cumulative" else "")


def _offset(part: Node) -> str:
    if window := window_of(part.get("offset_window")):
        return f"{window} earlier"
    return f"start of the {part['offset_to_grain']}" if part.get("offset_to_grain") else ""


def _of_old_metric(node: Node) -> dict[str, Any]:
    return {
        "aggregation": node["calculation_method"],
        "formula": node.get("expression"),
        "time_dimension": node.get("timestamp"),
        "dimensions": as_list(node.get("dimensions")),
        "filters": [f"{each['field']} {each['operator']} {each['value']}" for each in node.get("filters") or ()],
        "time_window": window_of(node.get("window")),
    }


def _of_query(node: Node) -> dict[str, Any]:
    query = node.get("query_params") or node
    return {
        "metrics": as_list(query.get("metrics")),
        "dimensions": [output_name(text) for text in as_list(query.get("group_by"))],
        "filters": [in_plain_sql(text) for text in filters_in(query.get("where"))],
        "exports": [each["name"] for each in node.get("exports") or ()],
    }
